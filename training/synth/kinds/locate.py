"""Find a definition."""

import ast
import re
from random import Random

from python_vibe.formats.protocol import Action
from training.cases import Case
from training.synth.projects import Project
from training.synth.script import Lesson, Steps, find_line
from training.synth.wording import word

WORDINGS = (
    "Where is {name} defined?",
    "Find the definition of {name}.",
    "Which file defines {name}?",
    "Where is the {what} {name}?",
    "Locate {name}.",
    "Show me where {name} lives.",
    "On which line does {name} start?",
    "Point me to the {name} {what}.",
    "{name}: where is it?",
    "Go to definition: {name}",
    "What is the path and line number of {name}?",
    "I keep seeing calls to {name}. Where does it come from?",
    "Do you know where I can find {name}?",
    "Which module holds the {what} called {name}?",
    "Give me file:line for {name}.",
    "Jump to {name}.",
    "Help me find the code of {name}.",
    "Somebody mentioned {name} and I can't see it anywhere.",
    "I want to change {name} later. For now, just tell me where it is.",
    "Look up {name}.",
    "Where's {name}?",
    "In what place is the {what} {name} set up?",
)


def lesson(project: Project, rng: Random) -> Lesson | None:
    everything = "\n".join(project.files.values())
    definitions = [
        node
        for node in ast.walk(project.tree)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) and not node.name.startswith("__")
    ]
    if not definitions:
        return None
    node = rng.choice(definitions)
    name = node.name
    definition = rf"(?m)^\s*(?:async def|def|class) {name}\b"
    if len(re.findall(definition, everything)) > 1:
        return None

    def script(shown: str) -> Steps:
        hit = yield from find_line(definition, shown, Action("locate", {"Name": name}))
        yield Action("done", {"Summary": f"{name} is defined at {hit.path}:{hit.line}"})

    what = "class" if isinstance(node, ast.ClassDef) else "function"
    request = word(rng, WORDINGS, names=["name"], name=name, what=what)
    answer = (re.escape(project.path), rf"\b{node.lineno}\b")
    return Lesson(Case(name, "locate", request, project.files, answer=answer), script)
