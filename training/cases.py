"""A case is a request, a project and a way to tell whether it was met. Synthesis and evaluation judge alike."""

import ast
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from python_vibe.agent.loop import run_task
from python_vibe.agent.task import Outcome, Supervisor, Task
from python_vibe.engines.base import Engine
from python_vibe.safety import sandbox

CHECK_SECONDS = 20


@dataclass(frozen=True)
class Case:
    id: str
    kind: str
    request: str
    files: dict[str, str]
    # For a question: patterns that the answer must all match.
    answer: tuple[str, ...] = ()
    # For a change: the files that a reference solution writes, and a program that passes only on a right result.
    solution: dict[str, str] = field(default_factory=dict)
    check: str = ""
    # A change that cannot be made as it stands: the right outcome is a question back, and no edit.
    asks: bool = False
    # The actions that make a right first step.
    first: tuple[str, ...] = ()


@dataclass(frozen=True)
class Attempt:
    outcome: Outcome
    solved: bool
    unwanted_edit: bool
    seconds: float


class Unattended(Supervisor):
    """Approves what `--yes` would."""

    def approve_write(self, path: str, diff: str, *, shrinks: bool) -> bool:
        return not shrinks

    def approve_command(self, argv: list[str], *, sandboxed: bool) -> bool:
        return sandboxed


def attempt(case: Case, engine: Engine, max_steps: int) -> Attempt:
    """Give the case to the real runner, on a fresh copy of its project."""
    with tempfile.TemporaryDirectory(prefix="python-vibe-") as folder:
        root = Path(folder)
        write_files(root, case.files)
        task = Task(case.request, root, question=bool(case.answer), max_steps=max_steps, undoable=False)
        started = time.perf_counter()
        outcome = run_task(task, engine, Unattended())
        seconds = time.perf_counter() - started
        after = {path: _text(root / path) for path in {*case.files, *outcome.changed}}
        unwanted = has_unwanted_edit(case, after)
        if case.asks:
            right = outcome.stop == "asked"
        elif case.answer:
            right = outcome.stop == "done" and all(re.search(pattern, outcome.summary) for pattern in case.answer)
        else:
            right = is_changed_rightly(case, root, after)
        return Attempt(outcome, right and not unwanted, unwanted, seconds)


def write_files(root: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())


def is_changed_rightly(case: Case, root: Path, after: Mapping[str, str]) -> bool:
    """Run the check. A model's code never runs outside a sandbox, so without one it must equal the reference."""
    if case.check and sandbox.available():
        program = f"import sys; sys.path[:0] = ['.', 'src']\n{case.check}"
        return sandbox.run(["python", "-B", "-c", program], root, timeout=CHECK_SECONDS).status == 0
    return all(_parts(path, after.get(path, "")) == _parts(path, text) for path, text in case.solution.items())


def has_unwanted_edit(case: Case, after: Mapping[str, str]) -> bool:
    """Whether something that the reference solution leaves alone was changed."""
    for path, text in after.items():
        before = case.files.get(path)
        if text == before:
            continue
        if path not in case.solution:
            return True
        kept = Counter(_parts(path, before or "")) & Counter(_parts(path, case.solution[path]))
        if kept - Counter(_parts(path, text)):
            return True
    return False


def _text(path: Path) -> str:
    """A command that the model ran may have deleted the file, or left anything in it."""
    return path.read_text("utf-8", "replace") if path.is_file() else ""


def _parts(path: str, text: str) -> list[str]:
    """A Python file's statements and class members, free of layout and comments; another file's lines."""
    if path.endswith(".py"):
        with suppress(SyntaxError, ValueError):
            return list(_statements(ast.parse(text).body))
    return text.splitlines()


def _statements(body: list[ast.stmt]) -> Iterator[str]:
    for statement in body:
        if isinstance(statement, ast.ClassDef):
            members, statement.body = statement.body, []
            yield from (f"{statement.name}.{member}" for member in _statements(members))
        yield ast.dump(statement)
