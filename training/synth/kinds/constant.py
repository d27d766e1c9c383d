"""Change a constant, or a parameter's default."""

import ast
import re
from random import Random

from training.cases import Case
from training.synth import targets
from training.synth.draw import Draw, NoTask
from training.synth.exercises.settings import TEXTS
from training.synth.projects import Project
from training.synth.script import Lesson, Steps
from training.synth.steps import definition, done, find_line, grep, locate, patch, write

WORDINGS = (
    "(Set|Change|Update|Switch) {name} to {new}.",
    "Change {name} from {old} to {new}.",
    "{name} should be {new}.",
    "Make {name} {new}.",
    "(Update|Set) the (constant|setting|variable) {name} to {new}.",
    "Use {new} for {name}.",
    "Use {new} instead of {old} (as the value of|for) {name}.",
    "In {path}, set {name} = {new}",
    "Could you switch {name} to {new}?",
    "{name} (=|->) {new}",
    "The value of {name} is wrong. It (must|has to|needs to) be {new}.",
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
    "{direction} {name} to {new}(| seconds| for now).",
    "Let's try {name} at {new}.",
    "{toggle} {name}.",
    "{name} is too {excess}, make it {new}.",
    "(We need|I need|Ops wants) {name} (at|set to|to be) {new}.",
    "From now on {name} is {new}.",
    "Put {new} in {name}(|, it has {old} now).",
    "(Please adjust|Modify|Correct) {name}: {new}(|, not {old}).",
    "{direction} {name} from {old} to {new}.",
    "(Bring|Take|Push) {name} to {new}.",
    "It should say {new} for {name}.",
    "{name}: {old} -> {new}",
    "Our new {name} is {new}, (so update it|please change it).",
    "(Swap|Exchange) {old} for {new} in {name}.",
    "Configure {name} as {new}.",
    "Store {new} under {name} instead.",
    "Would you mind (making|setting) {name} {new}?",
    "Go with {new} for {name}(| in {path}).",
    "The team decided that {name} becomes {new}.",
    "(Fix|Pin|Reset) {name} (at|to) {new}.",
    "I'd prefer {name} to be {new}.",
    "Overwrite {name} with {new}.",
    "{name} was {old}; (now|today) it needs to be {new}.",
)
DEFAULT = (
    "(Change|Set) the default (of |for |){name} in {function} to {new}.",
    "{function} should default {name} to {new}.",
    "Make {new} the default {name} of {function}.",
    "In {function}, {name} defaults to {old}. (Use|Make it) {new}.",
    "When {function} is called without {name}, it should use {new}.",
    "{function}: default {name}={new}",
    "The {name} (parameter|argument) of {function} needs a new default, {new}.",
    "Have {function} use {new} for {name} (by default|unless told otherwise).",
    "The default for {name} should be {new}, not {old}. It is in {function}.",
    "(Bump|Switch|Update) {function}'s default {name} to {new}.",
    "Callers of {function} who omit {name} should get {new}.",
    "In the signature of {function}, set {name} to {new}.",
)


def lesson(draw: Draw) -> Lesson:
    project = draw.settings() if draw.chance(0.4) else draw.project()
    wordings: tuple[str, ...]
    if project.origin and draw.chance(0.35):
        function, name, value = draw.one_of(_defaults(project))
        wordings, pattern, search = DEFAULT, definition(function), locate(function)
    else:
        function, (name, value) = "", draw.one_of(targets.constants(project))
        wordings, pattern, search = WORDINGS, targets.assignment(name), grep(name)
    called = name
    if not project.origin and draw.chance(0.25):
        called, search = f"the {name.lower().replace('_', ' ')}", grep(name.lower())
    old = ast.get_source_segment(project.text, value) or ""
    new = _another(value.value, old, draw.rng)
    if ast.literal_eval(new) == value.value:
        raise NoTask
    changed = project.with_span(value, new)
    line = changed.split("\n")[value.lineno - 1]

    def script(shown: str) -> Steps:
        hit = yield from find_line(pattern, shown, search)
        yield from write(patch(hit.path, hit.text, line if hit.text[0].isspace() else line.strip()))
        yield done(f"Set {name} to {new}.")

    said = new.strip("\"'") if re.fullmatch(r"""["'][A-Za-z][\w.-]+["']""", new) and draw.chance(0.5) else new
    facts = _trend(value.value, ast.literal_eval(new))
    request = draw.word(wordings, name=called, function=function, old=old, new=said, path=project.path, **facts)
    case = Case(f"{function} {name} {new}", "constant", request, project.files, solution={project.path: changed})
    return Lesson(case, script, project.origin)


def _defaults(project: Project) -> list[tuple[str, str, ast.Constant]]:
    return [
        (function.name, parameter.arg, value)
        for function in targets.functions(project)
        for parameter, value in zip(reversed(function.args.args), reversed(function.args.defaults), strict=False)
        if isinstance(value, ast.Constant) and targets.is_short_literal(value) and value.lineno == function.lineno
    ]


def _another(value: object, written: str, rng: Random) -> str:
    """A new value of the same type, as source text."""
    if isinstance(value, bool):
        return str(not value)
    if isinstance(value, int):
        return str(rng.randint(1, rng.choice([9, 99])) * rng.choice([1, 1, 10, 100]))
    if isinstance(value, float):
        return str(round(rng.uniform(0, rng.choice([1, 20])), rng.randint(1, 2)))
    like = [options for options in TEXTS.values() if value in options] or list(TEXTS.values())
    return written[-1] + rng.choice(rng.choice(like)) + written[-1]


def _trend(old: object, new: object) -> dict[str, str]:
    if isinstance(new, bool):
        return {"toggle": "Turn on" if new else "Disable"}
    if isinstance(old, int | float) and isinstance(new, int | float):
        return {"direction": "Raise", "excess": "low"} if new > old else {"direction": "Reduce", "excess": "high"}
    return {}
