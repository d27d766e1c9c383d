"""Secrets that a table, a block, a command or a sentence gives away, and the look-alikes beside them."""

import base64
from random import Random

import pytest

from benchmarks.redaction_cases import lines
from benchmarks.redaction_tokens import fill
from python_vibe.secrets import find_secrets
from training.redact.document import Document

PASSWORD, KEY, HEX = "vQ7!mz4Kp#2xWr", fill("{a32}", Random(0)), fill("{h32}", Random(0))

TABLES = """
 id | login | password¶----+-------+---------¶  1 | ann   | §¶(1 row)
+---+--------+¶| n | secret |¶+---+--------+¶| 1 | § |
| Host | **API key** | Note |¶|---|---|---|¶| eu | `§` | new |
│ user ┆ token │¶╞══════╪═══════╡¶│ ann  ┆ § │
   user  password¶0   ann  §
Name  Client secret  Age¶ci    §  3d
name,password,role¶"Ann, B",§,admin
     1\tname;passwd¶     2\tann;§
url\tpassword\tnote¶a\t§\t
Benutzer,Passwort¶ann,§
<tr><th>User</th><th>Password</th></tr>¶<tr><td>ann</td><td>§</td></tr>
INSERT INTO t (a, password, b) VALUES (now(), NULL, 1), ('x,y', '§', 2);
run("INSERT INTO t (name, api_key) VALUES (?, ?)", ("ann", "§"))
COPY t (id, password, on) FROM stdin;¶1\t§\tt¶\\.
[["user", "password"], ["ann", "§"]]
"""
LISTS_AND_BLOCKS = """
[¶  "--requirepass",¶  "§"¶]
args:¶  - --api-key¶  - §
<string>--token</string>¶<string>§</string>
apiVersion: v1¶data:¶  relay: §¶kind: Secret
kind: Secret¶stringData:¶  relay: §¶type: Opaque
kubectl create secret generic a --from-literal=relay=§
"dsn": {"value": "§", "type": "string", "sensitive": true}
"type": "random_password", "instances": [{"attributes": {"length": 16, "result": "§"}}]
{"Name": "/a", "Type": "SecureString", "Value": "§"}
api_keys:¶  maps: §¶other: 1
"""
SENTENCES = """
I changed the password of the staging database to §.
use § as the password
The token that the dashboard gave me is §
New password:¶¶    §
Das Kennwort für den Server lautet §
Mot de passe : §
DB_SENHA=§
ПАРОЛЬ: §
数据库密码是§\uff0c请连接
APIキーは「§」です
§ 是密码
password\uff1a§
$ grep DB_PASSWORD .env | cut -d= -f2¶§¶$ ls
In [3]: keyring.get_password("a", "b")¶Out[3]: '§'
"""
# A command, and what it printed.
OUTPUTS = """
vault kv get secret/app → Key  Value¶---  -----¶relay  §
aws ssm get-parameter --name a --with-decryption --output text → a\t1\t§
jq -r .db.password config.json → §¶
python -c 'print(settings.SECRET_KEY)' → <returncode>0</returncode>¶<output>¶§¶</output>
echo $HOST $API_TOKEN → db.local §
"""
# No rule knows these syntaxes.
SURROUNDINGS = """
<name>mail.SmtpPassword</name>¶<value>§</value>
Dim adminPassword As String = "§"
name, password = "ann", "§"
if ("§".equals(password)) {
expect "Password:"¶send "§"
LdapPassword:¶  Type: String¶  Default: §
bindpw §
radius-server key §
stats auth ann:§
db = open_connection(url, 'ann', '§')
tool -u ann -p §
sign in with ann / § please
take § as the root password
Das Passwort vom Server war § gestern
내 비밀번호는 §입니다
cat /etc/postfix/relay_passwd → mail.local ann:§
"""
HARMLESS = f"""
reset the password for johnsmith42
johnsmith42 forgot the password
login("johnsmith42", password)
user,password¶johnsmith42,
the password policy is handled by Keycloak24
{{"key": "feature123"}}
<input type="password" class="top-left-inline-box">
password last changed: 20310412
PIN_MASK = 482913
assert md5(password) == "{HEX}"
name = "auth-token"¶rev = "{HEX}"
existingSecret: queue-auth-v2
private_key = "certs/server_v2"
the password is argon2id-hashed
kubectl get secret a -o jsonpath={{.metadata.uid}} → 6f1c2b7e-93ad-4c58-b0e4-5d27a9c3f816
def sign(base64_secret):¶    secret = base64_secret
def sign(arg1):¶    secret = arg1
connect(password=db2Password, token=oauth2token)
{{"pass1": pass1_label, "password": user1_password}}
password: Base64Str
senha = nova_senha
Contraseña: obligatoria
PASS: test_parse_v2x
First pass: `greeting='hi'`
fetch(config, "sp-secret", "run-abc-123")
| Field | Type |¶|---|---|¶| password | varchar(255) |¶| secret | Base64Str |
| user | password |¶|---|---|¶| ann | hashed |
The password is stored with PBKDF2-HMAC-SHA256 by OAuth2PasswordBearer since Django42, see GH#12345.
Fixed the password reset in commit {HEX}
kind: Secret¶metadata:¶  uid: {HEX}¶data:¶  host: bG9jYWxob3N0
kind: ConfigMap¶data:¶  build: {KEY}¶---¶kind: Secret
["--password",¶ args.password]
mkdir -p Backup2024
header = Basic dXNlcjpwYXNz
PASSWORD_RESET_TIMEOUT = 259200
api_key = "sample-key-1234567890"
git commit -m "Rotate the secret" && git rev-parse HEAD → {HEX}
docker run -d -e POSTGRES_PASSWORD=postgres postgres → {HEX}
cat build-number → {KEY}
"""


def found(place):
    command, arrow, output = place.partition(" → ")
    arguments = '{"command": "' + command.replace('"', '\\"') + '"}'
    return found_in_fields(["go", arguments, output], [1]) if arrow else found_in_fields([place])


def found_in_fields(fields, calls=()):
    text = Document(fields, calls).text
    return [text[start:end] for _, start, end in find_secrets(text)]


@pytest.mark.parametrize(
    "places", [TABLES, LISTS_AND_BLOCKS, SENTENCES, OUTPUTS], ids=["table", "block", "prose", "run"]
)
@pytest.mark.parametrize("value", [KEY, HEX], ids=["random", "hexadecimal"])
def test_context_gives_away_the_value_and_only_the_value(places, value):
    assert [place for place in lines(places) if found(place.replace("§", value)) != [value]] == []


@pytest.mark.parametrize("value", [PASSWORD, "Marble-47-Otter", "Winter2031!"])
def test_passwords_that_people_make_up_are_found_too(value):
    places = [place for place in lines(TABLES) + lines(SENTENCES) if "pass" in place.lower()]
    assert [place for place in places if found(place.replace("§", value)) != [value]] == []


@pytest.mark.parametrize("value", ["copperfinch73", "Copperfinch1987!"])
def test_a_made_up_password_is_found_whatever_joins_it_to_its_label(value):
    assert [place for place in lines(SURROUNDINGS) if found(place.replace("§", value)) != [value]] == []


def test_numbered_lines_give_the_same_secrets():
    places = [place for place in lines(TABLES + LISTS_AND_BLOCKS) if "\n" in place and not place.startswith("     1")]
    for margin in ("{:6}\t", "{}→"):
        numbered = [
            "\n".join(margin.format(number) + line for number, line in enumerate(place.split("\n"), 998))
            for place in places
        ]
        assert [place for place in numbered if found(place.replace("§", HEX)) != [HEX]] == []


def test_a_file_of_credentials_gives_away_values_that_have_no_telling_name():
    def read(path):
        return found_in_fields(["go", f'{{"file_path": "{path}"}}', f"1\tMAPS={HEX}\n2\tBUILD_ID={KEY}"], [1])

    assert (read("/app/.env"), read("/app/build.properties")) == ([HEX], [])


def test_code_and_talk_about_secrets_stay():
    assert [place for place in lines(HARMLESS) if found(place)] == []


def test_a_long_column_goes_whole_though_its_header_repeats():
    values = [fill("{h16}", Random(number)) for number in range(200)]
    rows = [("id,password\n" if number % 20 == 0 else "") + f"{number},{value}" for number, value in enumerate(values)]
    assert found("\n".join(rows)) == values


def test_of_calls_made_together_only_the_result_of_the_one_that_asks_goes():
    calls = ['{"command": "cat build-number"}', '{"command": "gh auth token"}']
    assert found_in_fields(["go", *calls, KEY, HEX], [1, 2]) == [HEX]


def test_a_kubernetes_secret_is_judged_by_what_its_base64_holds():
    hidden = base64.b64encode(b"hunter2").decode()
    assert found(f"kind: Secret\ndata:\n  login: YWRtaW4=\n  pg: {hidden}") == [hidden]


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("password = §", "830571946205"),
        ("pw=[§]", HEX),
        ("PIN: §", "730519"),
        ("the PIN of the door is §", "730519"),
        ("la contraseña del banco es §", "730519"),
        ("name\tpin\nann\t§", "730519"),
        ('#define WIFI_PASS "§"', "copper-finch-meadow-lamp"),
        ('<item name="maps_api_key" final="true">§</item>', HEX),
        ("use § there", f"{HEX}.{KEY[:24]}"),
        ('api_key = "§"', f"{KEY[:9]}sample{KEY[9:]}"),
        ("§", f"ghp_{KEY[:9]}sample{KEY[9:]}"),
    ],
)
def test_digits_cloud_keys_and_random_values_with_a_word_in_them_are_found(place, value):
    assert found(place.replace("§", value)) == [value]


@pytest.mark.parametrize(
    "text", ["DB_USER: shopfront\nDB_PASSWORD: shopfront", "postgres://shopfront:shopfront@db/shop"]
)
def test_a_password_is_one_even_if_it_is_its_users_name(text):
    assert [(start, end) for _, start, end in find_secrets(text)] == [
        (text.rindex("shopfront"), text.rindex("shopfront") + 9)
    ]


def test_a_mail_password_in_groups_goes_whole():
    text = "EMAIL_HOST_PASSWORD=qzrt hwkd plmv xcba\nDEBUG=1"
    assert [text[start:end] for _, start, end in find_secrets(text)] == ["qzrt hwkd plmv xcba"]
