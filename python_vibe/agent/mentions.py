"""What a request names: places in files, identifiers, and plain words that may be identifiers."""

import builtins
import keyword
import re
from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

# Only this much of a pasted log is searched, half from each end.
MAX_REQUEST = 8000

_FRAME = re.compile(r'File "([^"\n]{1,300})", line (\d{1,9})')
_PATH = re.compile(r"(?<![\w./\\-])((?:[A-Z]:)?[\w./\\-]{1,300})(?:(?::|,? (?:at |on )?line )(\d{1,9}))?")
_TOKEN = re.compile(r"(?<![\w/\\-])[^\W\d]\w{0,200}(?:\.[^\W\d]\w{0,200}){0,20}(?![\w/\\])")
_KINDS = "function|func|method|class|constant|variable|def|helper|symbol|name|identifier|attribute|parameter|argument"
_CUE_BEFORE = re.compile(rf"\b(?:{_KINDS}|called|named|(?:definition|declaration|implementation) of) $", re.IGNORECASE)
_CUE_AFTER = re.compile(rf"(?:'s)? (?:{_KINDS}|(?:is |get |gets )?(?:defined|declared|implemented))\b| = ")
_ENDS = re.compile(r"[.?!:,]|$| (?:do|return|live|work|so|in|to)\b")
# Never an identifier unless marked as code.
_GRAMMAR = """
    a about after all also am an any are at be because been before being both but by called can could did do does doing
    each every few had has have here how i instead into it its just may me more most much must my named no now of off
    on once one only onto other our out over own please same should so some still such than that the their them then
    there these they this those to too two under until up us very was we were what when where whether which who whose
    why will without would you your
"""
# The everyday words of a request: an identifier only next to a word such as "function", or as its plain subject.
_EVERYDAY = """
    add adjust answer argument attribute broken bug build bump call change check class clean code comment constant
    contain contains correct crash create current data declared default define defined defines definition delete
    describe docstring edit empty error example explain fail failing fails file files find first fix folder func
    function get give go handle help helper hold holds identifier implement implementation implemented input issue keep
    know last let like line lines list live lives locate location log look lower make mean message method missing
    mistake modify module move name need new next number old open output package parameter path place point print
    problem project put python raises read reduce refactor remove rename repair replace report result returns right run
    say script search see set show source spelling start step stop string support switch symbol take tell test tests
    text thing time type typo update use used uses value variable version want way work works write wrong
"""


class Place(NamedTuple):
    path: str
    line: int | None


class Name(NamedTuple):
    text: str
    # Written as code; or a plain word, with a cue beside it or without.
    evidence: Literal["code", "cue", "word"]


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
    """Identifiers in the order written, those written as code first."""
    found: dict[str, Name] = {}
    for name in sorted(_names(_FRAME.sub("", request)), key=lambda name: ("code", "cue", "word").index(name.evidence)):
        found.setdefault(name.text, name)
    return list(found.values())


def is_builtin(name: str) -> bool:
    return hasattr(builtins, name)


def _names(request: str) -> Iterator[Name]:
    for match in _TOKEN.finditer(request):
        text, before, after = match[0], request[max(0, match.start() - 24) : match.start()], request[match.end() :][:24]
        if keyword.iskeyword(text) or re.search(r"\.(?:pyi?|md|txt|toml|json|ya?ml|cfg|rst)$|^[ei]\.[ge]$", text):
            continue
        quoted = before[-1:] in ("`", "'", '"') and after[:1] == before[-1:]
        shaped = re.search(r"[_.\d]", text) or text[1:] != text[1:].lower()
        if quoted or shaped or after.startswith("("):
            yield Name(text, "code")
        elif text.lower() in _words(_GRAMMAR) or (len(text) < 3 and not _CUE_BEFORE.search(before)):
            continue
        elif _is_cued(text, before, after):
            yield Name(text, "cue")
        elif text.lower() not in _words(_EVERYDAY):
            yield Name(text, "word")


def _is_cued(text: str, before: str, after: str) -> bool:
    if re.fullmatch(_KINDS, text.lower()) or text in ("defined", "declared", "implemented"):
        return False
    # In "add function foo" and "the new function", the word before the cue is not the name.
    verb = not before.strip() or text.lower() in ("new", "old", "wrong", "missing", "broken", "correct", "right")
    return bool(
        _CUE_BEFORE.search(before)
        or (_CUE_AFTER.match(after) and not (verb and text.lower() in _words(_EVERYDAY)))
        or (re.search(r"\b(?:does|is|defines?|fix|find|locate) $", before, re.IGNORECASE) and _ENDS.match(after))
    )


@cache
def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())
