"""How much of an adapter's update a written GGUF file holds.

A mild adapter changes predictions less than four-bit rounding does, so they cannot show that it was lost. The weights
can: over millions of them, rounding errors cancel along the update's own direction.
"""

import random
from pathlib import Path

import gguf
import numpy as np

from training.export.gguf_file import in_llama_cpp_order
from training.export.quantise import share_of, stored_bytes, tensor_types
from training.export.support import head_size_of
from training.export.weights import Weights

SAMPLED_TENSORS = 24


def update_share(file: Path, quant: str, weights: Weights) -> tuple[float, float] | None:
    """The share, and its standard error. None for an adapter that changes nothing."""
    types, rows = tensor_types(weights, quant), slice(2 * head_size_of(weights.config))
    starts, position = {}, file.stat().st_size
    for name, shape in reversed(weights.shapes.items()):
        position -= gguf.GGUFWriter.ggml_pad(stored_bytes(shape, types[name]), gguf.GGUF_DEFAULT_ALIGNMENT)
        starts[name] = position
    updates, changes = [], []
    for name in random.Random(0).sample(list(weights.updates), min(len(weights.updates), SAMPLED_TENSORS)):
        (b, a), kind = weights.updates[name], types[name]
        base, update = (in_llama_cpp_order(name, x, weights.config) for x in (weights.base(name)(rows), b[rows] @ a))
        stored = np.fromfile(file, np.uint8, stored_bytes(base.shape, kind), offset=starts[name])
        updates.append(update.ravel())
        changes.append(gguf.dequantize(stored, kind) - base.ravel())
    return share_of(np.concatenate(updates), np.concatenate(changes)) if any(map(np.any, updates)) else None
