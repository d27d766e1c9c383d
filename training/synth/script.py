"""A script plays the model. It is told the request's facts, and learns the rest only from what the runner shows it."""

import re
from collections.abc import Callable, Generator
from dataclasses import dataclass
from random import Random

from python_vibe.engines.base import Reply, Request
from python_vibe.formats import results
from python_vibe.formats.prompt import neutralise, restore
from python_vibe.formats.protocol import Action, render
from training.cases import Case

# The share of searches and patches that come after a slip.
SLIPS = 0.03


@dataclass(frozen=True)
class Wrong(Action):
    """A step that is there to be recovered from. It carries no loss."""


Steps = Generator[Action, str, None]
# Takes the first message, yields actions and is sent each result.
Script = Callable[[str], Steps]


@dataclass(frozen=True)
class Lesson:
    case: Case
    script: Script
    # The real module that the task's code is from, if any.
    origin: str


class Stuck(Exception):
    """The script cannot go on from what it was shown."""


def with_slips(script: Script, rng: Random) -> Script:
    """Now and then a search or a patch is first miscopied, as a small model would, and misses."""

    def slipping(shown: str) -> Steps:
        steps = script(shown)
        action = next(steps, None)
        while action:
            if rng.random() < SLIPS and (slip := _miscopied(action, rng)):
                result = yield slip
                if result != results.listing([]) and not result.startswith(results.error("Find is not")):
                    raise Stuck
            result = yield action
            try:
                action = steps.send(result)
            except StopIteration:
                return

    return slipping


def _miscopied(action: Action, rng: Random) -> Wrong | None:
    for label in action.fields.keys() & {"Query", "Name", "Find"}:
        if words := list(re.finditer(r"(?<!\\)[A-Za-z]{4,}", text := action.fields[label])):
            at = rng.choice(words).start() + 2
            return Wrong(action.name, action.fields | {label: text[:at] + text[at + 1 :]})
    return None


class ScriptEngine:
    name = "script"
    context_size = 8192
    tuned = resample = notes = False

    def __init__(self, script: Script) -> None:
        self.actions: list[Action] = []
        self._script = script
        self._steps: Steps | None = None

    def count_tokens(self, text: str) -> int:
        return len(text) // 3 + 1

    def generate(self, request: Request, on_text: Callable[[str], None] | None = None) -> Reply:
        shown = restore(request.turns[-1]["content"])
        try:
            if self._steps is None:
                self._steps = self._script(shown)
                self.actions.append(next(self._steps))
            else:
                self.actions.append(self._steps.send(shown))
        except StopIteration:
            raise Stuck from None
        return Reply(neutralise(render(self.actions[-1])))

    def close(self) -> None:
        pass
