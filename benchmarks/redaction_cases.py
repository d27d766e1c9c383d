"""Texts with planted values that must go, and look-alikes that must stay."""

import base64
import json
from collections.abc import Callable
from random import Random
from typing import NamedTuple
from urllib.parse import quote

from benchmarks.redaction_tokens import ARMOURS, fill, key_lines, password, token

# In these tables § is the planted value and ¶ a line end.
TOKEN_PLACES = """
§
use § for now
The key is §.
export VALUE=§
client = Client("§")
{"value": "§", "n": 1}
  - §¶  - other
`§`
error: '§' was rejected (401)
    12\theaders = [§]
+§
backup_§.txt
"""
PASSWORD_PLACES = """
DB_PASSWORD=§¶DB_HOST=localhost
export JWT_SECRET='§'
SMTP_PASS="§"
     7\tREDIS_PASSWORD=§
PGPASSWORD=§ psql -h db
docker run -e MYSQL_ROOT_PASSWORD=§ mysql
database:¶  password: §¶  port: 5432
  client_secret: "§"
- name: DB_PASSWORD¶  value: §
password: >-¶  §¶
{"username": "svc", "password": "§"}
{'apiKey': '§'}
[server]¶admin_password = "§"
[client]¶password = §¶
spring.datasource.password=§
connect(host=host, password="§")
SECRET_KEY = '§'
api_key: str = "§"
self.db_passwd = '§'
SECRET_KEY = (¶    "§"¶)
os.environ["API_SECRET"] = "§"
os.getenv("DB_PASSWORD", "§")
const clientSecret = process.env.SECRET || '§';
password := "§"
'password' => '§',
define('DB_PASSWORD', '§');
if password == "§":
conn.setPassword("§");
<password>§</password>
<add key="ApiKey" value="§" />
Server=db;User Id=sa;Password=§;Encrypt=true
ENV APP_SECRET §
POSTGRES_PASSWORD: ${DB_PASSWORD:-§}
postgresql://app:§@db.internal:5432/shop
redis://:§@cache:6379/0
git clone https://ci:§@git.internal/team/app.git
mysql -u root -p'§' shop
tool --password § --verbose
tool --client-secret='§'
["deploy", "--password", "§"]
sshpass -p '§' ssh box
docker login -u ci -p '§' registry.internal
curl -u 'admin:§' localhost:8080
redis-cli -a '§' ping
echo '§' | docker login --password-stdin
requests.get(url, auth=("svc", "§"))
smtp.login(sender, "§")
CREATE USER app WITH PASSWORD '§';
ALTER USER 'app'@'%' IDENTIFIED BY '§';
machine api.internal login svc password §
machine api.internal¶  login svc¶  password §
db.internal:5432:shop:app:§
[pypi]¶username = svc¶password = §
requirepass §
the password is § for staging
**Password:** §
{"name":"DB_PASSWORD","value":"§"}
variable "db_password" {¶  type = string¶  default = "§"¶}
<key>password</key>¶<string>§</string>
app:§@tcp(db:3306)/shop
User.objects.create_superuser("admin", "a@example.com", "§")
jwt.encode(claims, "§", algorithm="HS256")
ConvertTo-SecureString "§" -AsPlainText
SET PASSWORD FOR 'app'@'db' = '§';
smbclient //files/share -U 'svc%§'
rabbitmqctl add_user svc '§'
AUTH_TOKEN="§"
net user svc § /add
$ echo $DB_PASSWORD¶§
"""
KEY_PLACES = """
Authorization: Bearer §
curl -H "Authorization: Token §" localhost
headers = {"Authorization": "Basic §"}
X-Api-Key: §
PRIVATE-TOKEN: §
Cookie: theme=dark; sessionid=§; lang=en
Set-Cookie: sid=§; Path=/; HttpOnly
https://api.internal/v1/items?page=2&access_token=§&sort=name
https://api.internal/data?apikey=§
https://blobs.internal/a?sv=2024&sig=§
https://§@git.internal/app.git
aws_secret_access_key = §
aws configure set aws_secret_access_key §
//registry.internal/:_authToken=§
{"auths": {"registry.internal": {"auth": "§"}}}
users:¶- user:¶    token: §
    client-key-data: §
    oauth_token: §
PrivateKey = §
AccountName=logs;AccountKey=§;EndpointSuffix=core
WEATHER_KEY=§
API_KEY_MAPS = "§"
refresh_token="§"
tool login --token §
here is my api key: §
Secret Access Key: §
Your new token is:¶§
{"username":"svc","key":"§"}
https://maps.internal/api?key=§&q=1
https://app.internal/callback?code=§&state=1
client = Client("§")
Incorrect API key provided: §
"""
PERSONAL_PLACES = {
    "email": "write to §\nemail = '§'\n<§>\nmailto:§?subject=hi\nowner,§,active",
    "ip": "ssh deploy@§\npeers¶§/32\nconnect to § failed\n§ - - [01/Jan/2026] GET /\nHOST = '§'\nallow §;",
    "phone": "call § today\nphone: '§'\nAnn,§,active",
    "card": "card § was declined\n{'number': '§'}",
    "name": 'Author: § <a1@corp.io>\nSigned-off-by: § <a1@corp.io>\ngit config user.name "§"\n[user]¶\tname = §\n'
    '1a2b3c4d (§ 2025-03-01 10:00:00 +0100 12) x = 1\nauthors = [{name = "§"}]\nGit user: §\n'
    "1a2b3c4 - §, 2 days ago: fix\n1a2b3c4|§|a1@corp.io\nReviewed-by: §\n$ git config user.name¶§\n"
    '{"name": "§", "email": "a1@corp.io"}',
    "account": '/home/§/app\nFile "/Users/§/app/main.py"\nC:\\Users\\§\\app\n"C:\\\\Users\\\\§\\\\app"\n'
    "/mnt/c/Users/§/app\n"
    "file:///home/§/a\nprojects/-Users-§-app/\n%2Fhome%2F§%2Fapp\n§@laptop:~/app$ ls\nUSER=§\n"
    "/gpfs/home/§/app\ncd ~§\nssh §@build\n/run/media/§/disk\n"
    "-rw-r--r--  1 §  staff  120 Jan  1 a.py\ncd /home/§ && git push origin §/fix-login && chown § a.py",
}
LOOK_ALIKES = """
commit {h40}
sha256:{h64}
checksum = "{h64}"
"integrity": "sha512-{b86}=="
request_id = "{uuid}"
cache_key = "{h32}"
{"key": "{uuid}"}
idempotency_key = "{uuid}"
password_hash = "{h64}"
session_id: {uuid}
toolu_01{a22} call_{a24} msg_01{a22}
ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{b43}
public_key = "{b43}="
-----BEGIN PUBLIC KEY-----¶{b64}¶{b64}¶-----END PUBLIC KEY-----
-----BEGIN CERTIFICATE-----¶{b64}¶{b64}¶-----END CERTIFICATE-----
if line.startswith("-----BEGIN RSA PRIVATE KEY-----"):¶    return load_pem_private_key(line)
data:image/png;base64,iVBORw0KGgo{b400}
next_page_token = "{a30}"
nvidia-cublas-cu12   12.{d1}.{d1}.1{d1}
opencv-python==4.{d1}.0.7{d1}
Chrome/12{d1}.0.0.0 Safari/537.36
version 2.1{d1}.4.1{d1}
listening on 127.0.0.1, 0.0.0.0, 192.168.1.1{d1}, 10.0.{d1}.4 and 203.0.113.{d1}; dns 8.8.8.8
timestamp = 17{d11}
ratio = 0.4{d15}
2026-0{d1}-1{d1} 12:30:45 +0200
@@ -1{d2},7 +1{d2},8 @@
token = tokenizer.encode(x)
password = getpass.getpass("Password: ")
password = input("Password: ").strip()
api_key = os.environ["OPENAI_API_KEY"]
api_key = os.getenv("API_KEY", "")
secret = settings.SECRET_KEY
self.password = password
login(user=user, password=new_password1)
def connect(password: str, token: Optional[str] = None):
    password: SecretStr
password = models.CharField(max_length=128)
token = b64encode(raw).decode()
headers = {"Authorization": f"Bearer {token}"}
url = f"postgres://{user}:{password}@{host}/db"
postgres://user:password@localhost:5432/db
PASSWORD_FIELD = "password"
TOKEN_URL = "https://auth.internal/oauth2/token"
API_KEY_HEADER = "X-Api-Key"
errors = {"password": "This field is required."}
eos_token = "<|endoftext|>"
max_tokens = 4096
sorted(rows, key=operator.itemgetter(1))
API_KEY=your-api-key-here
OPENAI_API_KEY=sk-...
GITHUB_TOKEN=ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
AWS_ACCESS_KEY_ID=AKIAIOSFODNN7EXAMPLE
DB_PASSWORD=${DB_PASSWORD}
PASSWORD=changeme
password: <password>
token: ${{ secrets.GITHUB_TOKEN }}
curl -H "Authorization: Bearer $TOKEN" localhost
private_key = "~/.ssh/id_rsa"
secretName: tls-certificate
PWD=/srv/app
the password is incorrect
mysql -u root -p shop
docker run -p 8080:80 -u 1000:1000 app
pip install sk-learn-compatible-estimators task-management-system-tools
from huggingface_hub import hf_hub_download
user@example.com, git@github.com:org/app.git
@pytest.mark.parametrize("a", [1])
y = weights@self.matrix + x@w.T
npm i react@18.2.0 and logo@2x.png
4242 4242 4242 4242
private_key = ed25519.Ed25519PrivateKey.generate()
return DispatchKey::Mkldnn2CPU;
the password is SHA256-hashed
{"password": "Passwort"}
if token:¶    parse_v2(token)
range -2147483648  +2147483647  int32
x = ~mask/2
1a2b3c4 Fix Login Page, 2 days ago
client.connect("db-01.EU2.internal", "Schema2Name")
shape 512 768 1024
build-api-{uuid}
src/home/views.py, https://site.internal/home/news, /api/Users/42, /home/runner/work
"""
GIVEN = ["Priya", "Tomasz", "Amélie", "Kenji", "Olga", "Mateo", "Noor", "Łucja", "Siobhan"]
FAMILY = ["Raman", "Nowicki", "Dubois", "Okafor", "Müller", "O'Keefe", "van Dijk", "Lindqvist", "García-Ruiz"]


class Case(NamedTuple):
    text: str
    planted: list[str]


def lines(table: str) -> list[str]:
    return [line.replace("¶", "\n") for line in table.strip("\n").split("\n")]


def _planted(table: str, value: str, random: Random) -> Case:
    return Case(random.choice(lines(table)).replace("§", value), [value])


def vendor_token(random: Random) -> Case:
    return _planted(TOKEN_PLACES, token(random), random)


def private_key(random: Random) -> Case:
    body, armour = key_lines(random), random.choice(ARMOURS)
    headers = random.choice([[], [], ["Proc-Type: 4,ENCRYPTED", fill("DEK-Info: AES-128-CBC,{U32}", random), ""]])
    whole = [f"-----BEGIN {armour}-----", *headers, *body, f"-----END {armour}-----"]
    layouts = [
        "\n".join(whole),
        "\r\n".join(whole),
        " ".join(whole),
        json.dumps({"private_key": "\n".join(whole)}),
        json.dumps(json.dumps({"key": "\n".join(whole)})),
        quote("\n".join(whole), safe=""),
        *(joint.join(whole) for joint in ("<br>", "&#xA;", " \\\n")),
        "\n".join(f"echo '{line}' >> key.pem" for line in whole),
        *("\n".join(mark + line for line in whole) for mark in ("+", "-", "# ", "    ", "deploy/keys/server.pem:")),
        *("\n".join(f"{number:6}{mark}{line}" for number, line in enumerate(whole, 1)) for mark in "\t→"),
        "\n".join(f'    "{line}\\n"' for line in whole),
        "\n".join(whole[:-1])[:-9] + "... [cut]",
        "\n".join(whole[len(headers) + 1 + len(body) // 3 :]),
        "\n".join([f"PuTTY-User-Key-File-3: ssh-rsa\nPrivate-Lines: {len(body)}", *body, "Private-MAC: 00"]),
        "\n".join(["---- BEGIN SSH2 ENCRYPTED PRIVATE KEY ----", *body, "---- END SSH2 ENCRYPTED PRIVATE KEY ----"]),
    ]
    return Case(random.choice(layouts), body)


def in_context(random: Random) -> Case:
    if random.random() < 0.7:
        return _planted(PASSWORD_PLACES, password(random), random)
    return _planted(KEY_PLACES, fill(random.choice(["{a32}", "{h32}", "{a20}", "{u43}", "{uuid}"]), random), random)


def disguised(random: Random) -> Case:
    text, [value] = random.choice([vendor_token, in_context])(random)
    coloured = text.replace(value, f"\x1b[1;31m{value[:4]}\x1b[0m{value[4:]}")
    wrapped = base64.b64encode(f"# settings\n{text}\n".encode()).decode()
    return random.choice(
        [
            Case(json.dumps({"output": f"ok\n{text}\ndone"}), [value]),
            Case(json.dumps({"body": json.dumps({"log": f"ok\n{text}"})}), [value]),
            Case(repr(f"ok\n{text}\n".encode()), [value]),
            Case(f"\x1b[32m{coloured}\x1b[0m", [value]),
            Case(f"GET /next?to={quote(text, safe='')} 200", [quote(value, safe="")]),
            Case(f"data: {wrapped}", [wrapped]),
            Case(f"{text}\nlater: could not use {value} again", [value]),
        ]
    )


def personal(random: Random) -> Case:
    kind = random.choice(list(PERSONAL_PLACES))
    account = random.choice(["praman", "tomasz", "kenji.okafor", "olga_l", "mdubois"]) + random.choice(["", "7", "84"])
    first = random.choice([3, 18, 34, 45, 52, 81, 104, 142, 185, 212])
    address = ".".join(map(str, [first, *random.choices(range(1, 255), k=3)]))
    phones = ["+1 41{d1} 7{d2} {d4}", "(21{d1}) 6{d2}-{d4}", "31{d1}-8{d2}-{d4}", "+44 20 {d4} {d4}", "+4915{d9}"]
    values = {
        "email": f"{account}@{random.choice(['gmail.com', 'acme-corp.io', 'mail.uni-bonn.de', 'shop.co.uk'])}",
        "ip": random.choice([address, address, fill("2a02:{h4}:{h4}::{h4}", random)]),
        "phone": fill(random.choice(phones), random),
        "card": _card(random),
        "name": f"{random.choice(GIVEN)} {random.choice(FAMILY)}",
        "account": account,
    }
    return _planted(PERSONAL_PLACES[kind], values[kind], random)


def _card(random: Random) -> str:
    digits = fill(random.choice(["4{d14}", "53{d13}", "6011{d11}"]), random)
    total = sum(sum(divmod(int(digit) * (2 - place % 2), 10)) for place, digit in enumerate(digits))
    digits += str(-total % 10)
    return random.choice(["", " ", "-"]).join(digits[start : start + 4] for start in range(0, 16, 4))


def look_alike(random: Random) -> str:
    return fill(random.choice(lines(LOOK_ALIKES)), random)


def leaks(case: Case, redacted: str) -> bool:
    """Whether a value survives, or any eight characters of it in a row."""
    return any(
        value[start : start + 8] in redacted
        for value in case.planted
        if len(value) > 3
        for start in range(max(len(value) - 7, 1))
    )


# With the share that must go.
PLANTED: dict[str, tuple[Callable[[Random], Case], float]] = {
    "vendor tokens": (vendor_token, 0.99),
    "private keys": (private_key, 1.0),
    "known by context": (in_context, 0.95),
    "disguised": (disguised, 0.90),
    "personal data": (personal, 0.95),
}


def awkward_texts(size: int) -> dict[str, str]:
    """Texts on which a backtracking or restarting search takes quadratic time."""
    random = Random(0)
    runs = {"dashes": "-", "newlines": "\n", "quotes": '"', "spaces": " ", "backslashes": "\\", "letters": "a"}
    units = [
        *("password=", "token:'", "sk-", "eyJhbGciOiJ-", "a@b.", "x://a:", "curl -u ", "1.2.", "/home/", "%25", "\\n"),
        *("Cookie: a=", "-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----", "aGVsbG8gd29ybGQh\n", "\x1b[0m"),
        *("a,password\nb,Vq7xLp2mZr9T\n", "secrets:\n- secrets:\n- Vq7xLp2mZr9T\n", "kind: Secret\n", "$ vault read\n"),
        *("auth(a, 'copperfinch73' ", "a,pin\n", "a=Vq7xLp2mZr9T,", ">Vq7xLp2m", "user copper-finch-meadow-lamp\n"),
    ]
    return {
        **{f"keyword, then {name}": f"password = {unit * size}" for name, unit in runs.items()},
        **{f"{unit!r} repeated": unit * (size // len(unit)) for unit in units},
        "distinct secrets": "".join(fill("password={a20} ", random) for _ in range(size // 30)),
        "distinct homes": "".join(fill("/home/q{l9}/ ", random) for _ in range(size // 18)),
        "one long token": fill(f"ghp_{{a{size}}}", random),
    }
