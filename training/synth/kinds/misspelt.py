"""Fix a misspelt name."""

import ast
import re
from collections.abc import Iterator
from random import Random

from python_vibe.formats.protocol import Action
from training.cases import Case
from training.synth.projects import Project
from training.synth.script import Lesson, Steps, find_line, patch_and_finish
from training.synth.wording import word

MAX_FUNCTION_LINES = 14
WORDINGS = (
    "NameError: name '{typo}' is not defined",
    "Fix the NameError for {typo}.",
    "{function} raises NameError: name '{typo}' is not defined",
    "There is a typo in {function}: {typo}.",
    "{typo} is misspelt. Fix it.",
    "{typo} should be {right}.",
    "Fix the typo {typo} in {path}.",
    "Calling {function} fails on {typo}.",
    "flake8 says: F821 undefined name '{typo}'",
    "Why does {function} crash with an unknown name {typo}? Repair it.",
    "Someone wrote {typo} instead of {right}.",
    "Correct the spelling of {typo}.",
    "The program stops with an error about {typo}.",
    "{typo} isn't a real variable.",
    "mypy reports that {typo} is not defined. Can you fix that?",
    "I mistyped a name in {function}, it says {typo}.",
    "Get rid of the undefined name {typo}.",
    "{typo} in {function} looks wrong to me.",
    "Since my last commit {typo} can't be found. Please repair the code.",
    "The tests fail: no such name as {typo}.",
    "Replace {typo} with the name that was meant.",
    'Traceback (most recent call last):\n  File "{path}", line {line}, in {function}\n'
    "NameError: name '{typo}' is not defined",
)


def lesson(project: Project, rng: Random) -> Lesson | None:
    if not (uses := list(_uses(project.tree))):
        return None
    function, node = rng.choice(uses)
    right, typo = node.id, _misspell(node.id, rng)
    if not typo.isidentifier() or any(re.search(rf"\b{typo}\b", text) for text in project.files.values()):
        return None
    mention = rf"\b{typo}\b"

    def script(shown: str) -> Steps:
        hit = yield from find_line(mention, shown, Action("grep", {"Query": typo}))
        if not re.search(rf"\b{right}\b", shown):
            lines = f"{max(1, hit.line - MAX_FUNCTION_LINES)}-{hit.line}"
            hit = yield from find_line(mention, "", Action("read", {"Path": hit.path, "Lines": lines}))
        yield from patch_and_finish(hit, re.sub(mention, right, hit.text), f"Changed {typo} to {right}.")

    facts = {"typo": typo, "right": right, "function": function.name, "path": project.path, "line": str(node.lineno)}
    request = word(rng, WORDINGS, names=["typo", "right", "function"], **facts)
    files = project.files | {project.path: project.with_span(node, typo)}
    return Lesson(Case(typo, "misspelt", request, files, solution={project.path: project.text}), script)


def _uses(tree: ast.Module) -> Iterator[tuple[ast.FunctionDef, ast.Name]]:
    """Reads of a name that stands earlier in the same short function, so that the fix can be seen there."""
    for function in ast.walk(tree):
        if isinstance(function, ast.FunctionDef) and (function.end_lineno or 0) - function.lineno < MAX_FUNCTION_LINES:
            first = {arg.arg: arg.lineno for arg in ast.walk(function.args) if isinstance(arg, ast.arg)}
            names = sorted((n for n in ast.walk(function) if isinstance(n, ast.Name)), key=lambda name: name.lineno)
            for name in names:
                seen_before = first.setdefault(name.id, name.lineno) < name.lineno
                if seen_before and isinstance(name.ctx, ast.Load) and len(name.id) > 4:
                    yield function, name


def _misspell(name: str, rng: Random) -> str:
    at = rng.randrange(1, len(name) - 1)
    head, letter, following, tail = name[:at], name[at], name[at + 1], name[at + 2 :]
    other = rng.choice("AEIOUCSMN" if name.isupper() else "aeioucsmn")
    middle = rng.choice([following, following, following + letter, following + letter, letter * 2 + following])
    return head + (other + following if rng.random() < 0.15 else middle) + tail
