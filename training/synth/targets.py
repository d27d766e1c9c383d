"""The things in a project that a task can be about."""

import ast
import re
from collections.abc import Iterator

from training.synth.projects import Project
from training.synth.steps import definition

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
# Code that the runner shows is most of a trace, and so of the time that training takes.
SHORT = 300


def definitions(project: Project, longest: int = SHORT) -> list[Definition]:
    """Functions, methods and classes whose names are defined once in the project."""
    lines = project.text.split("\n")
    return [
        node
        for node in ast.walk(project.tree)
        if isinstance(node, Definition)
        and not node.name.startswith("__")
        and len(node.name) > 3
        and sum(map(len, lines[node.lineno - 1 : node.end_lineno])) <= longest
        and len(re.findall(definition(node.name), project.everything)) == 1
    ]


def functions(project: Project, longest: int = SHORT) -> list[ast.FunctionDef]:
    return [node for node in definitions(project, longest) if isinstance(node, ast.FunctionDef)]


def assignment(name: str) -> str:
    return rf"(?m)^(\s*{name}\s*(?::[^=\n]+)?=\s*)"


def constants(project: Project) -> list[tuple[str, ast.Constant]]:
    """Short literals that are assigned once, in a module or a class."""
    found = _constants(project.tree.body)
    return [(name, value) for name, value in found if len(re.findall(assignment(name), project.everything)) == 1]


def is_short_literal(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float | str) and len(repr(node.value)) < 32


def _constants(body: list[ast.stmt]) -> Iterator[tuple[str, ast.Constant]]:
    for statement in body:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant() as value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.Constant() as value)
            ) if is_short_literal(value) and not name.startswith("__") and statement.lineno == statement.end_lineno:
                yield name, value
            case ast.ClassDef():
                yield from _constants(statement.body)
