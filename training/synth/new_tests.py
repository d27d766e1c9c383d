"""A test that a task asks for: where it goes, and the slips on the way to a passing one."""

import ast
import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from python_vibe.actions import appended
from python_vibe.project.import_lines import dotted
from training.synth.draw import Draw, NoTask
from training.synth.exercises.checks import file_of_tests, telling
from training.synth.exercises.exercise import Exercise
from training.synth.exercises.trials import Example, Trial
from training.synth.projects import Project
from training.synth.script import Steps, Stuck
from training.synth.steps import append, edit, patch, run_tests, write, wrong

PLACES = (
    " Tests (go|belong|live) in {path}.",
    " Put the test in {path}.",
    " Use {path} for it.",
    " (Add|Append) the test to {path}.",
    " The test file is {path}.",
    " See {path} for the other tests, and add it there.",
    " Extend {path}.",
)


@dataclass(frozen=True)
class NewTest:
    project: Project
    name: str
    example: Example
    path: str
    # The file's text beforehand, if the project has it.
    existing: str = ""

    @property
    def files(self) -> dict[str, str]:
        return {self.path: self.existing} if self.existing else {}

    @property
    def solution(self) -> dict[str, str]:
        text = self._text(self.example)
        return {self.path: appended(self.path, self.existing, text) if self.existing else text}

    @property
    def check(self) -> str:
        return f"assert project.tests_pass() and project.tests_need({self.project.path!r}, {self.name!r})"

    def place(self, draw: Draw) -> str:
        return draw.phrase(PLACES, path=self.path) if self.existing else ""

    def steps(self, slip: Example | None = None) -> Steps:
        """With a `slip`, the test first asserts that, fails, and is put right from what the runner says."""
        action = (append if self.existing else edit)(self.path, self._text(slip or self.example))
        yield from write(wrong(action) if slip else action)
        if slip:
            actual = re.search(r"(?m)^In fact (.*)", (yield from run_tests(passing=False)))
            if bool(actual) != (slip.call == self.example.call):
                raise Stuck
            yield from write(patch(self.path, f"assert {slip}", f"assert {actual[1] if actual else self.example}"))

    def _text(self, example: Example) -> str:
        return file_of_tests(dotted(self.project.path), self.name, [example])


def plan(draw: Draw, project: Project, name: str, example: Example, neighbour: Exercise) -> NewTest:
    """In a file of its own, or now and then in one that already tests a neighbour."""
    if neighbour.name == name:
        raise NoTask
    if not draw.chance(0.15):
        return NewTest(project, name, example, f"tests/test_{name.lstrip('_')}.py")
    existing = file_of_tests(dotted(project.path), neighbour.name, telling(draw.trial(neighbour).examples, 1))
    return NewTest(project, name, example, f"tests/test_{PurePosixPath(project.path).name}", existing)


def slip(draw: Draw, trial: Trial, example: Example) -> Example | None:
    """Half the time, what a small model might assert: a near miss, any value at hand, or too short a call."""
    if not draw.chance(0.5):
        return None
    arguments = example.arguments
    if len(arguments) > 1 and draw.chance(0.15):
        return example._replace(call=f"{example.call.partition('(')[0]}({', '.join(arguments[:-1])})")
    near = [bug.wrong[example] for bug in trial.bugs if example in bug.wrong]
    values = [*near[:3], arguments[0], *(other.result for other in trial.examples[:2])]
    right = ast.literal_eval(example.result)
    misses = [value.replace("'", '"') for value in values if ast.literal_eval(value) != right]
    return example._replace(result=draw.one_of(misses))
