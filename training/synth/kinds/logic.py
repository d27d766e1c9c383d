"""Fix an injected logic bug, starting from a failing test."""

from pathlib import PurePosixPath

from python_vibe.formats import results
from python_vibe.project.import_lines import dotted
from training.cases import Case
from training.synth.draw import Draw
from training.synth.exercises.checks import file_of_tests, telling
from training.synth.projects import PYTEST_SETTINGS
from training.synth.script import Lesson, Steps, Stuck
from training.synth.steps import done, exactly, find_line, locate, patch, run_tests, write, wrong

WORDINGS = (
    "(The tests fail|A test is failing|The tests are red). Fix the (code|bug).",
    "{test} (fails|is failing). Fix it.",
    "Make the tests pass.",
    "{name} (has a bug|is wrong|gives wrong results), see the failing test.",
    "{call} (returns|gives) {got} but should (be|return) {want}. Fix it.",
    "CI is red because of {test}. Find the cause and repair it.",
    "Fix the bug in {name}.",
    "pytest says:\nFAILED {test_path}::{test}\nPlease fix the code(|, not the test).",
    "Something is off in {name}: I expected {want} from {call}, and its test agrees.",
    "Run the tests and fix (what fails|whatever is broken).",
    "Get {test_path} green without (touching|editing) the tests.",
    "My last change broke {name}. Can you repair it?",
    "Why does {test} fail? Correct the implementation.",
    "{name} (returns the wrong value|miscalculates). The test shows it.",
    "AssertionError in {test}, please fix",
    "{test} (started failing|went red|broke) (today|after the merge). (Look into it and fix it|Sort it out).",
    "(Debug|Repair) {name}; {test} shows the problem.",
    "The build is failing on {test_path}.",
    "There's a logic error somewhere in {name}.",
    "Track down what makes {test} fail, and patch the source.",
    "One red dot in the last run. Make the code satisfy it.",
    "(Users say|I think|It seems) {name} is off. Check it against the tests and correct it.",
    "{call} should (be|give) {want}, (yet I get|but it is) {got}.",
    "Turn the (suite|build|pipeline) green again.",
    "One assertion in {test_path} (trips|does not hold). The test is right.",
    "We have a regression in {name}.",
    "Bisecting blames {name}. Undo the damage.",
    "Hunt down the bug behind {test}.",
    "I can't get {test} to pass.",
    "Wrong (answer|result|output) from {name}: {got} instead of {want}.",
)


def lesson(draw: Draw) -> Lesson:
    exercise = draw.exercise()
    trial = draw.trial(exercise)
    bug = draw.one_of(trial.bugs)
    (failing,) = telling(list(bug.wrong), 1)
    name, project = exercise.name, draw.project_of(exercise)
    module, test = dotted(project.path), f"test_{name.lstrip('_')}"
    test_path = f"{draw.one_of(['tests/', 'tests/', ''])}test_{PurePosixPath(project.path).name}"
    examples = list(dict.fromkeys([failing, *telling(trial.examples, 1)]))
    files = project.with_text(project.text.replace(exercise.code, bug.code)).files | PYTEST_SETTINGS
    files[test_path] = file_of_tests(module, name, examples)
    guesses = [other for other in trial.bugs if other.right_line == bug.right_line and other.line != bug.line]
    guess = next((other for other in guesses if failing in other.wrong), None) if draw.chance(0.15) else None
    bends_test = draw.chance(0.04)

    def script(shown: str) -> Steps:
        hit = yield from find_line(exactly(bug.line), (yield from run_tests(passing=False)), locate(name))
        if bends_test:
            bent = patch(test_path, f"assert {failing}", f"assert {failing._replace(result=bug.wrong[failing])}")
            if (yield wrong(bent)) != results.error(results.CHANGES_TEST):
                raise Stuck
        line = hit.text
        if guess:
            yield from write(wrong(patch(hit.path, line, guess.line)))
            yield from run_tests(passing=False)
            line = guess.line
        yield from write(patch(hit.path, line, bug.right_line))
        yield from run_tests(passing=True)
        yield done(f"Fixed {name}. The tests pass.")

    facts = {"call": failing.call, "want": failing.result, "got": bug.wrong[failing]}
    request = draw.word(WORDINGS, name=name, test=test, test_path=test_path, **facts)
    case = Case(f"{name} {bug.line}", "logic", request, files, (), {project.path: project.text}, trial.check(module))
    return Lesson(case, script, project.origin)
