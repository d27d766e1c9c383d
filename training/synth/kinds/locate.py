"""Find a definition."""

import ast
import re

from training.cases import Case
from training.synth import targets
from training.synth.draw import Draw
from training.synth.script import Lesson, Steps
from training.synth.steps import defined_at, definition, done, find_line, grep, locate

WORDINGS = (
    "Where is {name} (defined|declared|implemented)?",
    "(Find|Show|Get me) the (definition|source) of {name}.",
    "Which file (defines|has|contains) {name}?",
    "Where is the {what} {name}?",
    "(Locate|Find|Look up) {name}.",
    "Show me where {name} lives.",
    "On (which|what) line does {name} (start|begin)?",
    "Point me (to|at) the {name} {what}.",
    "{name}: where is it?",
    "Go to definition: {name}",
    "What is the path and line number of {name}?",
    "I keep seeing (calls to|uses of) {name}. Where does it come from?",
    "Do you know where I can find {name}?",
    "Which module holds the {what} (called|named) {name}?",
    "Give me file:line for {name}.",
    "(Jump|Navigate|Take me) to {name}.",
    "Help me find the code (of|for) {name}.",
    "Somebody mentioned {name} and I can't see it anywhere.",
    "I want to change {name} later. For now, just tell me where it is.",
    "Where's {name}?",
    "In what place is the {what} {name} set up?",
    "(Search|Hunt|Dig) for the place that defines {name}.",
    "I can't (find|track down) {name}. (Can you|Any idea)?",
    "Pinpoint {name} in the sources.",
    "{name} is in which (file|module)?",
    "Where in the (repo|codebase|tree) does {name} sit?",
    "What file do I open to (see|edit|read) {name}?",
    "Need the (spot|place|line) where {name} is (written|introduced).",
    "(Which|What) part of the code (owns|provides|declares) {name}?",
    "My editor can't jump to {name}; you try.",
    "I'm new here and looking for {name}.",
)


def lesson(draw: Draw) -> Lesson:
    if draw.chance(0.2):
        project = draw.settings() if draw.chance(0.5) else draw.project()
        name, value = draw.one_of(targets.constants(project))
        rest = f" as {project.quoted(value)}."
        what, line, pattern = "constant", value.lineno, targets.assignment(name)
    else:
        project, rest = draw.far_down(draw.project()), "."
        node = draw.one_of(targets.definitions(project, targets.SHORT * (4 if draw.chance(0.1) else 1)))
        name, line, pattern = node.name, node.lineno, definition(node.name)
        what = "class" if isinstance(node, ast.ClassDef) else "function"
    typed = name.lower() if draw.chance(0.15) else name

    def script(shown: str) -> Steps:
        hit = yield from find_line(pattern, shown, locate(typed), grep(typed))
        yield done(defined_at(name, hit) + rest)

    request = draw.word(WORDINGS, name=typed, what=what)
    answer = (re.escape(project.path), rf"\b{line}\b")
    return Lesson(Case(name, "locate", request, project.files, answer=answer), script, project.origin)
