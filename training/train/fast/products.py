"""Matrix products by the fastest library at hand."""

from functools import cache

import torch
from torch import Tensor


@cache
def onednn_is_faster() -> bool:
    """Torch gives float32 products to MKL, which leaves AVX-512 unused on AMD processors. oneDNN uses it."""
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left @ right + bias, outside autograd."""
    if _for_onednn(left):
        return torch.ops.mkldnn._linear_pointwise.default(left, right.t(), bias, "none", [], "")
    return torch.mm(left, right) if bias is None else torch.addmm(bias, left, right)


def add_product(total: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """total += left @ right, outside autograd."""
    if total.dtype != left.dtype or _for_onednn(left):
        return total.add_(product(left, right))
    return total.addmm_(left, right)


def _for_onednn(left: Tensor) -> bool:
    return left.dtype == torch.float32 and left.is_cpu and onednn_is_faster()
