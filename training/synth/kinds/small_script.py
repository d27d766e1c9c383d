"""Write a small script, run it and report what it prints."""

import ast
import json
import re
from functools import partial
from typing import NamedTuple

from python_vibe.formats.protocol import Action
from training.cases import Case
from training.synth.draw import Draw, NoTask
from training.synth.exercises.checks import telling
from training.synth.exercises.exercise import Exercise, module_text
from training.synth.script import Lesson, Steps, Stuck
from training.synth.steps import done, edit, write_code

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
    "With {inputs}, I'd like {path} to (output|report|show) {returns}.",
    "For {inputs}, a fresh {path} is to emit {returns}.",
    "A tiny program {path}, please: {inputs}, then print {returns}.",
    "(Generate|Draft) {path} so that it prints {returns}. Inputs: {inputs}.",
    "{path} should start from {inputs} and (display|echo) {returns}. Try it.",
    "Let {inputs}. Show me {returns} with a script called {path}.",
)
# The values stand in the description: "the factorial of 5".
SPELT_OUT = (
    "(Write|Create|Make) {path}(, which prints| to print) {returns}.",
    "(Write|Make) a (Python |small |)script that prints {returns}(|, and run it).",
    "I want a program that (outputs|shows) {returns}.",
    "Print {returns} from a new file, {path}.",
    "{path} should print {returns}(| and nothing else| on one line).",
    "Use a script named {path} to (find|work out) {returns}.",
    "(Calculate|Find) {returns} by writing and running {path}.",
    "One-off script: (print|output|show) {returns}.",
    "Can you (do|save) a {path} that (displays|tells me) {returns}?",
    "When I run python {path}, I should see {returns}.",
    "(Add|I need) a script {path} whose only output is {returns}.",
    "Have {path} (say|write out) {returns}, then try it.",
)
FROM_FILE = (
    "(Write|Create) {path}: read {source}, and print {returns}.",
    "{path} should print {returns}, using {source}.",
    "Take {source}. I need a script {path} that shows {returns}.",
    "(Make|Write) a script that (loads|reads) {source} and (prints|outputs) {returns}.",
    "From {source}, (print|report) {returns}. Call the script {path}.",
    "A program {path} for {returns}, please. Its input is {source}.",
    "Print {returns} for {source}, in a new {path}, and run it.",
)


class Inputs(NamedTuple):
    wordings: tuple[str, ...]
    facts: dict[str, str]
    # The script's lines before the one that prints, and the imports and data files that they need.
    lines: list[str]
    imports: tuple[str, ...] = ()
    files: tuple[tuple[str, str], ...] = ()


def lesson(draw: Draw) -> Lesson:
    exercise = draw.exercise(described=True)
    (example,) = telling(draw.trial(exercise).examples, 1)
    values = dict(zip(exercise.parameters, example.arguments, strict=True))
    inputs = draw.form.choice([_named, _named, _named, _spelt_out, _spelt_out, _from_file])(draw, exercise, values)
    files = draw.project().files | dict(inputs.files)
    path = draw.one_of(["", "", "scripts/"]) + draw.one_of([exercise.name, "demo", "check", "tool", "show"]) + ".py"
    request = draw.word(inputs.wordings, path=path, **{"returns": exercise.returns} | inputs.facts)
    path = path if path in request else "script.py"
    if path in files:
        raise NoTask
    if one_line := re.fullmatch(r"def .*\n    return (.*)\n", exercise.bare):
        result = f"({one_line[1]})" if example.result.startswith("(") else one_line[1]
        lines = [*inputs.lines, f"print({result})\n"]
    else:
        lines = [f"{exercise.bare}\n", *inputs.lines, f"print({exercise.signature})\n"]
    program = exercise._replace(code="\n".join(lines), imports=(*exercise.imports, *inputs.imports))
    forgets_import = draw.chance(0.3)

    def script(shown: str) -> Steps:
        yield from write_code(partial(edit, path), program, forgets_import=forgets_import)
        status, _, output = (yield Action("run", {"Argv": f"python {path}"})).partition("\n")
        if status != "Exit 0" or not output:
            raise Stuck
        yield done(f"{path} prints {output}")

    text, expected = module_text([program]), str(ast.literal_eval(example.result)).strip()
    check = f"assert project.output({repr(path) if path in request else '*project.new_files'}) == {expected!r}"
    return Lesson(Case(text, "script", request, files, (), {path: text}, check), script, "")


def _named(draw: Draw, exercise: Exercise, values: dict[str, str]) -> Inputs:
    lines = [f"{name} = {value}" for name, value in values.items()]
    return Inputs(WORDINGS, {"inputs": " and ".join(lines)}, lines)


def _spelt_out(draw: Draw, exercise: Exercise, values: dict[str, str]) -> Inputs:
    """For a description that names each parameter once."""
    mention = re.compile(rf"(?<![\w'-])(the )?({'|'.join(values)})(?![\w'-])")
    if sorted(name for _, name in mention.findall(exercise.returns)) != sorted(values) or "a" in values:
        raise NoTask
    if re.search(
        rf"\b(?:that|each|every|many|any|some|of which|largest|smallest|first|last) (?:{'|'.join(values)})\b",
        exercise.returns,
    ):
        raise NoTask
    returns = mention.sub(lambda match: (match[0] + " ") * bool(match[1]) + values[match[2]], exercise.returns)
    return _named(draw, exercise, values)._replace(wordings=SPELT_OUT, facts={"returns": returns})


def _from_file(draw: Draw, exercise: Exercise, values: dict[str, str]) -> Inputs:
    if len(values) != 1:
        raise NoTask
    ((name, written),) = values.items()
    stem = draw.one_of([name, "data", "input", f"data/{name}"])
    match value := ast.literal_eval(written):
        case [int() | str() as first, *_]:
            file, text = f"{stem}.txt", "".join(f"{item}\n" for item in value)
            reading = "[int(line) for line in file]" if isinstance(first, int) else "file.read().splitlines()"
            source = f"the {name} in {file} (one per line)"
        case list() | dict():
            file, text, reading = f"{stem}.json", json.dumps(value) + "\n", "json.load(file)"
            source = f"the {name} in {file}"
        case _:
            raise NoTask
    lines = [f'with open("{file}") as file:', f"    {name} = {reading}"]
    return Inputs(FROM_FILE, {"source": source}, lines, ("import json",) * file.endswith(".json"), ((file, text),))
