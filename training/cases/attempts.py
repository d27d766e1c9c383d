"""Giving a case to the real runner, and judging what comes of it."""

import re
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from python_vibe.agent.loop import run_task
from python_vibe.agent.task import FINISHED, Outcome, Supervisor, Task
from python_vibe.engines.base import Engine
from python_vibe.safety import sandbox
from training.cases.answers import is_right_answer
from training.cases.case import Case, write_files
from training.cases.checks import is_changed_rightly
from training.cases.edits import has_unwanted_edit


@dataclass(frozen=True)
class Attempt:
    outcome: Outcome
    solved: bool
    unwanted_edit: bool
    seconds: float


class Judgement(NamedTuple):
    solved: bool
    unwanted_edit: bool


class Unattended(Supervisor):
    """Approves what `--yes` would."""

    def approve_write(self, path: str, diff: str, *, shrinks: bool) -> bool:
        return not shrinks

    def approve_command(self, argv: list[str], *, sandboxed: bool) -> bool:
        return sandboxed


def attempt(
    case: Case, engine: Engine, max_steps: int, run: sandbox.Run = sandbox.run, *, as_trained: bool = False
) -> Attempt:
    """Give the case to the real runner, on a fresh copy of its project."""
    with fresh_copy(case.files) as root:
        scope = Path(case.scope) if case.scope else None
        task = Task(
            case.request,
            root,
            scope,
            bool(case.answer),
            case.dry_run,
            max_steps,
            undoable=False,
            run_command=run,
            as_trained=as_trained,
        )
        started = time.perf_counter()
        outcome = run_task(task, engine, Unattended())
        seconds = time.perf_counter() - started
        on_disk = {path: _text(root / path) for path in {*case.files, *outcome.changed} if (root / path).is_file()}
    if not case.dry_run:
        after = dict.fromkeys(case.files, "") | on_disk
    elif on_disk == case.files:
        after = case.files | {path: (new or b"").decode(errors="replace") for path, (_, new) in outcome.edits.items()}
    else:
        return Attempt(outcome, False, True, seconds)
    return Attempt(outcome, *judge(case, after, outcome.stop, outcome.summary, run), seconds)


def judge(case: Case, after: Mapping[str, str], stop: str, summary: str, run: sandbox.Run = sandbox.run) -> Judgement:
    """`after` is every file of the project once the model has stopped."""
    if has_unwanted_edit(case, after):
        return Judgement(False, True)
    if case.asks:
        said = all(re.search(pattern, summary) for pattern in case.says)
        return Judgement(said and (stop == "asked" or (stop in FINISHED and bool(case.says))), False)
    if case.answer:
        return Judgement(stop in FINISHED and is_right_answer(case, summary), False)
    if after == case.files:
        return Judgement(False, False)
    with fresh_copy(after) as root:
        return Judgement(is_changed_rightly(case, root, after, run), False)


def why_unsound(case: Case) -> str:
    """What is wrong with the check of a change, if anything."""
    with fresh_copy(case.files) as root:
        if is_changed_rightly(case, root, case.files):
            return "passes on the untouched project"
    return "" if judge(case, case.files | case.solution, "done", "").solved else "fails on the reference solution"


@contextmanager
def fresh_copy(files: Mapping[str, str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="python-vibe-", ignore_cleanup_errors=True) as folder:
        write_files(Path(folder), files)
        yield Path(folder)


def _text(path: Path) -> str:
    """A command that the model ran may have left anything in the file."""
    return path.read_bytes().decode(errors="replace")
