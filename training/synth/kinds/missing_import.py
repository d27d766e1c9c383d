"""Add a missing import, of a standard module or of one of the project's own functions."""

import ast
import re
import sys
from dataclasses import replace

from python_vibe.project.import_lines import dotted
from training.cases import Case
from training.synth import targets
from training.synth.callers import calling
from training.synth.draw import Draw, NoTask
from training.synth.exercises.checks import import_line
from training.synth.projects import Project
from training.synth.script import Lesson, Steps, Stuck
from training.synth.steps import add_import, definition, done, flagged

WORDINGS = (
    "NameError: name '{name}' is not defined",
    "{path} uses {name} (but never imports it|without importing it).",
    "Add the missing import (of|for) {name}.",
    "(Fix|Add) the missing import in {path}.",
    "{function} (fails|crashes) because {name} is not (imported|defined).",
    "I forgot to import {name}.",
    "{function} raises a NameError.",
    'Traceback (most recent call last):\n  File "{path}", line {line}, in {function}\n'
    "NameError: name '{name}' is not defined",
    "An import got lost in the merge and now {function} is broken.",
    "(ruff|flake8|pylint): undefined name '{name}' in {path}",
    "Import {name} where {function} needs it.",
    "{path} is missing an import.",
    "Python says it doesn't know {name} when I run {function}. Fix that.",
    "Fix the error about {name}(| in {path}).",
    "{name} is (undefined|unknown) in {path}(|, probably an import).",
    "Calling {function} ends in NameError: name '{name}' is not defined",
    "Someone deleted the import of {name}. Put it back.",
    "{path} (crashes|fails) on {name}.",
    "The header of {path} lacks the line for {name}.",
    "(Sort out|Repair|Complete) the imports of {path}.",
    "I moved {function} and left its import behind.",
    "Make {name} available to {function}.",
    "The linter flags {name} as undefined.",
    "{function} dies: no such name as {name}.",
    "There's an import missing for {function}.",
    "Bring {name} into {path}.",
)
# Each name that the file imports at its top level is spelt out as a statement of its own.
_CHECK = """
import ast
tops = [node for node in ast.parse(open({path!r}, "rb").read()).body if isinstance(node, ast.Import | ast.ImportFrom)]
lines = {{ast.unparse(type(node)(**vars(node) | {{"names": [name]}})) for node in tops for name in node.names}}
assert lines.intersection({accepted!r})
"""


def lesson(draw: Draw) -> Lesson:
    project, name, module = _of_own_function(draw) if draw.chance(0.3) else _of_standard_module(draw)
    line = import_line(module, name) if module else f"import {name}"
    function = draw.one_of([node for node in targets.functions(project) if name in _reads(node)])
    broken = project.with_text(re.sub(rf"(?m)^{line}\n", "", project.text).lstrip("\n"))
    (use,) = [_reads(node)[name] for node in targets.functions(broken) if node.name == function.name]

    def script(shown: str) -> Steps:
        if not (hit := flagged(shown)):
            raise Stuck
        yield from add_import(hit.path, line, shown)
        yield done(f"Added `{line}` to {hit.path}.")

    request = draw.word(WORDINGS, name=name, function=function.name, path=project.path, line=str(use))
    relative = [import_line(f".{module.rpartition('.')[2]}", name)] if "." in module else []
    check = _CHECK.format(path=project.path, accepted=[line, *relative])
    case = Case(f"{function.name} {name}", "import", request, broken.files, (), {project.path: project.text}, check)
    return Lesson(case, script, project.origin)


def _of_standard_module(draw: Draw) -> tuple[Project, str, str]:
    project = draw.project()
    imported = re.findall(r"(?m)^(?:from (\w+) )?import ([A-Za-z]\w+)$", project.text)
    module, name = draw.one_of([pair for pair in imported if (pair[0] or pair[1]) in sys.stdlib_module_names])
    return project, name, module


def _of_own_function(draw: Draw) -> tuple[Project, str, str]:
    exercise = draw.exercise()
    project = draw.project_of(exercise)
    if len(re.findall(definition(exercise.name), project.everything)) > 1:
        raise NoTask
    path = project.sibling(draw.rng)
    files = project.files | {path: calling(draw, project.path, exercise.name, exercise.parameters)}
    return replace(project, files=files, path=path), exercise.name, dotted(project.path)


def _reads(function: ast.FunctionDef) -> dict[str, int]:
    return {node.id: node.lineno for node in ast.walk(function) if isinstance(node, ast.Name)}
