"""The frozen weights of linear layers that read the same input, as one matrix."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

# Up to this many weights, unpacking doubly quantised scales takes longer than the product, so they stay unpacked.
FEW_WEIGHTS = 2**24


def can_join(layers: Sequence[Any]) -> bool:
    if all(type(layer) is nn.Linear for layer in layers):
        return True
    return all(
        type(layer).__name__ == "Linear4bit"
        and layer.weight.dtype == torch.uint8
        and layer.weight.shape[1] == 1
        and layer.in_features * layer.out_features % layer.weight.quant_state.blocksize == 0
        for layer in layers
    )


def joined_weight(layers: Sequence[Any], dtype: torch.dtype) -> Callable[[], Tensor]:
    """A function that gives the stacked (out, in) matrix. 4-bit layers are unpacked anew at each call."""
    stored = _share_storage([layer.weight for layer in layers])
    if type(layers[0]) is nn.Linear:
        return lambda: stored
    from bitsandbytes.functional import QuantState, dequantize_4bit, dequantize_blockwise

    states = [layer.weight.quant_state for layer in layers]
    shape = torch.Size((sum(layer.out_features for layer in layers), layers[0].in_features))

    def joined_state() -> Any:
        scales = [dequantize_blockwise(s.absmax, s.state2) + s.offset if s.nested else s.absmax for s in states]
        first = states[0]
        return QuantState(torch.cat(scales).float(), shape, first.code, first.blocksize, first.quant_type, first.dtype)

    kept = joined_state() if shape.numel() <= FEW_WEIGHTS else None
    return lambda: dequantize_4bit(stored, kept or joined_state()).to(dtype)


def joined_bias(layers: Sequence[Any], dtype: torch.dtype) -> Tensor | None:
    if layers[0].bias is None:
        return None
    return torch.cat([layer.bias.data for layer in layers]).to(dtype)


def _share_storage(weights: Sequence[Tensor]) -> Tensor:
    """Stack the weights and make each a view of the stack, so that no memory is held twice."""
    if len(weights) == 1:
        return weights[0].data
    stack = torch.cat([weight.data for weight in weights])
    for weight, view in zip(weights, stack.split([len(weight) for weight in weights]), strict=True):
        weight.data = view
    return stack
