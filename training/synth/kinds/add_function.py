"""Add a function, usually with its test."""

from python_vibe.formats.protocol import Action
from python_vibe.project import patching
from training.cases import Case
from training.synth.draw import Draw, NoTask
from training.synth.exercises.checks import file_of_tests, telling
from training.synth.projects import PYTEST_SETTINGS, module_of
from training.synth.script import Lesson, Steps, Wrong
from training.synth.steps import done, patch, run_tests, write, write_tests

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
)
EXAMPLES = (
    " For example, {call} (is|gives) {want}.",
    " E.g. {call} == {want}.",
    " So {call} (returns|should be) {want}.",
)
TESTS = (
    " (Add|Write|Include) a test(| too| for it).",
    " With a (unit |)test(|, please).",
    " Test it as well.",
    " And (cover it with a test|a pytest test).",
    " It needs a test.",
    " Don't forget a test case.",
)


def lesson(draw: Draw) -> Lesson:
    exercise, project = draw.exercise(described=True), draw.project_of(others=1)
    name, module = exercise.name, module_of(project.path)
    if f"def {name}(" in project.everything or exercise.imports:
        raise NoTask
    trial = draw.trial(exercise._replace(code=exercise.bare))
    (example,) = telling(trial.examples, 1)
    tested, with_example = draw.chance(0.8), draw.chance(0.6)
    test_path, test = f"tests/test_{name}.py", file_of_tests(module, name, [example])
    bugs = [bug for bug in trial.bugs if example in bug.wrong]
    bug = draw.one_of(bugs) if bugs and tested and with_example and draw.chance(0.2) else None

    slips = trial.miscounts(example) if tested and not with_example and draw.chance(0.5) else []
    miscount = draw.one_of(slips) if slips else None

    def script(shown: str) -> Steps:
        fields = {"Path": project.path, "Append": (bug.code if bug else exercise.bare).rstrip("\n")}
        yield from write(Wrong("patch", fields) if bug else Action("patch", fields))
        if tested:
            yield from write_tests(test_path, module, name, example, miscount)
            if bug:
                yield from run_tests(passing=False)
                yield from write(patch(project.path, bug.line, bug.right_line))
            yield from run_tests(passing=True)
        yield done(f"Added {name}{' and its test' if tested else ''}.")

    request = draw.word(WORDINGS, signature=exercise.signature, path=project.path, returns=exercise.returns)
    request += draw.phrase(EXAMPLES, call=example.call, want=example.result) if with_example else ""
    request += draw.phrase(TESTS) if tested else ""
    solution = {project.path: patching.append(project.path, project.text, exercise.bare)}
    check = trial.check(module)
    if tested:
        solution[test_path] = test
        check += f"\nassert project.tests_pass() and project.tests_need({project.path!r}, {name!r})"
    case = Case(exercise.bare, "add-function", request, project.files | PYTEST_SETTINGS, (), solution, check)
    return Lesson(case, script, project.origin)
