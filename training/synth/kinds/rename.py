"""Rename a function or class in every file that has it."""

import ast
import re

from python_vibe.formats.results import Hit
from training.cases import Case
from training.synth import targets
from training.synth.callers import calling
from training.synth.draw import Draw, NoTask
from training.synth.script import Lesson, Steps
from training.synth.steps import definition, done, find_line, flagged, locate, patch, write

MAX_LINES = 5
WORDINGS = (
    "Rename {name} to {new_name}(| everywhere| across the project).",
    "Rename the {what} {name} to {new_name} and update (its callers|the imports|all uses).",
    "{name} should be called {new_name}.",
    "Change the name of {name} to {new_name}.",
    "rename: {name} -> {new_name}",
    "Call it {new_name} instead of {name}, in every file.",
    "I don't like the name {name}. Use {new_name}.",
    "Replace (every|each) (use|occurrence) of {name} with {new_name}.",
    "{new_name} would be a clearer name for {name}. Please refactor.",
    "(Refactor|Cleanup): {name} becomes {new_name}.",
    "In {path}, rename {name} to {new_name}, and fix whatever uses it.",
    "Give the {what} {name} the (new |)name {new_name}.",
    "We're standardising names, so {name} is now {new_name}.",
    "Could you rename {name} (as|to) {new_name}? Don't miss any references.",
    "Use the name {new_name} for what is now {name}.",
    "(Let's|We should) (call|name) {name} {new_name}(| from now on).",
    "{name} is a (bad|poor|confusing) name. (Make it|Switch to|Go with) {new_name}.",
    "s/{name}/{new_name}/ on the whole repo",
    "Turn {name} into {new_name} (throughout|wherever it appears).",
    "I want {new_name} (rather than|in place of) {name}(| in all files).",
    "The {what} {name} is to be known as {new_name}.",
    "Swap the identifier {name} for {new_name}.",
    "(Change|Update) {name} to {new_name} (everywhere|in all the code|and its call sites).",
    "{new_name} describes {name} better, so relabel it.",
    "{name} needs a new name: {new_name}.",
    "From now on, {name} (is called|goes by) {new_name}.",
    "Let's go from {name} to {new_name} in (all files|the whole project).",
    "(Rechristen|Retitle|Relabel) {name} as {new_name}, callers included.",
    "Could {name} be (named|called) {new_name}?",
    "A reviewer wants the {what} {name} named {new_name}.",
    "Wherever it says {name}, write {new_name}.",
    "Migrate the {what} {name} to the name {new_name}.",
    "Better call the {what} {new_name}; it is {name} now.",
    "Do a rename refactoring, {name} => {new_name}.",
)
VERBS = ("get", "make", "compute", "build", "find", "load", "do", "calc", "check", "apply", "read", "parse", "to")
NOUNS = ("value", "item", "entry", "result", "data", "info", "total", "name", "list", "record", "state", "node")


def lesson(draw: Draw) -> Lesson:
    project = draw.project() if draw.chance(0.6) else draw.project_of(draw.exercise())
    node = draw.one_of([node for node in targets.definitions(project) if node.col_offset == 0])
    old, is_class = node.name, isinstance(node, ast.ClassDef)
    new = _another(draw, old, is_class=is_class)
    files = dict(project.files)
    parameters = ["data"] if isinstance(node, ast.ClassDef) else [argument.arg for argument in node.args.args]
    for _ in range(draw.one_of([0, 0, 1, 1, 1, 1, 1, 1, 2])):
        files[project.sibling(draw.rng, *files)] = calling(draw, project.path, old, parameters)
    mention, everything = rf"\b{old}\b", "\n".join(files.values())
    lines = [line for line in everything.split("\n") if re.search(mention, line)]
    if len(lines) > MAX_LINES or re.search(rf"\b{new}\b|\.{old}\b", everything):
        raise NoTask

    def script(shown: str) -> Steps:
        hit: Hit | None = yield from find_line(definition(old), shown, locate(old))
        while hit:
            hit = flagged((yield from write(patch(hit.path, hit.text, re.sub(mention, new, hit.text)))))
        yield done(f"Renamed {old} to {new}.")

    request = draw.word(WORDINGS, name=old, new_name=new, what="class" if is_class else "function", path=project.path)
    solution = {path: re.sub(mention, new, text) for path, text in files.items() if re.search(mention, text)}
    return Lesson(Case(old, "rename", request, files, solution=solution), script, project.origin)


def _another(draw: Draw, old: str, *, is_class: bool) -> str:
    words = [word.lower() for word in re.findall("[A-Z]*[a-z]+", old)] or ["thing"]
    verb, noun = draw.one_of(VERBS), draw.one_of(NOUNS)
    parts = draw.one_of([[verb, words[-1]], [words[0], noun], [verb, noun], [verb, *words], [*words, noun]])
    return "".join(map(str.title, parts)) if is_class else "_".join(parts)
