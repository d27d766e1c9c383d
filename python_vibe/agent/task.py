"""What goes into a run and what comes out of it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from python_vibe.formats.protocol import Action
from python_vibe.formats.trace import Trace

Stop = Literal["done", "asked", "step limit", "repeating", "refused"]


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


class Supervisor:
    """Watches a run and decides on each write and command. This one sees nothing and approves nothing."""

    def on_text(self, text: str) -> None:
        """A piece of the model's reply."""

    def on_result(self, action: Action | None, result: str) -> None:
        """What the model is told next. `action` is None when its reply did not parse."""

    def approve_write(self, path: str, diff: str, *, shrinks: bool) -> bool:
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
    tests: Literal["passed", "failed", "no worse", "not run"] = "not run"
    # Judged from the files and the tests, not from the model's claim.
    success: bool = False
