"""Running many rules over a text in linear time.

RE2 looks for the cues of many rules at once; Python reads on only where one matched.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate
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
    options.max_mem = 128 << 20
    return options


class _Cues:
    """The cues of some rules, which are numbered from `first`, as one automaton."""

    def __init__(self, rules: Sequence[Rule], first: int) -> None:
        self._rules, self._first = rules, first
        # Words also start after an underscore. One test for all cues keeps the automaton small.
        words = sorted(rule.cue[2:] for rule in rules if rule.cue.startswith(r"\b"))
        others = [rule.cue for rule in rules if not rule.cue.startswith(r"\b")]
        alternatives = [rf"(?:\b|_)(?:{'|'.join(words)})"] * bool(words) + others
        self._any = re2.compile("|".join(alternatives).encode(), _options())

    @cached_property
    def _each(self) -> Any:
        cues = re2.Set.MatchSet(_options())
        for rule in self._rules:
            cues.Add(rule.cue.removeprefix(r"\b"))
        cues.Compile()
        return cues

    def next_offset(self, data: bytes, start: int) -> int:
        """Where a cue next matches, or else the end."""
        hit = self._any.search(data, start)
        return hit.start() if hit else len(data)

    def rules_at(self, data: bytes, offset: int) -> list[int]:
        return [self._first + index for index in self._each.Match(data[offset : offset + 3 * CUE_LIMIT]) or ()]


class Scanner:
    """Where rules find the same value, the first of them names it.

    Each group of rules has an automaton of its own. RE2 builds the states as it meets them, and those of cues that
    match the same text multiply, so a few passes cost far less time and memory than one.
    """

    def __init__(self, groups: Sequence[Sequence[Rule]]) -> None:
        self._rules = [rule for group in groups for rule in group]
        self._groups = list(map(_Cues, groups, accumulate(map(len, groups), initial=0)))

    def scan(self, text: str) -> list[Finding]:
        """The findings in `text`, which may overlap."""
        data = text.encode(errors="replace")
        found: dict[Span, int] = {}
        ahead: list[Span] = []
        # Places in `text` go with offsets in `data`.
        at = offset = 0
        hits = [group.next_offset(data, 0) for group in self._groups]
        while (hit := min(hits)) < len(data):
            passed = data[offset:hit]
            at, offset = at + len(passed if passed.isascii() else passed.decode()), hit
            position = at + 1
            while ahead and ahead[-1][0] < at:
                position = max(position, ahead.pop()[1])
            if position == at + 1 and _PLACEHOLDER not in text[max(at - 9, 0) : at + 8]:
                for index, span in self._read(text, at, data, self._groups[hits.index(hit)], hit):
                    if span not in found:
                        ahead.append(span)
                    found[span] = min(index, found.get(span, index))
                ahead.sort(reverse=True)
            resume = offset + len(text[at:position].encode(errors="replace"))
            for number in [hits.index(hit)] if position == at + 1 else range(len(hits)):
                if hits[number] < resume:
                    hits[number] = self._groups[number].next_offset(data, resume)
        return [Finding(self._rules[index].name, *span) for span, index in found.items()]

    def _read(self, text: str, at: int, data: bytes, group: _Cues, offset: int) -> Iterator[tuple[int, Span]]:
        for skip in (0, 1) if text[at] == "_" else (0,):
            for index in group.rules_at(data, offset + skip):
                for first, last in self._rules[index].read(text, at + skip):
                    yield index, (first, _end_of_run(text, last))


def merge(spans: Iterable[tuple[Label, int, int]]) -> list[tuple[Label, int, int]]:
    """Labelled spans in order, with those that overlap joined under the first one's label."""
    merged: list[tuple[Label, int, int]] = []
    for label, start, end in sorted(spans, key=lambda span: (span[1], -span[2])):
        if not merged or start >= merged[-1][2]:
            merged.append((label, start, end))
        elif end > merged[-1][2]:
            merged[-1] = (*merged[-1][:2], end)
    return merged
