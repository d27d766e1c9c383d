"""A script plays the model. It is told the request's facts, and learns the rest only from what the runner shows it."""

import re
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass

from python_vibe.engines.base import Reply, Request
from python_vibe.formats.prompt import neutralise, restore
from python_vibe.formats.protocol import Action, render
from python_vibe.formats.results import Hit
from training.cases import Case

Steps = Generator[Action, str, None]


@dataclass(frozen=True)
class Lesson:
    case: Case
    # Takes the first message, yields actions and is sent each result.
    script: Callable[[str], Steps]


class Stuck(Exception):
    """The script cannot go on from what it was shown."""


class ScriptEngine:
    name = "script"
    context_size = 8192

    def __init__(self, script: Callable[[str], Steps]) -> None:
        self._script = script
        self._steps: Steps | None = None

    def count_tokens(self, text: str) -> int:
        return len(text) // 3 + 1

    def generate(self, request: Request, on_text: Callable[[str], None] | None = None) -> Reply:
        shown = restore(request.turns[-1]["content"])
        try:
            if self._steps is None:
                self._steps = self._script(shown)
                action = next(self._steps)
            else:
                action = self._steps.send(shown)
        except StopIteration:
            raise Stuck from None
        return Reply(neutralise(render(action)))

    def close(self) -> None:
        pass


def find_line(pattern: str, shown: str, search: Action) -> Generator[Action, str, Hit]:
    """The first line of code that matches, searching for it unless it is already in view."""
    for last_resort in (False, True):
        if hit := next((hit for hit in _code_lines(shown) if re.search(pattern, hit.text)), None):
            return hit
        if not last_resort:
            shown = yield search
    raise Stuck


def patch_and_finish(hit: Hit, replacement: str, summary: str) -> Steps:
    yield Action("patch", {"Path": hit.path, "Find": hit.text, "Replace": replacement})
    yield Action("done", {"Summary": summary})


def _code_lines(shown: str) -> Iterator[Hit]:
    """Read back the excerpts and search hits of `formats.results`."""
    path, number, last = "", 1, 0
    for line in shown.split("\n"):
        if number <= last:
            yield Hit(path, number, line)
            number += 1
        elif header := re.fullmatch(r"(\S+\.py):(\d+)-(\d+)(?: of \d+)?", line):
            path, number, last = header[1], int(header[2]), int(header[3])
        elif hit := re.fullmatch(r"(\S+\.py):(\d+): (.*)", line):
            yield Hit(hit[1], int(hit[2]), hit[3])
