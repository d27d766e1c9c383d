"""Write a small script, run it and report what it prints."""

import ast
import re

from python_vibe.formats.protocol import Action
from training.cases import Case
from training.synth.draw import Draw, NoTask
from training.synth.exercises.checks import telling
from training.synth.exercises.exercise import module_text
from training.synth.script import Lesson, Steps, Stuck
from training.synth.steps import done

WORDINGS = (
    "(Write|Create|Make) (a script |){path} that prints {returns}, (for|with|given) {inputs}.",
    "{inputs}. Write {path} to print {returns}, and run it.",
    "I need a script, {path}, printing {returns}. Use {inputs}.",
    "Put a program in {path} that (outputs|shows|prints) {returns} when {inputs}. Run it.",
    "Script {path}: with {inputs}, print {returns}(| and nothing else).",
    "Could you whip up {path}? It takes {inputs} and displays {returns}.",
    "(Compute|Work out) {returns} for {inputs} in a new script {path}, and tell me the output.",
    "Save as {path} and execute: print {returns}, where {inputs}.",
    "Given {inputs}, running {path} should write {returns} to the console. Create it.",
    "quick script {path} to print {returns}, {inputs}",
    "Run a new file {path} that sets {inputs} and prints {returns}.",
    "What is {returns} if {inputs}? (Find out with|Write and run) {path}.",
    "Add {path}: it prints {returns}. (Take|Assume) {inputs}.",
)


def lesson(draw: Draw) -> Lesson:
    exercise = draw.exercise(described=True)
    (example,) = telling(draw.trial(exercise).examples, 1)
    (call,) = ast.parse(example.call).body
    arguments = [ast.get_source_segment(example.call, node) for node in call.value.args]  # type: ignore[attr-defined]
    inputs = [f"{name} = {text}" for name, text in zip(exercise.parameters, arguments, strict=True)]
    project = draw.project()
    path = draw.one_of(["", "", "scripts/"]) + draw.one_of([exercise.name, "demo", "check", "tool", "show"]) + ".py"
    if path in project.files:
        raise NoTask
    if one_line := re.fullmatch(r"def .*\n    return (.*)\n", exercise.bare):
        code = "\n".join([*inputs, f"print({one_line[1]})\n"])
    else:
        code = f"{exercise.bare}\n\nprint({example.call})\n"
    text = module_text([exercise._replace(code=code)])
    expected = str(ast.literal_eval(example.result)).strip()

    def script(shown: str) -> Steps:
        yield Action("edit", {"Path": path, "Content": text.rstrip()})
        status, _, output = (yield Action("run", {"Argv": f"python {path}"})).partition("\n")
        if status != "Exit 0" or not output:
            raise Stuck
        yield done(f"{path} prints {output}")

    request = draw.word(WORDINGS, path=path, returns=exercise.returns, inputs=" and ".join(inputs))
    check = f"assert project.output({path!r}) == {expected!r}"
    return Lesson(Case(text, "script", request, project.files, (), {path: text}, check), script, "")
