"""Noticing when a model goes round in circles."""

from collections import Counter

from python_vibe.actions import WRITES
from python_vibe.agent.task import Stop
from python_vibe.formats.protocol import Action, render
from python_vibe.project.rules import Redundant
from python_vibe.project.workspace import Workspace


class Repetition:
    """A step repeats if the same action had the same result on the same files. Once earns a warning, twice a stop."""

    def __init__(self, workspace: Workspace) -> None:
        self.repeats = 0
        self._workspace = workspace
        self._steps: Counter[int] = Counter()
        self._last_write: tuple[Action, int] | None = None
        self._written: list[Action] = []
        self._previous: int | None = None
        self._blocked = False

    def refuse_rewrite(self, action: Action) -> None:
        """An Append, or a Replace that holds its Find, would apply again and again."""
        if self._last_write == (action, self._files()):
            raise Redundant("That change is already made. Go on, or end with done")

    def is_futile(self, action: Action) -> bool:
        """A patch that replaces lines with themselves, or one that was tried and has been undone."""
        find, replace = (action.fields.get(label, "").strip("\n").rstrip() for label in ("Find", "Replace"))
        return action.name == "patch" and bool(find) and (find == replace or action in self._written)

    def note(self, action: Action | None, result: str, *, failed: bool, blocked: bool) -> Stop | None:
        if blocked and self._blocked:
            return "refused"
        self._blocked |= blocked
        if action and action.name in WRITES and not failed:
            self._last_write, self._blocked = (action, self._files()), False
            self._written.append(action)
        # Rewording a refused `done`, or a reply with no action, is no progress.
        step = hash((render(action) if action and action.name != "done" else "", result, self._files()))
        if action is None and step != self._previous:
            # A slip of format now and then is not a circle.
            del self._steps[step]
        self.repeats, self._previous = self._steps[step], step
        self._steps[step] += 1
        return "repeating" if self.repeats >= 2 else None

    def _files(self) -> int:
        return hash(tuple(self._workspace.edits.items()))
