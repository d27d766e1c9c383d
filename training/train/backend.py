"""What a back end is given and what it provides. Every number that steers optimisation is decided here, once."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from python_vibe.errors import UserError
from training.adapter import Tensors
from training.examples import Example
from training.recipe import Recipe, Train

ADAM_BETAS = (0.9, 0.999)
ADAM_EPSILON = 1e-8
# How torch's CPU and CUDA allocators, and MLX's, say so.
OUT_OF_MEMORY = re.compile(r"out of memory|allocate memory|not enough memory|insufficient memory|malloc\]", re.I)

# Takes a step's loss and its gradient norm before clipping. Returns whether to go on.
AfterStep = Callable[[float, float], bool]


@dataclass(frozen=True)
class Step:
    examples: list[Example]
    learning_rate: float

    @property
    def supervised(self) -> int:
        """The divisor of the step's summed loss."""
        return count_supervised(self.examples)


class Backend(Protocol):
    def weights(self) -> Tensors: ...

    def moments(self) -> tuple[Tensors, Tensors]:
        """AdamW's running means of the gradients and of their squares."""

    def restore(self, weights: Tensors, moments: tuple[Tensors, Tensors], steps_done: int) -> None: ...

    def loss(self, examples: Sequence[Example]) -> float:
        """Summed over the supervised tokens."""

    def train(self, steps: Sequence[Step], after_step: AfterStep) -> None: ...


@contextmanager
def loading(recipe: Recipe, *complaints: type[Exception]) -> Iterator[None]:
    """Turn a library's complaints about the base model's files into one line."""
    try:
        yield
    except complaints as error:
        if OUT_OF_MEMORY.search(str(error)):
            raise MemoryError from error
        reason = str(error).strip().partition("\n")[0].rstrip(".: ")
        raise UserError(f"cannot load {recipe.base_model}: {reason}. Check base_model, or download it again.") from None


def count_supervised(examples: Sequence[Example]) -> int:
    return sum(sum(example.mask) for example in examples)


def learning_rate(settings: Train, step: int, total: int) -> float:
    """The rate of a step, counted from 0."""
    climb = math.ceil(round(settings.warmup * total, 6))
    if step < climb:
        return settings.learning_rate * (step + 1) / (climb + 1)
    cosine = (1 + math.cos(math.pi * (step - climb) / max(total - climb - 1, 1))) / 2
    return settings.learning_rate * (settings.final_rate + (1 - settings.final_rate) * cosine)


def steps_of(plan: Sequence[Sequence[int]], examples: Sequence[Example], settings: Train) -> list[Step]:
    return [
        Step([examples[index] for index in indices], learning_rate(settings, number, len(plan)))
        for number, indices in enumerate(plan)
    ]


def start_afresh(backend: Backend, seed: int) -> None:
    """LoRA's usual start (A uniform, B zero), drawn here so that every back end and process gets the same one."""
    generator = np.random.default_rng(seed)
    zeros = {name: np.zeros_like(tensor) for name, tensor in backend.weights().items()}
    drawn = {
        name: (generator.uniform(-1, 1, zero.shape) / math.sqrt(zero.shape[1])).astype(np.float32)
        for name, zero in sorted(zeros.items())
        if name.endswith(".lora_A.weight")
    }
    backend.restore(zeros | drawn, (zeros, zeros), 0)
