"""What a request names: places in files, identifiers, and plain words that may be identifiers."""

import keyword
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

# Only this much of a pasted log is searched, half from each end.
MAX_REQUEST = 8000

_FRAME = re.compile(r'File "([^"\n]{1,300})", line (\d{1,9})')
_PATH = re.compile(r"(?<![\w./\\-])((?:[A-Z]:)?[\w./\\-]{1,300})(?:(?::|,? (?:at |on )?line )(\d{1,9}))?")
_TOKEN = re.compile(r"(?<![\w/\\-])(?<!\w[.'])[^\W\d]\w{0,200}(?:\.[^\W\d]\w{0,200}){0,20}(?![\w/\\])")
_NOT_A_NAME = re.compile(r"\.(?:pyi?|md|txt|toml|json|ya?ml|cfg|rst)$|^[ei]\.[ge]$")
_KINDS = "function|func|method|class|constant|variable|def|helper|symbol|name|identifier|attribute|parameter|argument"
_DETERMINERS = "the|a|an|this|these|those|my|our|your|its|their|all|each|every|any|some|no|which|what|another"
_LINKS = "about|after|and|as|at|before|but|by|for|from|in|into|is|of|on|or|so|than|that|to|when|where|with"
_GRAMMAR = re.compile(
    rf"{_KINDS}|{_DETERMINERS}|{_LINKS}|(?:defin|declar|implement|call|nam|misspell)ed|misspelt|undefined"
    r"|also|are|be|been|can|could|did|do|does|has|have|here|how|i|it|me|must|now|out|please|should|them|then|there|up"
    r"|was|we|who|why|will|would|you|new|old|wrong|missing|broken|correct|right"
)
# The words in which requests speak of code.
_JARGON = re.compile(r"file|line|path|number|value|code|module|definition|location|source|typo|bug|error|tests?")
# "the function add", "the add method", "where is add defined".
_CUE_BEFORE = re.compile(rf"\b(?:{_KINDS}|called|named|(?:definition|declaration|implementation|value) of) $")
_CUE_AFTER = re.compile(rf"(?:'s)? (?:{_KINDS}|(?:is |gets? )?(?:defined|declared|implemented))\b| = | -> ")
# Where a word is plain English: "the slow loop", "the list is empty", "we parse", "to wrap the call".
_NOUN_BEFORE = re.compile(rf"\b(?:{_DETERMINERS})(?: (?!(?:{_LINKS}|\w+s)\b)\w+)? $")
_VERB_BEFORE = re.compile(
    r"(?:(?<!where)(?<!what)(?<!how)(?<!why) (?:is|are|be)|\b(?:i|we|you|it|please)| (?:can|not|should)) $"
)
_OBJECT = re.compile(rf" (?:{_DETERMINERS}|it|them|me|up|out)\b")
_INFINITIVE = re.compile(r"\b(?:to|and|or|then) $")
_CLAUSE_START = re.compile(r"(?:^|[.?!:,;] |\n)$")
_PREDICATE = re.compile(r" (?:should|must|in|\w+s|\w+n't)\b|[?:.]|$")

# Written as code; or a plain word that has a cue beside it, that stands where a name would, or neither.
Evidence = Literal["code", "cue", "bare", "word"]


class Place(NamedTuple):
    path: str
    line: int | None


class Name(NamedTuple):
    text: str
    evidence: Evidence


def searched(request: str) -> str:
    half = MAX_REQUEST // 2
    return request if len(request) <= MAX_REQUEST else f"{request[:half]}\n{request[-half:]}"


def places(request: str, paths: list[str]) -> list[Place]:
    """The project's files that the request names. Of a traceback's frames, the innermost comes first."""
    by_name: dict[str, list[str]] = {}
    for path in paths:
        by_name.setdefault(path.rpartition("/")[2], []).append(path)
    named = [*reversed(_FRAME.findall(request)), *_PATH.findall(_FRAME.sub("", request))]
    found = []
    for text, line in named:
        parts = text.replace("\\", "/").rstrip(".").split("/")
        plain_word = len(parts) == 1 and "." not in parts[0] and parts[0].islower()
        if not plain_word and (file := _same_file(parts, by_name.get(parts[-1], []))):
            found.append(Place(file, int(line) if line else None))
    return list(dict.fromkeys(found))


def _same_file(parts: list[str], candidates: list[str]) -> str | None:
    """The one candidate that ends the named path, as a traceback's does, or that the named path ends."""
    if "site-packages" in parts:
        parts = parts[parts.index("site-packages") + 1 :]
        candidates = [path for path in candidates if path.count("/") >= len(parts) - 1]
    named = "/" + "/".join(part for part in parts if part not in ("", "."))
    if within := [path for path in candidates if named.endswith(f"/{path}")]:
        return max(within, key=len)
    longer = [path for path in candidates if path.endswith(named)]
    return longer[0] if len(longer) == 1 else None


def names(request: str) -> list[Name]:
    """Possible identifiers, the surest first."""
    request = _FRAME.sub("", request)
    found: dict[str, Name] = {}
    for name in sorted(_names(request), key=lambda name: get_args(Evidence).index(name.evidence)):
        found.setdefault(name.text, name)
    return list(found.values())


def _names(request: str) -> Iterator[Name]:
    for match in _TOKEN.finditer(request):
        start, end = match.span()
        before, after = request[max(0, start - 30) : start].lower(), request[end : end + 30].lower()
        if evidence := _evidence(match[0], before, after):
            yield Name(match[0], evidence)


def _evidence(text: str, before: str, after: str) -> Evidence | None:
    if keyword.iskeyword(text) or _NOT_A_NAME.search(text):
        return None
    quoted = before[-1:] in ("`", "'", '"') and after[:1] == before[-1:]
    if quoted or after.startswith("(") or re.search(r"[_.\d]", text) or text[1:] != text[1:].lower():
        return "code"
    if _GRAMMAR.fullmatch(text.lower()):
        return None
    opens = _CLAUSE_START.search(before)
    if _CUE_BEFORE.search(before) or (_CUE_AFTER.match(after) and not (opens and re.match(rf" (?:{_KINDS})", after))):
        return "bare" if _OBJECT.match(after) else "cue"
    if opens:
        english = not _PREDICATE.match(after)
    else:
        verb = _VERB_BEFORE.search(before) or (_INFINITIVE.search(before) and _OBJECT.match(after))
        english = text.islower() and bool(verb or _NOUN_BEFORE.search(before))
    return "word" if english or _JARGON.fullmatch(text) else "bare"
