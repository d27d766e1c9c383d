"""Running many rules over a text in one linear pass.

RE2 looks for the cues of all rules at once; Python reads on only where one matched.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeVar

import re2

# No cue may match more than this, or text made of near misses would take quadratic time.
CUE_LIMIT = 256
# Likewise, how far a rule reads before it knows that it has a secret.
_READ_LIMIT = 1024
# Stands around each string when many are scanned as one text. Rules take it for a quote and never read past it.
EDGE = "\0"
# With the spaces that editors leave before it.
LINE_END = r"[ \t]{0,3}\n"
# What stands for a removed secret. It is not the name of one, though it reads like it.
_PLACEHOLDER = "REDACTED_SECRET_"

Label = TypeVar("Label")
Span = tuple[int, int]
Reader = Callable[[str, int], Iterable[Span]]


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compiled on first use: the guard checks one small text, which needs few of the patterns or none."""
    return re.compile(pattern, re.ASCII)


class Finding(NamedTuple):
    rule: str
    start: int
    end: int


class Rule(NamedTuple):
    """`read` gets the text and a place where the RE2 pattern `cue` matches, and returns the values there.

    It must take bounded time, apart from time in proportion to what it returns.
    """

    name: str
    cue: str
    read: Reader


def match_at(pattern: str, text: str, at: int, accept: Callable[[re.Match[str]], object]) -> re.Match[str] | None:
    """A match of any length, judged by its start."""
    match = compiled(pattern).match(text, at, at + _READ_LIMIT)
    if not match or not accept(match):
        return None
    if match.end() > at + _READ_LIMIT // 2:
        return compiled(pattern).match(text, at)
    return match


def pattern_rule(name: str, cue: str, pattern: str, accept: Callable[[str], object] = bool) -> Rule:
    """A rule whose values are the groups of `pattern`, matched where the cue starts."""

    def read(text: str, at: int) -> list[Span]:
        match = match_at(pattern, text, at, lambda match: all(map(accept, filter(None, match.groups()))))
        return [match.span(group) for group, value in enumerate(match.groups(), 1) if value] if match else []

    return Rule(name, cue, read)


def _end_of_run(text: str, at: int) -> int:
    """A value never ends between two letters or digits: no cue inside it is read, so the rest would stay."""
    run = compiled(r"(?<=[A-Za-z0-9])[A-Za-z0-9]+").match(text, at)
    return run.end() if run else at


def _options() -> Any:
    options = re2.Options()
    options.never_capture = True
    options.log_errors = False
    options.max_mem = 512 << 20
    return options


class Scanner:
    """Where rules find the same value, the first of them names it."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        # Words also start after an underscore. One test for all cues keeps the automaton small.
        words = sorted(rule.cue[2:] for rule in rules if rule.cue.startswith(r"\b"))
        others = [rule.cue for rule in rules if not rule.cue.startswith(r"\b")]
        self._any_cue = re2.compile("|".join([rf"(?:\b|_)(?:{'|'.join(words)})", *others]).encode(), _options())

    @cached_property
    def _each_cue(self) -> Any:
        cues = re2.Set.MatchSet(_options())
        for rule in self._rules:
            cues.Add(rule.cue.removeprefix(r"\b"))
        cues.Compile()
        return cues

    def scan(self, text: str) -> list[Finding]:
        """The findings in `text`, which may overlap."""
        data = text.encode(errors="replace")
        found: dict[Span, int] = {}
        ahead: list[Span] = []
        # Places in `text` go with offsets in `data`.
        at = offset = resume = 0
        while hit := self._any_cue.search(data, resume):
            at, offset = at + len(data[offset : hit.start()].decode()), hit.start()
            position = at + 1
            while ahead and ahead[-1][0] < at:
                position = max(position, ahead.pop()[1])
            resume = offset + len(text[at:position].encode(errors="replace"))
            if position > at + 1 or _PLACEHOLDER in text[max(at - 9, 0) : at + 8]:
                continue
            for skip in (0, 1) if text[at] == "_" else (0,):
                for index in self._each_cue.Match(data[offset + skip : offset + 3 * CUE_LIMIT]) or ():
                    for first, last in self._rules[index].read(text, at + skip):
                        span = first, _end_of_run(text, last)
                        if span not in found:
                            ahead.append(span)
                        found[span] = min(index, found.get(span, index))
            ahead.sort(reverse=True)
        return [Finding(self._rules[index].name, *span) for span, index in found.items()]


def merge(spans: Iterable[tuple[Label, int, int]]) -> list[tuple[Label, int, int]]:
    """Labelled spans in order, with those that overlap joined under the first one's label."""
    merged: list[tuple[Label, int, int]] = []
    for label, start, end in sorted(spans, key=lambda span: (span[1], -span[2])):
        if not merged or start >= merged[-1][2]:
            merged.append((label, start, end))
        elif end > merged[-1][2]:
            merged[-1] = (*merged[-1][:2], end)
    return merged
