"""The loss and gradients of one optimiser step."""

from collections.abc import Sequence
from typing import Any

import torch

from training.examples import Example


class Stepper:
    def __init__(self, model: Any, *, checkpointing: bool = False) -> None:
        self.model = model
        if checkpointing:
            model.gradient_checkpointing_enable({"use_reentrant": False})

    def backward(self, examples: Sequence[Example], normaliser: float) -> float:
        self.model.train()
        total = 0.0
        for example in examples:
            loss = self._loss(example) / normaliser
            loss.backward()
            total += loss.item()
        return total

    def loss(self, examples: Sequence[Example]) -> float:
        with torch.no_grad():
            return sum(self._loss(example).item() for example in examples)

    def _loss(self, example: Example) -> torch.Tensor:
        ids = torch.tensor(example.ids, device=self.model.device)
        sources = torch.tensor(example.mask[1:], device=ids.device).nonzero()[:, 0]
        logits = self.model(input_ids=ids[None, :-1], logits_to_keep=sources, use_cache=False).logits[0]
        return torch.nn.functional.cross_entropy(logits.float(), ids[sources + 1], reduction="sum")
