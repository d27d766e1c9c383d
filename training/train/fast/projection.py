"""LoRA linear layers that read the same input, computed as one, with a hand-written backward pass."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from peft.tuners.lora import LoraLayer
from torch import Tensor
from torch.nn.functional import silu

from training.train.fast.products import add_product, product
from training.train.fast.weights import joined_bias, joined_weight
from training.train.fast.workers import worker_index


def base_of(layer: Any) -> Any:
    return layer.base_layer if isinstance(layer, LoraLayer) else layer


def factors_of(layer: Any) -> list[Tensor]:
    """The parameters A and B of a layer's active adapter, or nothing."""
    if not isinstance(layer, LoraLayer):
        return []
    return [factor[name].weight for name in layer.active_adapters for factor in (layer.lora_A, layer.lora_B)]


class Projection:
    """y = x W' + (x A') B, where A stacks the layers' first factors and B holds their second on its diagonal.

    A and B are copies in the compute type, which the caller refreshes through `copies` before each step.
    Gradients add up in float32 in `gradients`, still to be multiplied by `scales`; B's copy is scaled likewise.
    """

    def __init__(self, layers: Sequence[Any], dtype: torch.dtype) -> None:
        bases = [base_of(layer) for layer in layers]
        self.weight = joined_weight(bases, dtype)
        self.bias = joined_bias(bases, dtype)
        self.parameters = [factor for layer in layers for factor in factors_of(layer)]
        rank = sum(len(first) for first in self.parameters[::2])
        widths = bases[0].in_features, sum(base.out_features for base in bases)
        self.a, self.b = (torch.zeros(rank, width, dtype=dtype, device=bases[0].weight.device) for width in widths)
        # The gradients of A and B, for each worker.
        self.totals: dict[int, list[Tensor]] = defaultdict(self._zeros)
        # Autograd visits a function only if an input wants a gradient, and the first layer's input wants none.
        self.anchor = torch.empty(0, requires_grad=bool(rank))
        self.copies: list[Tensor] = []
        self.gradients: list[Tensor] = []
        self.scales: list[float] = []
        row = column = 0
        for layer, base in zip(layers, bases, strict=True):
            if factors := factors_of(layer):
                rows, columns = slice(row, row + len(factors[0])), slice(column, column + base.out_features)
                self.copies += [self.a[rows], self.b[rows, columns].t()]
                self.gradients += [self.totals[0][0][rows], self.totals[0][1][rows, columns].t()]
                self.scales += [1.0, float(layer.scaling[layer.active_adapters[0]])]
                row = rows.stop
            column += base.out_features

    def __call__(self, x: Tensor) -> Tensor:
        return _Project.apply(x, self.anchor, self)

    def after_gate(self, gate_and_up: Tensor) -> Tensor:
        """The projection of silu(gate) * up, keeping neither factor of that product for the backward pass."""
        return _GateAndProject.apply(gate_and_up, self.anchor, self)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor | None]:
        y = product(x, self.weight().t(), self.bias)
        if not self.parameters:
            return y, None
        low = product(x, self.a.t())
        return add_product(y, low, self.b), low

    def backward(self, dy: Tensor, x: Tensor, low: Tensor | None, wants_dx: bool) -> Tensor | None:
        dx = product(dy, self.weight()) if wants_dx else None
        if low is None:
            return dx
        d_low = product(dy, self.b.t())
        a_total, b_total = self.totals[worker_index()]
        add_product(a_total, d_low.t(), x)
        add_product(b_total, low.t(), dy)
        return None if dx is None else add_product(dx, d_low, self.a)

    def gather(self) -> None:
        """Bring the other workers' totals into `gradients`."""
        for index in sorted(self.totals)[1:]:
            torch._foreach_add_(self.totals[0], self.totals[index])

    def _zeros(self) -> list[Tensor]:
        return [torch.zeros_like(factor, dtype=torch.float32) for factor in (self.a, self.b)]


class _Project(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, anchor: Tensor, projection: Projection) -> Tensor:
        y, low = projection.forward(x)
        context.save_for_backward(x, low)
        context.projection = projection
        return y

    @staticmethod
    def backward(context: Any, dy: Tensor) -> tuple[Tensor | None, None, None]:
        x, low = context.saved_tensors
        return context.projection.backward(dy.contiguous(), x, low, context.needs_input_grad[0]), None, None


class _GateAndProject(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, both: Tensor, anchor: Tensor, projection: Projection) -> Tensor:
        gate, up = both.chunk(2, dim=1)
        y, low = projection.forward(silu(gate).mul_(up))
        context.save_for_backward(both, low)
        context.projection = projection
        return y

    @staticmethod
    def backward(context: Any, dy: Tensor) -> tuple[Tensor, None, None]:
        both, low = context.saved_tensors
        gate, up = both.chunk(2, dim=1)
        opened = silu(gate)
        dx = context.projection.backward(dy.contiguous(), opened * up, low, True)
        d_both = torch.empty_like(both)
        d_gate, d_up = d_both.chunk(2, dim=1)
        torch.mul(dx, opened, out=d_up)
        torch.ops.aten.silu_backward.grad_input(dx.mul_(up), gate, grad_input=d_gate)
        return d_both, None, None
