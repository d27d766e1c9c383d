"""Suites: TOML files of tasks on small projects."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from python_vibe.errors import UserError
from python_vibe.files import read_text
from python_vibe.project.workspace import Workspace
from training.bundled import bundled
from training.cases import Case

Positive = Annotated[int, msgspec.Meta(gt=0)]


class Edit(msgspec.Struct, forbid_unknown_fields=True):
    path: str
    find: str
    replace: str


class TaskEntry(msgspec.Struct, forbid_unknown_fields=True):
    id: str
    kind: str
    project: str
    request: str
    plant: list[Edit] = []
    answer: list[str] = []
    solution: list[Edit] = []
    check: str = ""


class SuiteFile(msgspec.Struct, forbid_unknown_fields=True):
    task: Annotated[list[TaskEntry], msgspec.Meta(min_length=1)]
    version: Literal[1] = 1
    max_steps: Positive = 20
    max_reply_tokens: Positive = 1024


@dataclass(frozen=True)
class Suite:
    name: str
    cases: list[Case]
    max_steps: int
    max_reply_tokens: int


def bundled_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled("eval").glob("*.toml"))}


def load_suite(name_or_path: str) -> Suite:
    path = bundled_suites().get(name_or_path.lower(), Path(name_or_path))
    if not path.is_file():
        raise UserError(f"no suite {name_or_path}. Name a TOML file or one of: {', '.join(bundled_suites())}.")
    try:
        file = msgspec.convert(tomllib.loads(read_text(path)), SuiteFile)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise UserError(f"{path} is not a suite: {error}") from None
    if repeated := [id for id, count in Counter(task.id for task in file.task).items() if count > 1]:
        raise UserError(f"{path} has two tasks called {repeated[0]}. Give each its own id.")
    projects = {name: _read_project(path.parent / name) for name in {task.project for task in file.task}}
    cases = [_case(task, projects[task.project]) for task in file.task]
    return Suite(path.stem, cases, file.max_steps, file.max_reply_tokens)


def held_out_texts() -> Iterator[str]:
    """Every request and source file of the bundled suites, none of which may be trained on."""
    cases = [case for name in bundled_suites() for case in load_suite(name).cases]
    yield from dict.fromkeys(text for case in cases for text in (case.request, *case.files.values()) if text)


def _read_project(folder: Path) -> dict[str, str]:
    if not folder.is_dir():
        raise UserError(f"no project folder {folder}. A task's project is relative to its suite file.")
    workspace = Workspace(folder, dry_run=True)
    return {path: workspace.read(path) for path in workspace.files()}


def _case(task: TaskEntry, project: dict[str, str]) -> Case:
    if bool(task.answer) == bool(task.solution):
        raise UserError(f"task {task.id} needs either `answer` (a question) or `solution` (a change).")
    try:
        for pattern in task.answer:
            re.compile(pattern)
    except re.error as error:
        raise UserError(f"task {task.id} has an answer that is not a regular expression: {error}") from None
    files = project | _edited(task.id, project, task.plant)
    solution = _edited(task.id, files, task.solution)
    return Case(task.id, task.kind, task.request, files, tuple(task.answer), solution, task.check)


def _edited(task_id: str, files: dict[str, str], edits: list[Edit]) -> dict[str, str]:
    changed: dict[str, str] = {}
    for edit in edits:
        text = changed.get(edit.path, files.get(edit.path))
        if text is None or text.count(edit.find) != 1:
            raise UserError(f"task {task_id}: {edit.find!r} must occur exactly once in {edit.path}.")
        changed[edit.path] = text.replace(edit.find, edit.replace)
    return changed
