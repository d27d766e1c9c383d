"""Finding a text in a trace, in any letter case."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from python_vibe.formats.trace import Trace
from training.traces.calls import leaves
from training.traces.conversation import parts

_BEFORE, _AFTER = 24, 100


class Match(NamedTuple):
    """One message, argument or fact that holds the text."""

    # As `show` numbers the messages. 0 for a fact about the whole trace, such as its project.
    message: int
    where: str
    text: str


def matches(trace: Trace, wanted: str) -> list[Match]:
    folded = wanted.casefold()
    return [Match(*place) for place in _texts(trace) if folded in place[2].casefold()]


def _texts(trace: Trace) -> Iterator[tuple[int, str, str]]:
    yield 0, "project", trace.project
    yield 0, "model", trace.model
    for number, who, said in parts(trace):
        if isinstance(said, str):
            yield number, who, said
        else:
            yield number, who, said.name
            for key, text in leaves(said.arguments):
                yield number, f"{who}, {key}", text


def excerpt(text: str, wanted: str) -> str:
    """The first place where `text` holds `wanted`, with a little of the line around it."""
    folded = text.casefold()
    start = folded.index(wanted.casefold())
    if len(folded) != len(text):
        # Folding lengthens some letters, such as ß.
        start = bisect_right(list(accumulate(len(letter.casefold()) for letter in text[: start + 1])), start)
    end = start + len(wanted)
    before = text[max(start - _BEFORE - 1, 0) : start].rpartition("\n")[2]
    after = text[end : end + _AFTER + 1].partition("\n")[0]
    before = "…" + before[1:] if len(before) > _BEFORE else before
    after = after[:-1] + "…" if len(after) > _AFTER else after
    return " ".join((before + text[start:end] + after).split())
