"""Telling a secret from an example, a word or a piece of code."""

from functools import lru_cache
from urllib.parse import unquote

from python_vibe.secrets.disguises import from_base64
from python_vibe.secrets.scanner import compiled

# The letters that often follow each letter in English words and identifiers: under half of all pairs.
_FOLLOWERS = (
    "a:bcdfgiklmnprstuvwxy b:aeijlorsuy c:acehiklorstuy d:abdeilorsuy e:abcdefglmnpqrstvwxy f:aefilortuy g:aeghilnorsu "
    "h:aeiortu i:abcdefglmnoprstvxz j:aeosu k:aeisu l:adefilopstuvy m:abeilmopsuy n:acdefgiklnopstuvy "
    "o:abcdfgiklmnoprstuvwx p:aehiloprstuy q:lu r:acdegiklmnorstuvy s:acehiklopqstuwy t:acehilmoprstuy "
    "u:abcdefgilmnprst v:aeio w:aehinors x:aceipt y:elmnopst z:aeio"
)
_COMMON_PAIRS = frozenset(
    pair
    for group in _FOLLOWERS.split()
    for second in group[2:]
    for pair in (group[0] + second, group[0].upper() + second, (group[0] + second).upper())
)
_PAIR = r"(?=([A-Za-z][A-Za-z0-9]|[0-9][A-Za-z]))"
# Judging only the start of a value keeps the time for each cue bounded.
_JUDGED = 120

# The number that a file viewer puts before a line.
MARGIN = r"(?: {0,6}\d{1,6}[\t→])?"
# Names of algorithms, encodings and types, whose digits make no password.
TECHNICAL = (
    r"(?i:(?<![a-z])(?:md|aes|rsa|utf|u?int|float|b|x|[ehpr]s|ed|uuid|rfc|iso|pkcs|pep|win|ipv|crc|ec|s)|sha|base|argon|pbkdf|oauth|blake|chacha)"
    r"-?(?:[2-8]|16|2[04]|32|58|64|85|128|256|384|512|509|2048|4096|8601|25519)(?:id)?(?![0-9a-z])|(?i:^rfc|^cve|^python)-?\d"
)
# What was masked or left to fill in, and the words that say so. Those may also turn up in random text.
_MASKED = r"EXAMPLE|(?i:redacted|placeholder|xxxxx|abcdefgh|abcdef0123)|\*\*\*|0{12}|(.)\1{7}$"
_MARKED = (
    r"(?i)example|dummy|sample|change.?(?:me|this|it\b)|replace.?(?:me|with|this)|"
    r"(?<![a-z0-9])(?:your|fake|mock|todo|xxx|insert|not.?(?:a.)?real)(?![a-z0-9])|^your|^fake[a-z]+$|[_ -]here$"
)
_ANY_MARK = r"ample|redacted|place|abcdef|dummy|change|your|fake|mock|todo|insert|real|here|(.)\1\1"
_REFERENCE = (
    r"\$\{[\w{ ]|\$\([a-z]+\b[ )]|\{\{[ .a-zA-Z]|"
    r"^(?:\w+[ :_-])?[#$]?\{(?:[a-z_][a-z_0-9.]*|[A-Z_]+|\d?)(?:[}(\[]|![rs]|:.*\})|"
    r"%\(\w+\)s|^%[srd](?:\W|$)|^%\w+%$|^\$(?:env:)?(?:[A-Z_][A-Z_0-9]*|[a-z_]+|[a-z]+(?:[A-Z][a-z]+)+|\d)$|^\$\([A-Z_]+\)|"
    r"^<[\w |/.:-]+>|^<[a-z_-]+$|^<[%?|]|^\[[A-Za-z_ -]+\]$|^\+.*\+$|^__\w+__$|^@\w+@$|^![A-Za-z]+$|"
    r"^[A-Za-z_]+\(\{[a-z_]|^#[0-9a-f]{6}$|\.\.\.$|^\.\.\.|…|•••|^(?:op|vault|arn|env|file|secrets?|ref|keyring|sm):|^ENC[\[(]|^[a-z][a-z0-9+]*://"
)
_PATH = (
    r"(?:~|\.{1,2}|[A-Za-z]:|\$\w+)?(?:[/\\]+[\w.@ -]+)+[/\\]?|"
    r"(?:[\w.-]+/)*id_(?:rsa|dsa|ecdsa|ed25519)[\w.-]*|(?:[a-z_.-]+/)+[a-z]+\d*(?:[_.-][a-z\d]+)+|"
    r"[\w./\\-]+\.(?:py|json|ya?ml|toml|txt|pem|key|crt|pub|p12|env|cfg|ini|conf|html|md|js|ts|sh|log|db|csv|bin|png)"
)
# What people write where a credential would go. A value made only of these stands for one.
_STAND_IN_WORDS = """
    a abc abcd abcdef access admin an and another anonymous any api app auth bad bar baz bearer blank bool boolean
    bytes change client correct credentials db debug def default demo dev development disabled do empty enabled env
    expired false foo foobar for guest hidden id in incorrect insecure invalid is jwt key local long masked me minio
    minioadmin missing my mysql needed new nil no none not null number of ollama old only optional or other pass
    passphrase passwd password postgres private prod production pw pwd qux random redis refresh required root secret
    secure session set sk some str string strong super test testing the this to token true undefined unknown unset use
    user username valid value very word wrong x xx xyz yes django host tok
"""
_STAND_INS = frozenset(_STAND_IN_WORDS.split())


def words(name: str) -> list[str]:
    """`dbPassword2` and `DB_PASSWORD_2` both give db, password, 2."""
    return [word.lower() for word in compiled(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+").findall(name)]


@lru_cache(maxsize=1024)
def wordiness(value: str) -> float:
    """The share of neighbouring characters that words have too: over 0.7 in names, about 0.25 in random text."""
    pairs = compiled(_PAIR).findall(value, 0, _JUDGED)
    return sum(map(_COMMON_PAIRS.__contains__, pairs)) / len(pairs) if pairs else 0


def is_identifier(value: str) -> bool:
    """Whether a value is spelt as programmers name things: words, each perhaps with a small or technical number."""
    plain = compiled(TECHNICAL).sub("_", value[:_JUDGED])
    # Passwords have years, and digits in place of letters.
    if not value.isidentifier() or compiled(r"\d{3}|\d(?!pass|secret|token|key)[a-z]{2}|[A-Z][a-z]+\d\d").search(plain):
        return False
    letters = compiled(r"\d+").sub("_", plain)
    return letters == "_" * len(letters) or (wordiness(letters) >= 0.7 and len(words(plain)) * 2.4 <= len(plain) + 1)


@lru_cache(maxsize=1024)
def is_random(value: str) -> bool:
    """Too irregular for a name, and not a number."""
    if compiled(r"[\d\W_]*|[a-z]{1,12}\d{0,5}(?:[_./:-]+(?:[a-z]{1,12}\d{0,3}|\d+))*").fullmatch(value[:_JUDGED]):
        return False
    if wordiness(value) >= (0.6 if len(value) < 24 else 0.66):
        return False
    # Digits make a name such as Ed25519PrivateKey irregular too.
    spelt = [word for word in compiled("[A-Z][a-z]{2,}").findall(value, 0, _JUDGED) if wordiness(word) == 1]
    return len(spelt) < 2 or 2 * len("".join(spelt)) < len(value[:_JUDGED])


@lru_cache(maxsize=1024)
def is_generated(token: str) -> bool:
    """Whether text in a vendor's shape is a real token rather than an example or a name."""
    token = token[:_JUDGED]
    if _is_marked(token, r"EXAMPLE|(?i:redacted|placeholder|xxxxx)|\*\*\*|0{12}|[^a]A{14}"):
        return False
    return (token.isupper() and token.isalnum()) or wordiness(token[-32:]) < 0.78


@lru_cache(maxsize=1024)
def is_example(value: str) -> bool:
    """A placeholder, a reference to a value kept elsewhere, or a stand-in such as `my-secret-key`."""
    value = value[:_JUDGED]
    if compiled(r"[!$][A-Za-z0-9]{8,}").fullmatch(value) and wordiness(value) < 0.6:
        return False  # too irregular for a variable or a YAML tag
    if _is_marked(value, _MASKED) or len(set(value.lower())) < 3:
        return True
    if not value.isalnum() and (
        compiled(_REFERENCE).search(value) or (compiled(_PATH).fullmatch(value) and not is_random(value))
    ):
        return True
    # As `user:pass` is in examples of basic authentication.
    if len(value) in (8, 12, 16, 20, 24) and compiled(r"[a-z]+:[a-z]+").fullmatch(account := from_base64(value)):
        return is_example(account)
    parts = words(unquote(value).replace("p@ss", "pass") if len(value) < 16 and value.islower() else value)
    if parts[:1] in (["test"], ["sk"], ["tok"]) or value.lower() in ("abc123", "123456", "12345", "1234"):
        parts = [part for part in parts if not part.isdigit()]
    return value.isascii() and all(map(_is_stand_in, parts))


def _is_marked(value: str, masked: str) -> bool:
    """Whether a value says that it is not real, and has no random part that says otherwise."""
    # Most values have none of the marks, which one quick search shows.
    if not compiled(_ANY_MARK).search(value.lower()):
        return False
    if compiled(masked).search(value):
        return True
    rest, marks = compiled(_MARKED).subn("", value)
    runs = compiled(r"[A-Za-z0-9]{10,}").findall(rest) if marks else []
    return bool(marks) and not any(is_random(run) and not compiled("(?i)1234|abc").search(run) for run in runs)


def _is_stand_in(word: str) -> bool:
    return word in _STAND_INS or any(
        word[:cut] in _STAND_INS and word[cut:] in _STAND_INS for cut in range(2, min(len(word) - 1, 14))
    )


@lru_cache(maxsize=1024)
def is_code(value: str) -> bool:
    """Whether unquoted text starts a call, a subscript, an attribute or a bracketed expression."""
    value = value[:_JUDGED]
    if compiled(r"[!#^$@?~]").search(value, 1) and not compiled(r"\w(?:\?\.|[!?]$|!\()").search(value):
        return False
    head = compiled(r"[*&$@!(\[{-]*([A-Za-z_]\w*)(?:[(\[<]|(?:\??\.|::|->|!\()[A-Za-z_])").match(value)
    if head:
        names = compiled(r"\w{12,}").findall(value)
        return not any(map(is_random, [head[1], *names]))
    return value[0] in "([{*&" and not is_random(value.strip("([{*&}])"))
