"""Generated tasks for evaluation, from modules, exercises and wordings that training never gets."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from python_vibe.formats.trace import Trace
from training.cases import Case
from training.synth.kinds import KINDS
from training.synth.make import make_tasks
from training.synth.sources import default_sources

EXAMPLE_KINDS = ("locate", "constant", "vague")
EXAMPLE_CHOICES = 4


def held_out_cases(split: Literal["dev", "test"], per_kind: int, kinds: Sequence[str] = tuple(KINDS)) -> list[Case]:
    """The same tasks on every run with one version of Python. Each has been solved by its script."""
    made = make_tasks(default_sources(), kinds, per_kind * len(kinds), split, 0, Counter())
    cases = sorted((item.case for item in made if item.case), key=lambda case: kinds.index(case.kind))
    numbers = Counter[str]()
    named = []
    for case in cases:
        numbers[case.kind] += 1
        named.append(replace(case, id=f"{split}-{case.kind}-{numbers[case.kind]}"))
    return named


def worked_examples() -> list[Trace]:
    """A few short training traces, to show an untuned model how the actions are used."""
    count = EXAMPLE_CHOICES * len(EXAMPLE_KINDS)
    traces = [made.trace for made in make_tasks(default_sources(), EXAMPLE_KINDS, count, "train", 0, Counter())]
    by_length = sorted(filter(None, traces), key=lambda trace: len(str(trace.messages)))
    return [next(trace for trace in by_length if trace.kind == kind) for kind in EXAMPLE_KINDS]
