"""Guessing the text that a reply goes on with. A wrong guess costs time and nothing else."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from python_vibe.formats.prompt import Turn
from python_vibe.formats.protocol import Action, render

LONGEST = 240
# Lengths of the reply's end to look for earlier on.
SUFFIXES = (96, 48, 32, 24, 16, 12, 9, 7, 5, 4, 3)
MAX_LINES = 400
_PLACE = re.compile(r"(\S+):\d+(?:-\d+(?: of \d+)?|: (.*))")
_WORD = re.compile(r"\w{3,}")
_SLOT = "\0"


class Guess(NamedTuple):
    text: str
    # Where in the text it may go wrong, and the chance that it gets past that place.
    risks: dict[int, float]


def repetition(history: str, reply: str) -> Guess:
    """What followed the reply's last characters when they last occurred. A longer match is a safer one."""
    text = history + reply
    for size in SUFFIXES:
        if (at := text.rfind(suffix := text[-size:], 0, len(text) - 1)) >= 0:
            evidence = len(suffix) - suffix.count(" ") * 0.8
            following = text[at + size :][:LONGEST]
            risks = {
                offset: 1 - 1 / (1 + (evidence + offset) / 7) ** 1.5
                for offset in (0, *(word.start() for word in re.finditer(r"\w+|\n", following)))
            }
            return Guess(following, risks)
    return Guess("", {})


class Patches:
    """The commonest edit rewrites one line of the code that was just shown. This weighs every such patch."""

    def __init__(self, turns: list[Turn]) -> None:
        asked = [turn["content"] for turn in turns if turn["content"].startswith(("Task: ", "Question: "))]
        request = asked[-1].partition("\n\n")[0] if asked else ""
        lines = list(_shown_lines(turns[-1]["content"]))[:MAX_LINES] if request.startswith("Task") else []
        wanted = set(_WORD.findall(request))
        counts = Counter(word for _, line in lines for word in set(_WORD.findall(line)))
        self._candidates: list[tuple[float, str, int, int]] = []
        for path, line in lines:
            head, middle, tail = _frame(path)
            # A long word that the request and few other lines have marks the line.
            weight = 1 + sum((len(word) / counts[word]) ** 2 for word in wanted.intersection(_WORD.findall(line)))
            self._candidates.append((weight, head + line + middle + line + tail, len(head + line), len(line + tail)))

    def guess(self, reply: str) -> Guess | None:
        self._candidates = [candidate for candidate in self._candidates if candidate[1].startswith(reply)]
        if not self._candidates:
            return None
        _, best, find_end, replacement = max(self._candidates)
        risks = {len("Action: "): 0.7, find_end + 1: 0.7}
        risks |= {word.start(): 0.8 for word in re.compile(r"\w+").finditer(best, len(best) - replacement)}
        leaving: dict[int, float] = {}
        for weight, text, *_ in self._candidates:
            at = len(os.path.commonprefix([text, best]))  # noqa: RUF071
            leaving[at] = leaving.get(at, 0) + weight
        left = sum(leaving.values())
        for at in sorted(leaving)[:-1]:
            risks[at] = risks.get(at, 1) * (1 - leaving[at] / left)
            left -= leaving[at]
        return Guess(best[len(reply) :], {at - len(reply): chance for at, chance in risks.items() if at >= len(reply)})


def _frame(path: str) -> list[str]:
    """The text before, between and after the two blocks of a patch."""
    return render(Action("patch", {"Path": path, "Find": _SLOT, "Replace": _SLOT})).rsplit(_SLOT, 2)


def _shown_lines(result: str) -> Iterator[tuple[str, str]]:
    """The path and text of each line in a result's excerpts and search hits."""
    path = ""
    for line in result.split("\n"):
        if place := _PLACE.fullmatch(line):
            path, line = place[1], place[2] or ""
        if path and line.strip():
            yield path, line
