"""The path for a model that cannot share prefixes: its own forward pass, one example at a time."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

import torch
from torch import Tensor

from training.examples import Example


class PlainPath:
    def __init__(self, model: Any, checkpointing: bool) -> None:
        self.model = model
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.selects_logits = "logits_to_keep" in signature(model.get_base_model().forward).parameters
        if checkpointing and model.supports_gradient_checkpointing:
            # transformers renamed this method.
            enable = getattr(model, "activation_checkpointing_enable", None) or model.gradient_checkpointing_enable
            enable({"use_reentrant": False})

    def gradients(self, examples: Sequence[Example], scale: float) -> tuple[float, list[Tensor]]:
        """The summed loss, and `scale` times its gradient for each of `parameters`."""
        self.model.train()
        total, gradients = 0.0, [torch.zeros_like(parameter) for parameter in self.parameters]
        for example in examples:
            loss = self._loss(example)
            torch._foreach_add_(gradients, torch.autograd.grad(loss * scale, self.parameters, materialize_grads=True))
            total += loss.item()
        return total, gradients

    def loss(self, examples: Sequence[Example]) -> float:
        self.model.eval()
        for module in self.model.modules():
            # Outside training, bitsandbytes repacks a layer's weights for some CPUs, and it can no longer be trained.
            if type(module).__name__ == "Linear4bit":
                module.train()
        with torch.no_grad():
            return sum(self._loss(example).item() for example in examples)

    def _loss(self, example: Example) -> Tensor:
        ids = torch.tensor(example.ids, device=self.model.device)
        sources = torch.tensor(example.mask[1:], device=ids.device).nonzero()[:, 0]
        if self.selects_logits:
            logits = self.model(input_ids=ids[None], use_cache=False, logits_to_keep=sources).logits[0]
        else:
            logits = self.model(input_ids=ids[None], use_cache=False).logits[0, sources]
        return torch.nn.functional.cross_entropy(logits.float(), ids[sources + 1], reduction="sum")
