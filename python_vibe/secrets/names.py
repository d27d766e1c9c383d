"""What the name of a variable, field or flag says about its value."""

from enum import IntEnum
from functools import lru_cache

from python_vibe.secrets.languages import FOREIGN_PASSWORD
from python_vibe.secrets.scanner import compiled
from python_vibe.secrets.values import is_example, is_random, wordiness, words


class Hint(IntEnum):
    """The stronger the hint, the less a value has to look like a secret."""

    NONE = 0
    KEY = 1  # also names dictionary keys and cache entries
    TOKEN = 2  # also names the pieces of a parsed text
    SECRET = 3
    PASSWORD = 4


# Matched against a name's last words, joined by underscores. The first match decides.
_HINTS = (
    (
        Hint.NONE,
        r"(?:\b|_)(?:public|pub|publishable|site|cache|foreign|sort|partition|idempotency|object|row|lookup|storage_path"
        r"|page|next|continuation|cursor|sync|eos|bos|pad|unk|sep|cls|mask|start|end|stop|special|thought|host|gpg"
        r"|first|second|third|last|single|primary|commit|max|min|num|is|has|use|show|no)_(?:key|token|signature|password|secret|pass)$"
        # Helm charts and Kubernetes manifests name a Secret so.
        r"|(?:\b|_)(?:existing|pull|tls|external)_(?:[a-z]+_)?secrets?(?:_[a-z]+_key|_key)?$",
    ),
    (
        Hint.PASSWORD,
        r"(?:pass_?(?:word|wd|wort|phrase|code|key)|(?:db|ssh|require|store|key|smtp|mail|ftp|admin|root|user|bind)_?(?:pass|pwd?)|masterauth|[a-z]_pwd?)$",
    ),
    (
        Hint.SECRET,
        r"(?:secret(?:_phrase)?|(?:\b|_)(?:pass|pwd?|psk)|(?:api|access|secret|private|priv|signing|encryption|master"
        r"|account|licen[cs]e|subscription|app|application|auth|shared|consumer|hmac|jwt|fernet|aes)_?key"
        r"|(?:api|auth|access|refresh|admin|bot)_?token)$",
    ),
    (
        Hint.TOKEN,
        r"(?:token|(?:\b|_)(?:pat|jwt|bearer|o?auth|authorization|credentials?|creds|salt|cookie|mnemonic|api_keys"
        r"|tokens|secrets|passwords)|_key|sessid|\bj?sessionid|connect_sid|amz_signature|\bsig)$",
    ),
    (Hint.KEY, r"(?:\b|_)(?:keys?|hmac|session)$"),
)
_IDLE_ENDING = (
    r"(?:_(?:\d+|v|b|value|val|str|string|raw|plain|text|base|hex|bytes|data|prod|production|dev|staging|live|test"
    r"|old|new|default|confirm|confirmation|again))+$"
)
# After a keyword these make the name describe a secret rather than hold one.
_DESCRIPTION = (
    r"_(?:ids?|uid|uuid|names?|file|filename|path|dir|ur[il]|arn|ref|type|kind|hash|digest|sha|md|checksum|fingerprint"
    r"|len|length|size|count|index|env|var|field|label|header|param|prefix|suffix|pattern|re|regex|format|chars|alphabet"
    r"|version|algorithm|method|mode|class|at|time|date|expiry|expires|ttl|endpoint|prompt|error|message|map)$"
)
_IDENTITY = (
    r"_(?:commit|branch|rev|revision|pid|etag|request|trace|user|username|host|tenant|subscription|namespace|accessor|serial"
    r"|thumbprint|public|crt|cert|image|sha_\d+|md_5|public_key|key_id)$"
)
_TALK = (
    r"(?i)pass(?:w|phrase)|secret|token|credential|(?<![a-z])(?:key|auth|pwd?|pass|the|is|to|of|a|an|for|or|not|be"
    r"|must|enter|please|required|invalid|if)(?![a-z])"
)
# Under a bare `key`, a digest or a UUID is more often an index than a secret.
_KEY = r"(?!.{0,60}[0-9a-fA-F-]{16}|sha\d)[\w+/.-]+=*"
_NOT_OPAQUE = r"[ \\]|\(\?|\[\^?\w-\w|(?i:abcdefghijklmnopqrstuvwxyz)|^0x\w{1,20}$"
# A version, a date, the name of a variable, a type or a regular expression.
_NO_PASSWORD = (
    r"v?\d+(?:\.\d+)+|\d{4}-\d\d-\d\d.*|[A-Z]+(?:_[A-Z0-9]+)+|(?i:(?:u?int|ed|float|utf-?|sha-?|base|md|argon|pbkdf|aes-?|[hr]s)\d+"
    r"(?:id?|d)?(?:-[a-z]+)?)"
    r"|.*(?:\(\?[:=!P]|\[\^?(?:a-z|A-Z|0-9)|\\[swd][+*]).*"
)

# Near a label these make the line speak of something that is not the secret itself.
ABOUT = r"(?i)hash|digest|\bu{0,2}id\b|_id\b|public|fingerprint|checksum|(?<!n.t )(?<!not )commit"
# A label that only says what kind of thing the next word is.
TOPIC = (
    r"(?i)(?:password|secret|auth)s? (?:prompt|polic|auth|field|form|section|manager|check|bug|page|flow|rule|valid"
    r"|last|module|store|support|test|error|issue)"
)
CURSOR = r"(?i)(?:page|next|continuation|cursor|sync|public|pub|cache|host|idempotency)[_ -]?(?:key|token)"


@lru_cache(maxsize=4096)
def hint_of(name: str) -> Hint:
    spelt = compiled(_IDLE_ENDING).sub("", "_".join(words(name)))
    for hint, pattern in _HINTS:
        if compiled(pattern).search(spelt):
            return hint
    if compiled(_DESCRIPTION).search(spelt):
        return Hint.NONE
    if compiled(FOREIGN_PASSWORD).search(name):
        return Hint.PASSWORD
    # As in API_KEY_MAPS.
    return Hint.TOKEN if compiled(r"(?:password|secret|token|api_?key)_").search(spelt) else Hint.NONE


@lru_cache(maxsize=1024)
def holds_secret(hint: Hint, value: str, *, literal: bool) -> bool:
    """Judge a value by its name's hint. A `literal` cannot be a variable or prose, so a plain word counts."""
    if hint >= Hint.SECRET:
        # No variable is spelt like correct-horse-battery.
        literal |= hint == Hint.PASSWORD and bool(compiled("[A-Za-z]{3,}(?:-[A-Za-z]{3,}){2,}").fullmatch(value))
        literal |= hint == Hint.PASSWORD and len(value) >= 6 and value.isdigit()
        fits = _fits_password(value, literal and (hint == Hint.PASSWORD or len(value) >= 8))
    elif hint == Hint.TOKEN:
        fits = len(value) >= 10 and (_is_opaque(value) or (literal and len(value) >= 16 and _is_no_word(value)))
    else:
        fits = hint == Hint.KEY and len(value) >= 20 and _is_opaque(value) and bool(compiled(_KEY).fullmatch(value))
    return fits and not is_example(value)


def strongest_hint(text: str) -> Hint:
    """The best that any name in a command or a sentence says."""
    names = compiled(r"(?i)(?<![\w-])[\w-]*?(?:api )?(?:pass|pw|psk|secret|token|key|cred|auth)[\w-]*").findall(text)
    return max((hint_of(compiled("(?<!s)s$").sub("", name[-60:])) for name in names), default=Hint.NONE)


@lru_cache(maxsize=1024)
def describes(name: str) -> bool:
    """Whether a value with this name is an id, a digest or the like, however random it looks."""
    return bool(compiled(f"{_DESCRIPTION}|{_IDENTITY}").search("_" + "_".join(words(name))))


def _is_opaque(value: str) -> bool:
    return value.isascii() and not compiled(_NOT_OPAQUE).search(value) and is_random(value)


def _is_no_word(value: str) -> bool:
    """A looser test than `_is_opaque`, for where a name already suggests a secret."""
    if not compiled(r"(?!0x|\d+$)[A-Za-z0-9]+").fullmatch(value) or compiled(_TALK).search(value):
        return False
    return wordiness(value) < 0.72 and not compiled(_NOT_OPAQUE).search(value)


def _fits_password(value: str, literal: bool) -> bool:
    if len(value) < 4 or compiled(_NO_PASSWORD).fullmatch(value):
        return False
    if " " in value:
        # A passphrase is lower-case words or has digits and symbols; a label or a sentence is neither.
        phrase = compiled(r"[a-z0-9]+(?: [a-z0-9]+){2,}|\w(?=.*\d)\S*(?: \S+){1,5}").fullmatch(value)
        return literal and bool(phrase) and not compiled(_TALK).search(value)
    if compiled(r"[A-Za-z]\d|\d[A-Za-z]|\w[!@#$%^&*]+\w|[a-z][!_.-]\d\d").search(value):
        return literal or (
            len(value) >= 6 and not compiled(r"[a-z_]*(?:_[a-z]+|pass\w*|key|secret|token)\d\d?").fullmatch(value)
        )
    if (len(value) >= 8 and _is_opaque(value)) or (len(value) >= 10 and _is_no_word(value)):
        return True
    # Without a digit, a word in another alphabet is most likely a translated label.
    plain = value.isascii() or bool(compiled(r"\d").search(value))
    return literal and plain and not compiled(_TALK).search(" ".join(words(value)))
