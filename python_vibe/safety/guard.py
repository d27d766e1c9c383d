"""One guard, with numbered rules, for every draft and write.

It catches a model's slips and the best-known harmful lines. It does not stop code that hides what it does: that is
the job of the sandbox and of the person who reads the diff.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import PurePath
from typing import NamedTuple

from python_vibe.secrets import find_secrets
from python_vibe.secrets.values import is_random

Span = tuple[int, int]


class Violation(NamedTuple):
    code: str
    message: str

    def __str__(self) -> str:
        return f"{self.code} {self.message}"


class Rule(NamedTuple):
    code: str
    message: str
    find: Callable[[str], Iterable[Span]]


def _matches(*patterns: str) -> Callable[[str], Iterable[Span]]:
    return lambda text: [found.span() for pattern in patterns for found in re.finditer(pattern, text, re.I | re.M)]


def _secrets(text: str) -> Iterable[Span]:
    return [(finding.start, finding.end) for finding in find_secrets(text)]


# What people type when they make a credential up, and the fewest other characters that an issued one has.
_MADE_UP = re.compile(
    r"test|dummy|fake|secret|passw(?:or)?d|0?123(?:4(?:5(?:6(?:7(?:8(?:90?)?)?)?)?)?)?|abc(?:def?)?", re.I
)
_SHORTEST_ISSUED = 16


def _issued_secrets(text: str) -> Iterable[Span]:
    """The secrets that are too long and too random to be a test's dummy."""
    rests = {span: _MADE_UP.sub("", text[span[0] : span[1]]) for span in _secrets(text)}
    return [span for span, rest in rests.items() if len(rest) >= _SHORTEST_ISSUED and is_random(rest)]


# Every gap in these patterns is bounded, so that time grows in line with the text.
_FETCH = r"\b(?:curl|wget|iwr|irm|invoke-webrequest|invoke-restmethod)\b"
_SHELL = r"(?:(?:ba|da|z|k|fi)?sh|iex|invoke-expression|pwsh|powershell)\b"
_INTERPRETER = r"(?:python[\d.]{0,5}|perl|ruby|node)(?= {0,9}(?:- |-?$|-?[\"'`);]))"
_LAUNCHER = r"(?:(?:[\w/]{0,20}/)?(?:sudo|env|doas) (?:-\w{1,9} |\w{1,40}=\S{0,80} ){0,4}){0,2}(?:[\w/]{0,20}/)?"
_EVERYTHING = r"(?:/|~/?|\$\{?HOME\}?/?)\*?"
_COMMENT = r"^[ \t]{0,80}(?:\.\.\. {0,4})?(?:#|//) {0,4}"
_REST = r"(?:the )?(?:rest of|remaining|existing|previous|other)\b"

RULES = (
    Rule("PV002", "holds a secret. Read it from the environment instead", _secrets),
    Rule(
        "PV003",
        "runs a download unseen. Save it to a file, so that it can be checked first",
        _matches(
            rf"{_FETCH}(?:\\\r?\n|[^\n]){{1,500}}?(?<!\|)\|&?[\s\\]{{0,40}}{_LAUNCHER}(?:{_SHELL}|{_INTERPRETER})",
            rf"\b(?:{_SHELL}|eval|source) (?:-\w{{1,9}} ){{0,3}}[\\\"']{{0,2}}(?:[<$]?\(|`) ?{_FETCH}",
            r"(?<![\w.])(?:exec|eval)\(\s{0,40}[\w.]{0,40}(?:urlopen|requests\.get|httpx\.get)\(",
        ),
    ),
    Rule(
        "PV004",
        "deletes the home folder or the whole disk. Name the files to delete",
        _matches(
            rf"\brm(?: +-[\w-]{{1,20}}){{1,4}} +[\"']?{_EVERYTHING}(?=[\"'`]?(?:[\s;&|),]|$))",
            r"\brmtree\( ?(?:[\"']/[\"']|[\w.]{0,20}\bhome\(\)|[\w.]{0,20}expanduser\([\"']~/?[\"']\)) ?[,)]",
        ),
    ),
    Rule(
        "PV005",
        "has a comment in place of code. Write the code in full",
        _matches(
            rf"{_COMMENT}(?:\.\.\.|…) {{0,4}}\(?{_REST}",
            rf"{_COMMENT}\(?{_REST}[\w ]{{0,20}} (?:code|file|functions?|methods?|class)"
            r"(?: \w{1,9}){0,2} ?(?:unchanged|same|here|as before|\.\.\.)[.) ]{0,6}$",
        ),
    ),
    Rule(
        "PV006",
        "has a control character that can hide code from a reader. Write it as an escape",
        _matches(r"[\x00\x08\x1b\u202a-\u202e\u2066-\u2069]"),
    ),
    Rule("PV007", "has a merge marker. Write only the final text", _matches(r"^(?:<{7}|>{7}) \S")),
)
_TEST_RULES = (
    Rule("PV002", 'holds what may be a real secret. Use a plain dummy, such as "test-token"', _issued_secrets),
    *RULES[1:],
)
# These spoil a file, but are fine in an explanation.
FILE_RULES = frozenset({"PV005", "PV007"})
_OFTEN_EMPTY = frozenset({"__init__.py", "py.typed", ".gitkeep"})


def check(
    text: str, *, before: str = "", path: str | PurePath | None = None, in_tests: bool = False
) -> list[Violation]:
    """The rules broken by what `text` adds to `before`. A message gives the line, never the text matched.

    `in_tests` allows dummy credentials.
    """
    if not text.strip():
        allowed = path is not None and PurePath(path).name in _OFTEN_EMPTY
        return [] if allowed else [Violation("PV001", "the output is empty. Write at least a comment")]
    violations = []
    for rule in _TEST_RULES if in_tests else RULES:
        if (start := _first_added(rule, text, before)) is not None:
            line = text.count("\n", 0, start) + 1
            violations.append(Violation(rule.code, f"line {line} {rule.message}"))
    return violations


def _first_added(rule: Rule, text: str, before: str) -> int | None:
    spans = list(rule.find(text))
    known = Counter(before[start:end] for start, end in rule.find(before)) if spans else Counter()
    for start, end in spans:
        known[text[start:end]] -= 1
        if known[text[start:end]] < 0:
            return start
    return None
