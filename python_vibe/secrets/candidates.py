"""Picking out the words that look like credentials, where a label, command or block suggests one."""

from collections.abc import Iterator
from functools import lru_cache

from python_vibe.secrets.disguises import from_base64
from python_vibe.secrets.names import describes
from python_vibe.secrets.scanner import Span, compiled
from python_vibe.secrets.values import TECHNICAL, is_code, is_example, is_identifier, is_random, wordiness, words

# Printable ASCII but for quotes and the backslash.
_CHARACTER = r"[!#-&(-\[\]-_a-~]"
# For cues: how most credentials start, and few words, names, paths or numbers do.
IRREGULAR = r"(?:[A-Za-z][A-Za-z_-]{0,9}[\d!@#$%^&*+~]|\d{1,10}[A-Za-z!@#$%^&*]|[A-Z]?[a-z]{1,2}[A-Z]|[A-Z]{2,5}[a-z])"
_LONGEST = 4096
_RUN = rf"(?<!{_CHARACTER})(?={_CHARACTER}{{8}})(?={_CHARACTER}*?(?:\d|[a-z][!@#$%^&*]?[A-Z])){_CHARACTER}++"
_SEPARATOR = r"</?[a-z]+>|[,;|]"
# What stands before a value in `user:VALUE`, `--name=VALUE`, `(VALUE)` or `**VALUE**`.
_OPENING = r"(?:\*\*|[(\[{<](?=.*[)\]}>]\W?$))*(?:(?:[a-z_.@-]{3,40}\d{0,2}|[A-Z_]{3,40}|(?:[A-Z][a-z]{2,})+)[=:])?"
_DIGEST = r"[0-9a-f]{16,}|[0-9A-F]{16,}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
# As people make passwords up: a word with a number or a symbol, or with digits for letters.
_CHOSEN = r"""(?x)(?=.*\d)(?=.*[A-Za-z]{2})(?:
    (?![a-z_]+\*\*?\d)[\w.-]*[A-Za-z0-9][!@#$%^&*]+[\w!@#$%^&*?.-]* | [!@#$][A-Z]\w+
  | [A-Z][a-z]{2,}(?:[-_.]?[A-Z][a-z]+)*[-_.]?\d\d+(?:[-_.]?[A-Z][a-z]+)* | [A-Z][a-z]*[0134][a-z]+\w*\d\w*
  | [a-z]{3,}[-_.][A-Z][a-z]{2,}[-_.]?\d\d+ | (?:[a-z-]*[a-z][0134][a-z]{2,}){2}[a-z-]*\d*
) | (?:[A-Z][a-z]{2,}[!@#$%^&*]?)+[!@#$%^&*](?:[A-Z][a-z]{2,})+[!@#$%^&*]*"""
# Addresses, file names, dates, versions, the ids of objects, references to lines and issues, templates and patterns.
_SOMETHING_ELSE = r"""(?x)
    ^// | ^[\w.+-]+@(?:[\w-]+\.[\w.-]+|v\d[\d.]*|\d+\.[\d.]+|[a-z-]{3,})$ | \.[a-z]{2,5}(?:[:#]L?\d[\d:-]*)?$
  | ^[a-z_-]+(?:[/:][a-z0-9_.-]+)+$ | ^(?:\w{1,8}/){3} | \d{4}-\d\d-\d\d | \d\.\d+\.\d | ^[A-Z]{4,}v\d | ^PKCS
  | ^[a-z]{3,8}_[A-Za-z0-9]{14,}$ | ^0x[0-9a-fA-F]+$ | ^(?i:sha)\d+[-:] | ^\w*([A-Z])\1{3} | ^--[a-z]
  | ^[\w./-]*[a-z/]\#\d+$(?<!\d{4}) | ^(?:GH|PR|gh)?\#(?:\d+|[A-Z]+\d+|[A-Z][a-z]+\d+)$
  | \{\w*[}:!] | \(\?[:=!P] | \[\^?\w-\w | %[0-9A-F]{2}.*%[0-9A-F]{2} | %(?:0A|20|%|\.\d+[sf]) | (?:%[sd].?){2}
"""
# Products with a version, and things that are counted.
_NUMBERED = (
    r"(?i)^(?:test|user)|(?:python|django|windows|ubuntu|debian|fedora|centos|macos|android|postgres(?:ql)?|mysql|oracle"
    r"|server|office|node|java|dotnet|chrome|firefox|angular|react|float|complex|datetime|timedelta|aarch|latin|issue|ticket"
    r"|error|status|line|step|table|column|field|value|model|client|tenant|worker|sprint|release|version|build|http|chapter|section)$"
)
_NAME_BEFORE = r"([A-Za-z][\w-]{0,40})(?: is| was)?[\0\"'`*:=#| \t]{1,24}\Z"


def candidates(text: str, start: int, stop: int, *, digests: bool = False) -> Iterator[Span]:
    """The credentials that start between `start` and `stop`, each whole. Ids and hashes by name are left out."""
    rest = compiled(f"{_CHARACTER}*").match(text, stop, stop + _LONGEST)
    for run in compiled(_RUN).finditer(text, start, rest.end() if rest else stop):
        # An escape is read again once it is decoded.
        if text[run.start() - 1 : run.start()] in ("\\", "\x1b") or compiled(r"://|&(?:#\d+|[a-z]+);").search(run[0]):
            continue
        for first, last in _values_in(run[0], digests):
            at = run.start() + first
            if not is_described(text, at):
                yield at, run.start() + last


def is_described(text: str, at: int) -> bool:
    """Whether the name before `at` says that its value is an id, a user, a digest or the like."""
    name = compiled(_NAME_BEFORE).search(text, max(at - 48, 0), at)
    return bool(name and describes(name[1]))


@lru_cache(maxsize=1024)
def _values_in(run: str, digests: bool) -> list[Span]:
    parts = compiled(f"({_SEPARATOR})").split(run)
    # Separators that part no plain word, variable or number belong to the value.
    if not any(
        compiled(r"[A-Za-z][a-z_.@-]{2,}|[A-Z][A-Z\d]+(?:_[A-Z]{2,})+|\d+|").fullmatch(part) for part in parts[::2]
    ):
        parts = [run]
    spans, at = [], 0
    for part in parts:
        opening = compiled(_OPENING).match(part)
        first = opening.end() if opening else 0
        value = part[first:].rstrip(".:)]}>?").removesuffix("**")
        if looks_secret(value, digests=digests):
            spans.append((at + first, at + first + len(value)))
        at += len(part)
    return spans


def is_digest(word: str) -> bool:
    """Hexadecimal or a UUID, as most ids and hashes are, and some keys."""
    return bool(compiled(_DIGEST).fullmatch(word))


@lru_cache(maxsize=1024)
def looks_secret(word: str, *, digests: bool = False) -> bool:
    """Whether a word with no name of its own looks generated, or made up as a password."""
    if len(word) < 8 or word.isdigit():
        return False
    if is_digest(word):
        return digests and not is_example(word)
    if "://" in word or compiled(_SOMETHING_ELSE).search(word, 0, 200):
        return False
    word = word[:100]
    if not (compiled(_CHOSEN).fullmatch(word) or _is_generated(word)) or is_example(word):
        return False
    if len(word) % 4 == 0 and compiled(r"[a-z][a-z._-]{3,}\d?\n?|\d{4,5}").fullmatch(from_base64(word)):
        return False  # a name or a port, as Kubernetes stores it
    technical = compiled(TECHNICAL).search(word) and is_identifier(compiled(r"[-./$]").sub("_", word))
    return not technical and not (is_code(word) and wordiness(word) > 0.5)


@lru_cache(maxsize=1024)
def is_made_up(word: str) -> bool:
    """Whether a word is spelt as people make passwords up: words and a number, like `tigermango42`."""
    spelt = compiled(
        r"([A-Za-z]{3,}(?:[_-][A-Za-z]{3,})*)[_!@#$%*&-]?(\d{1,4})(?:-?[A-Za-z]{4,})?([!@#$%*]*)"
    ).fullmatch(word)
    if not spelt or len(word) < 8 or (not spelt[3] and (len(spelt[2]) < 2 or spelt[2].startswith("00"))):
        return False
    stem = spelt[1]
    if wordiness(stem) < 0.6:
        return False
    return not (compiled(TECHNICAL).search(word) or compiled(_NUMBERED).search(stem) or is_example(stem))


def _is_generated(word: str) -> bool:
    symbols = len(compiled(r"(?<=[^\W_])[^\w/.:,()\[\]-]|[!@#$%^&?~](?=\w)").findall(word))
    if symbols >= 2 and wordiness(word) < 0.6 and compiled(r"[a-z].*[A-Z]|[A-Z].*[a-z]|[a-z]\d.*[a-z]\d").search(word):
        return True
    if word.islower() or word.isupper():
        # In one letter case, only digits among the letters tell it from a word. Shorter hexadecimal is a commit.
        mixed = len(compiled(r"[A-Za-z]\d|\d(?=[A-Za-z])").findall(word)) >= 3 and wordiness(word) < 0.6
        return mixed and len(word) >= 12 and not compiled(r"[0-9a-fA-F.]+|.*[-_/:.].*").fullmatch(word)
    # As in Qwen3MoeModel.
    if any(wordiness(spelt) == 1 for spelt in compiled(r"[A-Z][a-z]{4,}").findall(word)) and len(word) < 24:
        return False
    # Random text changes between letter cases, digits and symbols at every second character or so.
    return (len(words(word)) + symbols) * 3.5 >= len(word) and is_random(word)
