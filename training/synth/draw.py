"""What a task kind draws on: projects, exercises and wording, all from one split and one random stream."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from random import Random
from typing import TypeVar

from python_vibe.safety import sandbox
from training.synth import modules
from training.synth.exercises import catalogue, harvest, settings
from training.synth.exercises.exercise import Exercise, module_text
from training.synth.exercises.trials import Trial, try_out
from training.synth.projects import Project, lay_out
from training.synth.sources import Source
from training.synth.splits import Split, share_of
from training.synth.wording import expand, word

# The share of exercises that are sought in the source. The rest come from the catalogue.
REAL_EXERCISES = 0.2
T = TypeVar("T")


class NoTask(Exception):
    """What was drawn has no place for the task. Another draw may."""


@dataclass(frozen=True)
class Draw:
    source: Source
    split: Split
    rng: Random
    # Decides a task's form. It repeats while the code is drawn again, so forms that seldom fit keep their share.
    form: Random
    run: sandbox.Run

    def chance(self, share: float) -> bool:
        return self.form.random() < share

    def one_of(self, options: Sequence[T]) -> T:
        if not options:
            raise NoTask
        return self.rng.choice(options)

    def word(self, templates: Sequence[str], **facts: str) -> str:
        if not (request := word(self.rng, share_of(templates, self.split), facts)):
            raise NoTask
        return request

    def phrase(self, templates: Sequence[str], **facts: str) -> str:
        """A sentence to add to a request."""
        return expand(self.one_of(share_of(templates, self.split) or templates), self.rng).format(**facts)

    def project(self) -> Project:
        """A stretch of a real module among a few others."""
        module = self.one_of(self.source.modules)
        if not (text := self._stretch(module)):
            raise NoTask
        return self._among_others(PurePosixPath(module).stem, text, f"{self.source.name}/{module}")

    def far_down(self, project: Project) -> Project:
        """Half the time with large line numbers, as in a real file of which only a definition is ever shown."""
        return project.with_text("\n" * self.one_of([0, self.rng.randint(100, 2500)]) + project.text)

    def settings(self) -> Project:
        """An application's settings module among real ones."""
        stem = self.rng.choice(["config", "settings", "constants", "defaults", "conf", "limits"])
        return self._among_others(stem, settings.module(self.rng, self.split), "")

    def exercise(self, *, described: bool = False) -> Exercise:
        """A small function that can be run. Only the catalogue's are `described` well enough to be written anew."""
        if not described and self.chance(REAL_EXERCISES):
            module = self.one_of(self.source.modules)
            if found := harvest.exercise(modules.statements(self.source.root / module), self.rng):
                return found._replace(origin=f"{self.source.name}/{module}")
            raise NoTask
        return catalogue.exercise(self.rng, self.split, annotated=not described and self.rng.random() < 0.2)

    def trial(self, exercise: Exercise) -> Trial:
        if trial := try_out(exercise, self.run):
            return trial
        raise NoTask

    def project_of(self, *exercises: Exercise, others: int = 2) -> Project:
        """A module that can be imported, with these functions and up to `others` more."""
        every = {item.name: item for item in exercises}
        for _ in range(self.rng.randint(0, others)):
            other = catalogue.exercise(self.rng, self.split)
            every.setdefault(other.name, other)
        text = module_text(self.rng.sample(list(every.values()), len(every)))
        return self._among_others("", text, exercises[0].origin)

    def _among_others(self, stem: str, text: str, origin: str) -> Project:
        others = self.rng.choices(self.source.modules, k=self.rng.choice([0, 1, 1, 2, 4]))
        texts = [(PurePosixPath(module).stem, self._stretch(module)) for module in others]
        return lay_out([(stem, text), *((stem, text) for stem, text in texts if text)], origin, self.rng)

    def _stretch(self, module: str) -> str:
        return modules.stretch(modules.statements(self.source.root / module), self.rng)
