"""The TOML format of a suite: tasks on small projects."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, TypeVar

import msgspec

from python_vibe.errors import UserError
from python_vibe.files import read_toml
from python_vibe.formats.protocol import ACTIONS
from python_vibe.project.workspace import Refused, Workspace
from training.cases import Case, is_right_answer
from training.evaluate.suite import Suite

MAX_SUITE_BYTES = 50_000_000
# A project is held in memory, and written out again for each task.
MAX_PROJECT_CHARACTERS = 50_000_000
Positive = Annotated[int, msgspec.Meta(gt=0)]
Text = Annotated[str, msgspec.Meta(pattern=r"\S")]
Shape = TypeVar("Shape")


class Edit(msgspec.Struct, forbid_unknown_fields=True):
    """With no `find`, the text is added to the end of the file, which need not exist."""

    path: Text
    replace: str
    find: str = ""


class TaskEntry(msgspec.Struct, forbid_unknown_fields=True):
    id: Text
    kind: Text
    project: Text
    request: Text
    plant: list[Edit] = []
    scope: str = ""
    dry_run: bool = False
    answer: list[str] = []
    wrong: list[str] = []
    # An answer that passes. It is there to test the patterns, and no model sees it.
    example: str = ""
    solution: list[Edit] = []
    check: str = ""
    asks: bool = False
    says: list[str] = []


class SuiteFile(msgspec.Struct, forbid_unknown_fields=True):
    task: Annotated[list[TaskEntry], msgspec.Meta(min_length=1)]
    version: Literal[1] = 1
    max_steps: Positive = 20
    max_reply_tokens: Positive = 1024
    # By kind, the actions that make a right first step.
    first: dict[str, list[str]] = {}


def read_tasks(path: Path, shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(read_toml(path, MAX_SUITE_BYTES), shape)
    except msgspec.ValidationError as error:
        raise UserError(f"{path} is not a suite: {error}") from None


def refuse_repeats(path: Path, ids: Iterable[str]) -> None:
    if repeated := [id for id, count in Counter(ids).items() if count > 1]:
        raise UserError(f"{path} has two tasks called {repeated[0]}. Give each its own id.")


def read_suite(path: Path) -> Suite:
    file = read_tasks(path, SuiteFile)
    refuse_repeats(path, (task.id for task in file.task))
    projects = {name: _read_project(path.parent / name) for name in {task.project for task in file.task}}
    cases = [_case(task, projects[task.project], file.first.get(task.kind, [])) for task in file.task]
    return Suite(path.stem, cases, file.max_steps, file.max_reply_tokens)


def _read_project(folder: Path) -> dict[str, str]:
    """Its text files, less those that the runner would not show a model."""
    if not folder.is_dir():
        raise UserError(f"no project folder {folder}. A task's project is relative to its suite file.")
    workspace, files, size = Workspace(folder, dry_run=True), {}, 0
    for path in workspace.files():
        try:
            if "__pycache__" not in path:
                files[path] = workspace.read(path)
        except Refused as error:
            if path.endswith(".py"):
                raise UserError(f"in {folder}: {error}") from None
        size += len(files.get(path, ""))
        if size > MAX_PROJECT_CHARACTERS:
            raise UserError(f"{folder} holds over {MAX_PROJECT_CHARACTERS // 10**6} MB of text. Use a smaller project.")
    return files


def _case(task: TaskEntry, project: dict[str, str], first: list[str]) -> Case:
    files = project | _edited(task.id, project, task.plant)
    case = Case(
        *(task.id, task.kind, task.request, files, tuple(task.answer), _edited(task.id, files, task.solution)),
        check=task.check,
        asks=task.asks,
        says=tuple(task.says),
        first=tuple(first),
        wrong=tuple(task.wrong),
        scope="/".join(PurePosixPath(task.scope).parts),
        dry_run=task.dry_run,
    )
    if fault := _fault(case, task.example):
        raise UserError(f"task {task.id} {fault}.")
    return case


def _fault(case: Case, example: str) -> str:
    if [bool(case.answer), bool(case.solution), case.asks].count(True) != 1:
        return "needs one of `answer` (a question), `solution` (a change) and `asks` (a request to ask back about)"
    if unknown := set(case.first) - ACTIONS.keys():
        return f"has {min(unknown)} in `first`, which is not one of: {', '.join(ACTIONS)}"
    if case.scope and not any(path.startswith(f"{case.scope}/") for path in case.files):
        return f"has the scope {case.scope}, which is not a folder of its project"
    try:
        compile(case.check, "check", "exec")
        for pattern in (*case.answer, *case.wrong, *case.says):
            re.compile(pattern)
    except (RecursionError, MemoryError):
        return "has a check or an answer that is nested too deeply"
    except (re.error, OverflowError) as error:
        return f"has an answer that is not a regular expression: {error}"
    except (SyntaxError, ValueError) as error:
        return f"has a check that is not Python: {error}"
    return "has an example that would not pass" if example and not is_right_answer(case, example) else ""


def _edited(task_id: str, files: dict[str, str], edits: list[Edit]) -> dict[str, str]:
    changed: dict[str, str] = {}
    for edit in edits:
        path = PurePosixPath(edit.path.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts or ":" in edit.path or not path.parts:
            raise UserError(f"task {task_id}: {edit.path} must be a path inside the project.")
        text = changed.get(str(path), files.get(str(path), ""))
        if edit.find and text.count(edit.find) != 1:
            raise UserError(f"task {task_id}: {edit.find!r} must occur exactly once in {edit.path}.")
        changed[str(path)] = text.replace(edit.find, edit.replace) if edit.find else text + edit.replace
    return changed
