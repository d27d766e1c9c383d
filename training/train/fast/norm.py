"""RMS normalisation with a frozen gain."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import rms_norm


class Norm(nn.Module):
    def __init__(self, norm: Any, dtype: torch.dtype) -> None:
        super().__init__()
        self.gain = norm.weight.data.to(dtype)
        self.epsilon = norm.variance_epsilon
        self.inverse = self.gain.reciprocal()
        # Torch has a fused kernel for GPUs only.
        self.by_hand = self.gain.is_cpu and bool(self.inverse.isfinite().all())

    def forward(self, x: Tensor) -> Tensor:
        return _FromOutput.apply(x, self) if self.by_hand else rms_norm(x, self.gain.shape, self.gain, self.epsilon)


class _FromOutput(torch.autograd.Function):
    """Keeps only its output for the backward pass, which the next layer keeps anyway."""

    @staticmethod
    def forward(context: Any, x: Tensor, norm: Norm) -> Tensor:
        exact = x.float()
        length = torch.linalg.vector_norm(exact, dim=-1, keepdim=True)
        factor = length.square_().div_(x.shape[-1]).add_(norm.epsilon).rsqrt_()
        y = (exact * factor).to(x.dtype).mul_(norm.gain)
        context.save_for_backward(y, factor.to(x.dtype))
        context.norm = norm
        return y

    @staticmethod
    def backward(context: Any, dy: Tensor) -> tuple[Tensor, None]:
        y, factor = context.saved_tensors
        along = torch.linalg.vecdot(dy, y).div_(-y.shape[-1])[..., None]
        return (y * context.norm.inverse).mul_(along).addcmul_(dy, context.norm.gain).mul_(factor), None
