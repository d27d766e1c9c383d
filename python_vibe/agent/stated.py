"""Examples that a request states for a new function, such as `double(2) gives 4`, and whether they hold."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from python_vibe.agent.mentions import searched
from python_vibe.agent.scripts import WRONG_CODE
from python_vibe.agent.suite import Execute
from python_vibe.project import symbols
from python_vibe.project.import_lines import dotted
from python_vibe.project.symbols import NO_LITERAL, literal

MAX_EXAMPLES = 3
_LINK = r"==|=>|->|=|is|gives|returns|yields|equals|(?:should|must) (?:be|give|return|equal)"
# What may follow a value. In "gives 3 words" there is none.
_END = re.compile(r"(?=[.,;]?(?:`|$| and\b| but\b)|[.,;!] )")
# A request with such words may show a value that the call need not return.
_UNSURE = re.compile(r"\b(?:random\w*|never|prints?|wrong|incorrect)\b", re.IGNORECASE)
# "1,000" is no tuple, and "1 and 2" is not 1.
_PROSE = re.compile(r"-?\d{1,3},\d{3}\b|\S+ and [-\d\"'\[]")
_IMPORTED = "imported"


class Example(NamedTuple):
    call: str
    value: str


def examples(request: str, name: str) -> Iterator[Example]:
    stating = rf"(?<![\w.]){re.escape(name)}\((?=(.{{0,200}}?)\)`? (?:{_LINK}) `?(.{{1,200}}))"
    found = re.findall(stating, request := searched(request))
    calls = Counter(arguments for arguments, _ in found)
    for arguments, rest in [] if _UNSURE.search(request) else found:
        if calls[arguments] > 1 or _PROSE.match(rest):
            continue
        values = [rest[: end.start()] for end in _END.finditer(rest) if rest[end.start() - 1] != "."]
        value = next((text for text in reversed(values) if literal(text) is not NO_LITERAL), None)
        if value and literal(f"[{arguments}]") is not NO_LITERAL:
            yield Example(f"{name}({arguments})", value)


def broken(request: str, path: str, before: str, after: str, execute: Execute) -> str:
    """Only new functions are tried, since an example of an old one may be a report of its bug."""
    new = set(_functions(after)).difference(_functions(before))
    for call, value in islice((example for name in sorted(new) for example in examples(request, name)), MAX_EXAMPLES):
        module = f"importlib.import_module({dotted(path)!r})"
        start = f"import importlib, sys; sys.path.append('src'); module = {module}; print('\\n{_IMPORTED}')"
        completed = execute(["python", "-uc", f"{start}; print('\\n' + repr(module.{call}))"])
        if completed is None or _IMPORTED not in (lines := completed.output.strip().splitlines()):
            break
        if WRONG_CODE.match(lines[-1]) if completed.status else not _agrees(lines[-1], value):
            return f"{call} should be {value}, not {lines[-1][:200]}"
    return ""


def _functions(text: str) -> list[str]:
    return [symbol.name for symbol in symbols.symbols(text) if symbol.kind == "def" and not symbol.owner]


def _agrees(shown: str, stated: str) -> bool:
    """People leave out quotes and round numbers. What cannot be compared passes."""
    got, wanted = literal(shown), literal(stated)
    if isinstance(got, float) and isinstance(wanted, int | float):
        return abs(got - wanted) < (10 ** -len(stated.partition(".")[2]) if "." in stated else 1e-9)
    return got is NO_LITERAL or got in (wanted, stated)
