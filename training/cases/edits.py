"""Comparing a model's edits with a reference solution's, whatever the layout and comments."""

import ast
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import PurePosixPath

from python_vibe.project.rules import is_test_file
from training.cases.case import Case


def has_unwanted_edit(case: Case, after: Mapping[str, str]) -> bool:
    """Whether something that the reference solution leaves alone was changed.

    Where the reference adds tests, they may go into any test file. Where it makes another file, the name is free.
    """
    adds_tests = any(is_test_file(path) and _adds(case, path) for path in case.solution)
    free_names = Counter(_suffix(path) for path in case.solution if path not in after and not is_test_file(path))
    for path, text in after.items():
        before = case.files.get(path)
        if text == before:
            continue
        if path in case.solution or (adds_tests and is_test_file(path)):
            kept = _parts(path, before or "") & _parts(path, case.solution.get(path, before or ""))
            if kept - _parts(path, text):
                return True
        elif before is None and free_names[_suffix(path)] and not is_test_file(path):
            free_names[_suffix(path)] -= 1
        else:
            return True
    return False


def equals_reference(case: Case, after: Mapping[str, str]) -> bool:
    return all(_ordered(path, after.get(path, "")) == _ordered(path, text) for path, text in case.solution.items())


def _adds(case: Case, path: str) -> bool:
    return _parts(path, case.solution[path]).total() > _parts(path, case.files.get(path, "")).total()


def _suffix(path: str) -> str:
    return PurePosixPath(path).suffix


def _parts(path: str, text: str) -> Counter[str]:
    return Counter(_ordered(path, text))


def _ordered(path: str, text: str) -> list[str]:
    """A Python file's statements, class members and imported names; another file's lines."""
    if path.endswith(".py"):
        with suppress(SyntaxError, ValueError, RecursionError):
            # A test may gain an assertion, so there each line of a function counts by itself.
            opened = (ast.ClassDef, ast.FunctionDef) if is_test_file(path) else (ast.ClassDef,)
            return list(_statements(ast.parse(text).body, opened))
    return text.splitlines()


def _statements(body: list[ast.stmt], opened: tuple[type[ast.ClassDef | ast.FunctionDef], ...]) -> Iterator[str]:
    for statement in body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            names, statement.names = statement.names, []
            yield from (ast.dump(statement) + ast.dump(name) for name in names)
            continue
        if isinstance(statement, opened):
            members, statement.body = statement.body, []
            yield from (f"{statement.name}.{member}" for member in _statements(members, opened))
        yield ast.dump(statement)
