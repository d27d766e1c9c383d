"""Write a test for a function that has none."""

from training.cases import Case
from training.synth.draw import Draw
from training.synth.exercises.checks import file_of_tests, telling
from training.synth.projects import PYTEST_SETTINGS, module_of
from training.synth.script import Lesson, Steps
from training.synth.steps import definition, done, find_line, locate, run_tests, write_tests

WORDINGS = (
    "(Write|Add|Create) a (unit |)test for {name}.",
    "{name} has no tests. Add (one|some).",
    "Cover {name} with a test.",
    "(Write|Add) (pytest |)tests for the {name} function in {path}.",
    "I'd like a test that checks {name}.",
    "Can you pin down the behaviour of {name} in a test?",
    "test for {name} please",
    "Add a test that {call} (returns|gives|is) {want}.",
    "Nothing exercises {name} yet, so write a test case.",
    "Before I refactor {name}, give it a (regression |)test.",
    "We need test coverage for {name}.",
    "Write a test of {name} and run it.",
    "{name} is (untested|not covered). (Fix that|Please add a case).",
    "Make sure with a test that {name} works.",
    "(Give|Write) me (a pytest|some tests) for {name} (from|in) {path}.",
    "How about a test for {name}?",
)


def lesson(draw: Draw) -> Lesson:
    exercise = draw.exercise()
    trial, project = draw.trial(exercise), draw.project_of(exercise)
    name, module = exercise.name, module_of(project.path)
    (example,) = telling(trial.examples, 1)
    request = draw.word(WORDINGS, name=name, path=project.path, call=example.call, want=example.result)
    path, text = f"tests/test_{name.lstrip('_')}.py", file_of_tests(module, name, [example])
    miscounts = trial.miscounts(example)
    miscount = draw.one_of(miscounts) if miscounts and example.call not in request and draw.chance(0.5) else None

    def script(shown: str) -> Steps:
        yield from find_line(definition(name), shown, locate(name))
        yield from write_tests(path, module, name, example, miscount)
        yield from run_tests(passing=True)
        yield done(f"Added a test of {name}. It passes.")

    check = f"assert project.tests_pass() and project.tests_need({project.path!r}, {name!r})"
    case = Case(exercise.code, "write-test", request, project.files | PYTEST_SETTINGS, (), {path: text}, check)
    return Lesson(case, script, project.origin)
