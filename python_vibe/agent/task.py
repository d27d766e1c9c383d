"""What goes into a run and what comes out of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from python_vibe.formats.protocol import Action
from python_vibe.formats.trace import Message, Trace
from python_vibe.safety import sandbox

Stop = Literal["done", "unsure", "no change", "asked", "step limit", "repeating", "refused", "interrupted"]
# The model gave its answer, or said that its change was made.
FINISHED = ("done", "unsure")
Tests = Literal["passed", "failed", "no worse", "not run"]


@dataclass(frozen=True)
class Task:
    request: str
    root: Path
    scope: Path | None = None
    question: bool = False
    dry_run: bool = False
    max_steps: int = 20
    attempts: int = 1
    # False for a throwaway project: no backups are kept.
    undoable: bool = True
    # Shown after the request and not searched for names: a plan that this task is a step of, or earlier chat.
    context: str = ""
    # Runs commands in place of the run's own scratch copy.
    run_command: sandbox.Run | None = None
    # Earlier turns of the conversation, as traces hold them. They are shown before the request, and not logged again.
    earlier: Sequence[Message] = ()
    # A shell line that runs the project's tests. If it is empty, pytest or unittest is used.
    test_command: str = ""
    # Show any model just what a tuned one would be shown, so that the trace can be trained on.
    as_trained: bool = False


class Supervisor:
    """Watches a run and decides on each write and command. This one sees nothing and approves nothing."""

    def on_text(self, text: str) -> None:
        """A piece of the model's reply."""

    def on_result(self, action: Action | None, result: str) -> None:
        """What the model is told next. `action` is None when its reply did not parse."""

    def on_note(self, note: str) -> None:
        """Something for the user that the model is not told, such as the start of another attempt."""

    def on_diff(self, diff: str) -> None:
        """The change of an earlier attempt that is kept after all."""

    def on_abort(self, outcome: "Outcome") -> None:
        """How far the run had come when an error or Ctrl-C ended it. The exception is raised next."""

    def answer(self, question: str) -> str | None:
        """The user's answer to the model's question. None ends the run."""
        return None

    def go_on(self, steps: int) -> bool:
        """Asked at the step limit, after `steps` steps. True gives the attempt the limit's number again."""
        return False

    def overrule_guard(self, path: str, reason: str, diff: str) -> bool:
        """Whether a person lets through a write that the guard blocked. True also approves the write."""
        return False

    def approve_write(self, path: str, diff: str, *, shrinks: bool) -> bool:
        """A command's changes are approved together, and then `path` names several files."""
        return False

    def approve_command(self, argv: list[str], *, sandboxed: bool) -> bool:
        return False


@dataclass
class Outcome:
    stop: Stop
    summary: str
    trace: Trace
    steps: int = 0
    tokens: int = 0
    changed: list[str] = field(default_factory=list)
    diff: str = ""
    # Each changed file's bytes before the run and after it. None stands for no file.
    edits: dict[str, tuple[bytes | None, bytes | None]] = field(default_factory=dict)
    tests: Tests = "not run"
    # Judged from the files and the tests, not from the model's claim.
    success: bool = False
    # Why it is not a success.
    reason: str = ""
    attempts: int = 1

    @property
    def words(self) -> str:
        """The summary, unless it claims a change that the files and the tests do not bear out."""
        guess = self.stop == "unsure" and not self.changed
        return self.summary if self.success or self.stop in ("asked", "no change") or guess else ""
