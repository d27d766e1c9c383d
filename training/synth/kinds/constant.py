"""Change a constant."""

import ast
import re
from collections.abc import Iterator
from random import Random

from python_vibe.formats.protocol import Action
from training.cases import Case
from training.synth.projects import Project
from training.synth.script import Lesson, Steps, find_line, patch_and_finish
from training.synth.wording import word

WORDINGS = (
    "Set {name} to {new}.",
    "Change {name} to {new}.",
    "Change {name} from {old} to {new}.",
    "{name} should be {new}.",
    "Make {name} {new}.",
    "Update the constant {name} to {new}.",
    "Use {new} for {name}.",
    "Use {new} instead of {old} as the value of {name}.",
    "In {path}, set {name} = {new}",
    "{name} = {new}",
    "{name} -> {new}",
    "Could you switch {name} to {new}?",
    "The value of {name} is wrong. It must be {new}.",
    "{name} is {old} at the moment, but we need {new}.",
    "I want {new} as the new {name}.",
    "Replace the value of {name} with {new}.",
    "{new} is the right value for {name}; edit the code.",
    "Edit {path} so that {name} equals {new}.",
    "Assign {new} to {name}.",
    "We agreed on {new} for {name}. Please apply that.",
    "Can {name} be {new} rather than {old}?",
    "Move {name} to {new} and leave the rest alone.",
    "{old} no longer works. Give {name} the value {new}.",
    "The default for {name} needs to change: {new}",
)
TEXTS = (
    "utf-16", "localhost", "debug", "cache", "v2", "en_GB", "out.csv", "/var/tmp", "admin", "main", "%Y-%m-%d", "off",
    "https://example.org/api", "backup.db", "INFO", "static/img", "sha512", "Untitled", "eu-west-1", "--quiet", ";",
)  # fmt: skip


def lesson(project: Project, rng: Random) -> Lesson | None:
    if not (constants := list(_constants(project.tree.body))):
        return None
    name, value = rng.choice(constants)
    assignment = rf"(?m)^(\s*{name}\s*(?::[^=\n]+)?=\s*)"
    old, new = ast.get_source_segment(project.text, value) or "", _another(value.value, rng)
    if len(re.findall(assignment, "\n".join(project.files.values()))) > 1 or ast.literal_eval(new) == value.value:
        return None

    def script(shown: str) -> Steps:
        hit = yield from find_line(assignment, shown, Action("grep", {"Query": name}))
        line = re.sub(assignment + re.escape(old), lambda match: match[1] + new, hit.text)
        yield from patch_and_finish(hit, line, f"Set {name} to {new}.")

    request = word(rng, WORDINGS, names=["name"], name=name, old=old, new=new, path=project.path)
    solution = {project.path: project.with_span(value, new)}
    return Lesson(Case(name, "constant", request, project.files, solution=solution), script)


def _constants(body: list[ast.stmt]) -> Iterator[tuple[str, ast.Constant]]:
    for statement in body:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=int() | float() | str()) as value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.Constant(value=int() | float() | str()) as value)
            ) if not name.startswith("__") and statement.lineno == statement.end_lineno and len(str(value.value)) < 40:
                yield name, value
            case ast.ClassDef():
                yield from _constants(statement.body)


def _another(value: object, rng: Random) -> str:
    """A new value of the same type, as source text."""
    if isinstance(value, bool):
        return str(not value)
    if isinstance(value, int):
        return str(rng.randint(1, rng.choice([9, 99])) * rng.choice([1, 1, 10, 100]))
    if isinstance(value, float):
        return str(round(rng.uniform(0, rng.choice([1, 20])), rng.randint(1, 2)))
    quote = rng.choice('""\'')
    return f"{quote}{rng.choice(TEXTS)}{quote}"
