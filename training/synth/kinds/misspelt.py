"""Fix a NameError that comes from a misspelt name."""

import ast
import builtins
import keyword
import re
from random import Random

from python_vibe.formats import results
from training.cases import Case
from training.synth import targets
from training.synth.draw import Draw, NoTask
from training.synth.script import Lesson, Steps, Stuck
from training.synth.steps import done, find_line, flagged, locate, patch, write

WORDINGS = (
    "NameError: name '{typo}' is not defined",
    "Fix the NameError (for|about|on) {typo}.",
    "{function} raises NameError: name '{typo}' is not defined",
    "There is a typo in {function}(: {typo}|).",
    "{typo} is (misspelt|misspelled|a typo). Fix it.",
    "{typo} should be {right}.",
    "Fix the (typo|NameError|undefined name) in {path}.",
    "Calling {function} (fails|blows up|dies) on {typo}.",
    "flake8 says: F821 undefined name '{typo}'",
    "Why does {function} crash with (an unknown name|a NameError)? Repair it.",
    "Someone wrote {typo} instead of {right}.",
    "Correct the spelling of {typo}.",
    "The program stops with an error about {typo}.",
    "{typo} isn't a real variable.",
    "(mypy|ruff|The linter) reports that {typo} is not defined. Can you fix that?",
    "I mistyped a name in {function}, it says {typo}.",
    "Get rid of the undefined name {typo}.",
    "{typo} in {function} looks wrong to me.",
    "Since my last commit {typo} can't be found. Please repair the code.",
    "{function} (is broken|crashes|fails)(| with a NameError).",
    'Traceback (most recent call last):\n  File "{path}", line {line}, in {function}\n'
    "NameError: name '{typo}' is not defined",
    "I fat-fingered (a name|something) in {function}.",
    "Python can't resolve {typo}.",
    'Running {function} gives "name {typo} is not defined". (Help|Any idea)?',
    "{path} has a (misspelled|mistyped|bad) (name|identifier|variable).",
    "(Sort out|Resolve|Mend) the NameError that {function} throws.",
    "I meant {right}, not {typo}.",
    "An unknown name breaks {function}.",
    "Nothing ever binds {typo}, yet it is read.",
)


def lesson(draw: Draw) -> Lesson:
    project = draw.project() if draw.chance(0.75) else draw.project_of(draw.exercise())
    function = draw.one_of(targets.functions(project))
    reads = [node for node in ast.walk(function) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
    node = draw.one_of([node for node in reads if len(node.id) > 3 and node.id != "self"])
    right, typo = node.id, misspell(node.id, draw.rng)
    mention = rf"\b{typo}\b"
    if keyword.iskeyword(typo) or hasattr(builtins, typo) or re.search(mention, project.everything):
        raise NoTask

    def script(shown: str) -> Steps:
        search = locate(function.name if function.name in request else typo)
        hit = flagged(shown) or (yield from find_line(mention, shown, search))
        if results.meant(typo, right) not in shown and not re.search(rf"\b{right}\b", shown):
            raise Stuck
        yield from write(patch(hit.path, hit.text, re.sub(mention, right, hit.text)))
        yield done(f"Changed {typo} to {right}.")

    request = draw.word(
        WORDINGS, typo=typo, right=right, function=function.name, path=project.path, line=str(node.lineno)
    )
    files = project.with_text(project.with_span(node, typo)).files
    case = Case(f"{function.name} {right}", "misspelt", request, files, solution={project.path: project.text})
    return Lesson(case, script, project.origin)


def misspell(name: str, rng: Random) -> str:
    at = rng.randrange(1, len(name) - 1)
    head, letter, following, tail = name[:at], name[at], name[at + 1], name[at + 2 :]
    other = rng.choice("AEIOUCSMN" if name.isupper() else "aeioucsmn")
    middles = [following, letter, following + letter, following + letter, letter * 2 + following, other + following]
    return head + rng.choice(middles) + tail
