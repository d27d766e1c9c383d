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
# Closes each turn of a history.
END = "\0"
_SLOT = "\0"
_REPLACING = re.compile(r"\nFind:\n(`{3,})(\n.*\n\1)\nReplace:\n\1(\n.*)", re.DOTALL)
# The chance that a copy goes on past the end of a line, until it has proved a long one.
LINE_CHANCE = 0.8
# The same for a word in a replacement, which must differ somewhere.
KEPT_CHANCE = 0.88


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
            following = text[at + size :][:LONGEST].partition(END)[0]
            risks = {
                offset: 1 - 1 / (1 + (evidence + offset) / 7) ** 1.5
                for offset in (0, *(word.start() for word in re.finditer(r"\w+|\n", following)))
            }
            if size < SUFFIXES[0]:
                risks |= {line.end(): LINE_CHANCE * risks.get(line.end(), 1) for line in re.finditer("\n", following)}
            return Guess(following, risks)
    return Guess("", {})


def replacement(reply: str) -> Guess | None:
    """Within a patch's Replace: the rest of its Find, from where the two last agree."""
    if not (blocks := _REPLACING.search(reply)):
        return None
    _, old, new = blocks.groups()
    ends = (new[-size:] for size in (*SUFFIXES, 2, 1))
    end = next((end for end in ends if end in old and (len(end) > 2 or not end[-1].isalnum())), None)
    if end is None:
        return None
    at = old.rfind(end) if len(new) > len(old) // 2 else old.find(end)
    following = old[at + len(end) :][:LONGEST]
    return Guess(following, {word.start(): KEPT_CHANCE for word in re.finditer(r"\w+", following)})


class Patches:
    """The commonest edit rewrites one line of the code that was just shown. This weighs every such patch."""

    def __init__(self, turns: list[Turn]) -> None:
        asked = [turn["content"] for turn in turns if turn["content"].startswith(("Task: ", "Question: "))]
        request = asked[-1].partition("\n\n")[0] if asked else ""
        lines = list(_open_lines(turns))[:MAX_LINES] if request.startswith("Task") else []
        hints = re.findall(r"^Undefined: (\w+)", turns[-1]["content"], re.MULTILINE)
        wanted = {*_WORD.findall(request), *hints}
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


def _open_lines(turns: list[Turn]) -> Iterator[tuple[str, str]]:
    """The lines last shown or, while patches follow a search, those of its hits that no patch has had yet."""
    at = len(turns) - 1
    while at > 1 and re.fullmatch("Wrote .*", turns[at]["content"]):
        at -= 2
    patches = "".join(turn["content"] for turn in turns[at + 1 :])
    if patches and not turns[at - 1]["content"].startswith("Action: grep"):
        return
    for path, line in _shown_lines(turns[at]["content"]):
        if _frame(path)[0] + line not in patches:
            yield path, line


def _shown_lines(result: str) -> Iterator[tuple[str, str]]:
    """The path and text of each line in a result's excerpts and search hits."""
    path = ""
    for line in result.split("\n"):
        if place := _PLACE.fullmatch(line):
            path, line = place[1], place[2] or ""
        if path and line.strip():
            yield path, line
