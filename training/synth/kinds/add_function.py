"""Add a function, usually with its test."""

import re
from functools import partial

from python_vibe.actions import appended
from python_vibe.formats.protocol import Action
from python_vibe.project.import_lines import dotted
from training.cases import Case
from training.synth import new_tests
from training.synth.draw import Draw, NoTask
from training.synth.exercises.checks import telling
from training.synth.exercises.exercise import Exercise, module_text
from training.synth.projects import PYTEST_SETTINGS
from training.synth.script import Lesson, Steps, Stuck
from training.synth.steps import append, done, patch, run_tests, write, write_code, wrong

WORDINGS = (
    "Add (a function |){signature} to {path} that returns {returns}.",
    "In {path}, (write|create|define) {signature}. It (returns|should return) {returns}.",
    "I need {signature} in {path}, returning {returns}.",
    "(Implement|Write) {signature} in {path}: {returns}.",
    "{path} needs a (helper|new function) {signature} that gives {returns}.",
    "Put a function {signature} into {path}; its result is {returns}.",
    "New function for {path}: {signature} -> {returns}.",
    "Can you add {signature} to {path}? It should (compute|give back|work out) {returns}.",
    "Extend {path} with {signature}, which yields {returns}.",
    "We lack a way to get {returns}. Add it to {path} as {signature}.",
    "Create a function (called|named) {signature} (returning|for) {returns}, in {path}.",
    "(Append|Add) to {path} a {signature} that returns {returns}.",
    "{path} should (offer|have|export) {signature}, (giving|returning) {returns}.",
    "(Code up|Build|Make) {signature} inside {path} to (get|calculate|produce) {returns}.",
    "Add {signature} {and_test} to {path}. Result: {returns}.",
    "I want to call {signature} from {path} and get {returns}.",
    "Missing from {path}: {signature}, for {returns}.",
    "Give {path} a function {signature} {and_test}. It must return {returns}.",
    "Feature request: {signature} (in|for) {path}, answering with {returns}.",
    "Write {signature} {and_test}. It goes in {path} and returns {returns}.",
    "To get {returns}, (introduce|provide) {signature} in {path}.",
    "Could {path} have {signature}? I need {returns}.",
)
# With no file named: beside another function, or in the project's only module.
UNPLACED = (
    "(Add|Write) {signature} (next to|beside|after) {neighbour}. It returns {returns}.",
    "(Add|Create|Implement) (a function |){signature} that returns {returns}.",
    "We need {signature} {and_test}, for {returns}.",
    "In the module that has {neighbour}, define {signature}: {returns}.",
    "New helper {signature} {and_test}: {returns}.",
    "(Please write|I'd like) {signature}, which gives {returns}.",
    "The project lacks a function for {returns}. Call it {signature}.",
    "Like {neighbour}, but {signature}, returning {returns}. Keep them together.",
    "Where {neighbour} is, put {signature} too, with {returns} as its result.",
    "Support getting {returns} through {signature}.",
    "{signature} doesn't exist yet. It should return {returns}.",
)
# For a function whose name says all.
UNDESCRIBED = (
    "(Implement|Write|Define) {signature} in {path}.",
    "I need the usual {signature} {and_test}.",
    "{path} is missing {signature}.",
    "Give us {signature} (next to|beside) {neighbour}.",
    "(Create|Write) a helper {signature} {and_test} in {path}.",
    "Could we have {signature}?",
    "New function: {signature}.",
)
AND_TEST = ("and a test", "with a test", "(and|plus) its (unit |)test", "with tests")
EXAMPLES = (
    " For example, {call} (is|gives) {want}.",
    " E.g. {call} == {want}.",
    " So {call} (returns|should be) {want}.",
    " Example: {call} -> {want}",
    " I expect that {call} (equals|yields) {want}.",
    " {call} must (return|give) {want}.",
    " (Say|Check:) `{call}` is `{want}`.",
)
TESTS = (
    " (Add|Write|Include) a test(| too| for it).",
    " With a (unit |)test(|, please).",
    " Test it as well.",
    " And (cover it with a test|a pytest test).",
    " It needs a test.",
    " Don't forget a test case.",
    " (Prove|Show) that it works with a test.",
    " Tests too(|, please).",
    " I also want a test for it.",
    " Then (write|add) a pytest case and run it.",
    " Needs test coverage.",
    " Plus one test.",
)


def lesson(draw: Draw) -> Lesson:
    exercise, neighbour = draw.exercise(described=True), draw.exercise(described=True)
    exercise, project = exercise._replace(code=exercise.bare), draw.project_of(neighbour, others=0)
    name, wordings = exercise.name, draw.form.choice([*[WORDINGS] * 7, UNPLACED, UNPLACED, UNDESCRIBED])
    if f"def {name}(" in project.everything or (wordings is UNDESCRIBED and not _explains_itself(exercise)):
        raise NoTask
    project = project if wordings is WORDINGS else project.alone()
    trial = draw.trial(exercise)
    (example,) = telling(trial.examples, 1)
    tested, with_example, forgets_import = draw.chance(0.8), draw.chance(0.6), draw.chance(0.3)
    test = new_tests.plan(draw, project, name, example, neighbour) if tested else None
    bugs = [bug for bug in trial.bugs if example in bug.wrong]
    bug = draw.one_of(bugs) if bugs and with_example and not exercise.imports and draw.chance(0.25) else None
    slip = new_tests.slip(draw, trial, example) if tested and not with_example else None

    def script(shown: str) -> Steps:
        if project.path not in shown and project.path not in (yield Action("map", {})):
            raise Stuck
        if bug:
            yield from write(wrong(append(project.path, bug.code)))
        else:
            yield from write_code(partial(append, project.path), exercise, forgets_import=forgets_import)
        if test:
            yield from test.steps(slip)
        if bug:
            if test:
                yield from run_tests(passing=False)
            else:
                yield wrong(done(f"Added {name}."))
            yield from write(patch(project.path, bug.line, bug.right_line))
        if test:
            yield from run_tests(passing=True)
        yield done(f"Added {name}{' and its test' if test else ''}.")

    and_test = draw.phrase(AND_TEST) if test else ""
    facts = {"path": project.path, "returns": exercise.returns, "neighbour": neighbour.name, "and_test": and_test}
    request = draw.word(wordings, signature=exercise.signature, **facts)
    request += draw.phrase(EXAMPLES, call=example.call, want=example.result) if with_example else ""
    files, check = project.files | PYTEST_SETTINGS, trial.check(dotted(project.path))
    solution = {project.path: appended(project.path, project.text, module_text([exercise]))}
    if test:
        request += ("" if and_test in request else draw.phrase(TESTS)) + test.place(draw)
        files, solution, check = files | test.files, solution | test.solution, f"{check}\n{test.check}"
    return Lesson(Case(exercise.code, "add-function", request, files, (), solution, check), script, project.origin)


def _explains_itself(exercise: Exercise) -> bool:
    """The signature has every telling word of the description."""
    filler = {
        "the",
        "of",
        "in",
        "that",
        "are",
        "is",
        "a",
        "and",
        "whether",
        "true",
        "if",
        "when",
        "list",
        "with",
        "each",
    }
    told = set(re.findall(r"\w+", exercise.returns.lower())) - filler
    return all(word[:4] in exercise.signature for word in told)
