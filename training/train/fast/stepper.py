"""The loss and gradients of one optimiser step."""

from collections.abc import Sequence
from typing import Any

import torch

from training.examples import Example
from training.train.fast.plain import PlainPath
from training.train.fast.shared import SharedPath
from training.train.fast.support import obstacle

# float16 loses small gradients unless the summed loss is scaled up. A step that overflows is redone at the next scale.
FLOAT16_SCALES = (2.0**6, 1.0, 2.0**-6)


class Stepper:
    """Trains a peft model that is already on its device, in the type that its base was loaded in.

    The model stays a plain peft model throughout. `pass_tokens` overrides how many tokens run together.
    """

    def __init__(self, model: Any, *, checkpointing: bool = False, pass_tokens: int | None = None) -> None:
        # Why every example runs by itself, or None when prefixes are shared.
        self.obstacle = obstacle(model)
        self._path = PlainPath(model, checkpointing) if self.obstacle else SharedPath(model, checkpointing, pass_tokens)
        self._scales = FLOAT16_SCALES if model.get_input_embeddings().weight.dtype == torch.float16 else (1.0,)

    def backward(self, examples: Sequence[Example], normaliser: float) -> float:
        """Add the gradients of the summed target loss / normaliser to each parameter's .grad, and return that loss."""
        for scale in self._scales:
            loss, gradients = self._path.gradients(examples, scale)
            if scale == self._scales[-1] or torch.nn.utils.get_total_norm(gradients).isfinite():
                break
        torch._foreach_div_(gradients, scale * normaliser)
        for parameter, gradient in zip(self._path.parameters, gradients, strict=True):
            parameter.grad = gradient.to(parameter.dtype) if parameter.grad is None else parameter.grad.add_(gradient)
        return loss / normaliser

    def loss(self, examples: Sequence[Example]) -> float:
        """The summed target loss, without gradients."""
        return self._path.loss(examples)
