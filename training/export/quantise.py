"""Choosing each tensor's stored type, and rounding float32 rows to it with llama.cpp's own routines."""

import ctypes
import math
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from threadpoolctl import ThreadpoolController

from training.export.tensors import row_blocks
from training.export.weights import Rows, Weights

# For rows that are no multiple of a type's block, as the 0.5B's 896 is none of 256.
FALLBACKS = {Type.Q4_K: Type.Q5_0, Type.Q6_K: Type.Q8_0, Type.Q5_0: Type.F16, Type.Q8_0: Type.F16}
# Small enough to stay in a core's cache from the read to the rounding.
BLOCK_VALUES = 2**18
MAX_GAIN = 4.0


def tensor_types(weights: Weights, quant: str) -> dict[str, Type]:
    return {name: _tensor_type(name, weights, quant) for name in weights.shapes}


def stored_bytes(shape: tuple[int, ...], kind: Type) -> int:
    return math.prod(gguf.quant_shape_to_byte_shape(shape, kind))


def encode(read: Rows, shape: tuple[int, ...], kind: Type) -> np.ndarray:
    """A whole tensor as rows of bytes, made on every core.

    llama.cpp's quantising tool would round a 16-bit file a second time, and hold all of it in memory.
    """
    out = np.empty((shape[0], stored_bytes(shape, kind) // shape[0]), np.uint8)
    quantise = _ggml_quantize_chunk()

    def fill(rows: slice) -> None:
        values = np.ascontiguousarray(read(rows), np.float32)
        quantise(kind, values.ctypes.data, out[rows].ctypes.data, 0, len(values), math.prod(shape[1:]), None)

    with _libraries().limit(limits=1, user_api="blas"), ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
        list(pool.map(fill, row_blocks(shape, BLOCK_VALUES)))
    return out


def encode_merged(weights: Weights, name: str, kind: Type) -> np.ndarray:
    gain_for = partial(_gain, kind) if weights.is_rounded and kind != Type.F16 else None
    return encode(weights.merged(name, gain_for), weights.shapes[name], kind)


def share_of(update: np.ndarray, change: np.ndarray) -> tuple[float, float]:
    """How much of `update` a noisy `change` holds, and the standard error of that."""
    size = np.square(update, dtype=np.float64).sum()
    spread = np.square((change - update) * update, dtype=np.float64).sum() ** 0.5
    return float((change * update).sum(dtype=np.float64) / size), float(spread / size)


def _gain(kind: Type, base: np.ndarray, update: np.ndarray) -> float:
    """The factor by which an update comes out of rounding whole, on average.

    Rounding is unbiased for ordinary weights. But where they already lie on a grid, many blocks fall back onto it:
    Q4_K loses about half of a small update to an MLX 4-bit base.
    """
    low, high, gain = 1 / MAX_GAIN, MAX_GAIN, 1.0
    for _ in range(8 if update.any() and np.isfinite(update).all() else 0):
        rounded = gguf.dequantize(encode((base + gain * update).__getitem__, base.shape, kind), kind)
        share, error = share_of(update, rounded - base)
        if abs(share - 1) < max(0.02, error):
            break
        low, high = (gain, high) if share < 1 else (low, gain)
        gain = (low * high) ** 0.5
    return gain


def _tensor_type(name: str, weights: Weights, quant: str) -> Type:
    shape = weights.shapes[name]
    if len(shape) == 1:
        return Type.F32
    kind = (Type.Q6_K if _is_sensitive(name, weights) else Type.Q4_K) if quant == "q4_k_m" else Type[quant.upper()]
    while shape[-1] % gguf.GGML_QUANT_SIZES[kind][0]:
        kind = FALLBACKS[kind]
    return kind


def _is_sensitive(name: str, weights: Weights) -> bool:
    """Q4_K_M gives six bits to the head, and to two matrices of the first, the last and every third other layer."""
    if not name.endswith((".v_proj.weight", ".down_proj.weight")):
        return name == weights.head
    layer, layers = int(name.split(".")[2]), weights.config["num_hidden_layers"]
    middle = range(layers // 8, 7 * layers // 8)
    return layer not in middle or layer in middle[2::3]


_libraries = cache(ThreadpoolController)


@cache
def _ggml_quantize_chunk() -> Any:
    from llama_cpp import llama_cpp

    function = llama_cpp.load_shared_library("ggml-base", llama_cpp._base_path).ggml_quantize_chunk
    function.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, *[ctypes.c_int64] * 3, ctypes.c_void_p]
    function.restype = ctypes.c_size_t
    return function
