"""The code that someone who knows the project would paste into a chat along with a request."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from pathlib import PurePosixPath

from python_vibe.formats.protocol import fenced
from training.cases import Case

# Characters. A file that is no longer than WHOLE is shown whole, and files are added until there are ENOUGH.
WHOLE = 1200
ENOUGH = 800
LINES_AROUND = 12
# The score of a line that defines a word of the request, beside a point for each letter of the words that it shares.
_DEFINES = 100
_DEFINITION = re.compile(r"\s*(?:async )?(?:def|class) (\w+)|(\w+) ?[:=]")


def excerpts(case: Case) -> list[str]:
    """Every place that the reference changes, every file that the request names, then what shares most words."""
    asked = set(re.findall(r"\w+(?:\.\w+)?", case.request)) | set(re.findall(r"\w+", case.request))
    files = {
        path: text.splitlines()
        for path, text in case.files.items()
        if text.strip() and PurePosixPath(path).is_relative_to(case.scope)
    }
    scores = {path: [_score(line, asked) for line in lines] for path, lines in files.items()}
    named = {path for path in files if path.rpartition("/")[2] in asked}
    needed = named | case.solution.keys()
    shown: dict[str, str] = {}
    for path in sorted(files, key=lambda path: (path not in needed, -max(scores[path]))):
        if path in needed or sum(map(len, shown.values())) < ENOUGH:
            lines = files[path]
            focus = _changed(lines, case.solution[path]) if path in case.solution else []
            whole = len(case.files[path]) <= WHOLE or (path in named and case.answer and max(scores[path]) < _DEFINES)
            numbers = range(len(lines)) if whole else _around(focus or [scores[path].index(max(scores[path]))], lines)
            shown[path] = _render(path, lines, numbers, numbered=bool(case.answer))
    return [shown[path] for path in sorted(shown)]


def _score(line: str, asked: set[str]) -> int:
    defined = _DEFINITION.match(line)
    words = asked.intersection(re.findall(r"\w{4,}", line))
    return sum(map(len, words)) + _DEFINES * bool(defined and (defined[1] or defined[2]) in asked)


def _changed(lines: list[str], solution: str) -> list[int]:
    steps = SequenceMatcher(None, lines, solution.splitlines()).get_opcodes()
    return [start for tag, start, *_ in steps if tag != "equal"]


def _around(focus: list[int], lines: list[str]) -> list[int]:
    """On to the end of a function, so that a reply can give all of it."""
    numbers: set[int] = set()
    for line in focus:
        first, last = max(line - LINES_AROUND, 0), min(line + LINES_AROUND, len(lines))
        while last < min(line + 4 * LINES_AROUND, len(lines)) and lines[last].startswith(" "):
            last += 1
        numbers.update(range(first, last))
    return sorted(numbers)


def _render(path: str, lines: list[str], numbers: Sequence[int], *, numbered: bool) -> str:
    text = []
    for previous, number in pairwise([-1, *numbers]):
        text += ["..."] * (number > previous + 1)
        text.append(f"{number + 1}| {lines[number]}" if numbered else lines[number])
    return f"{path}\n" + fenced("\n".join(text))
