"""Write a test for a function that has none."""

from training.cases import Case
from training.synth import new_tests
from training.synth.draw import Draw
from training.synth.exercises.checks import telling
from training.synth.projects import PYTEST_SETTINGS
from training.synth.script import Lesson, Steps
from training.synth.steps import definition, done, find_line, locate, run_tests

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
    "(Prove|Show|Demonstrate) with pytest that {name} behaves.",
    "{name} could break unnoticed. Guard it with a test.",
    "Coverage (misses|skips) {name}.",
    "Put {name} under test.",
    "Our suite never calls {name}. Change that.",
    "(Draft|Produce|Generate) a (small|quick|simple) test that calls {name}.",
    "Check in a new test that {call} (equals|comes to) {want}.",
    "A reviewer asked for (a test|tests) of {name}.",
    "Lock in what {name} does today with an assertion.",
    "Unit-test {name}.",
)


def lesson(draw: Draw) -> Lesson:
    exercise, neighbour = draw.exercise(), draw.exercise(described=True)
    name, trial, project = exercise.name, draw.trial(exercise), draw.project_of(exercise, neighbour, others=1)
    (example,) = telling(trial.examples, 1)
    test = new_tests.plan(draw, project, name, example, neighbour)
    request = draw.word(WORDINGS, name=name, path=project.path, call=example.call, want=example.result)
    slip = None if example.call in request else new_tests.slip(draw, trial, example)

    def script(shown: str) -> Steps:
        yield from find_line(definition(name), shown, locate(name))
        yield from test.steps(slip)
        yield from run_tests(passing=True)
        yield done(f"Added a test of {name}. It passes.")

    files = project.files | test.files | PYTEST_SETTINGS
    case = Case(exercise.code, "write-test", request + test.place(draw), files, (), test.solution, test.check)
    return Lesson(case, script, project.origin)
