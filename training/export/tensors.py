"""Reading safetensors files a few rows at a time, so that no model has to fit in memory."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from safetensors import SafetensorError, safe_open

from python_vibe.errors import UserError

ALL = slice(None)
# numpy has no bfloat16, so those are read as their bits. U32 holds MLX's packed weights.
DTYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2", "U32": "<u4"}


class Tensors:
    def __init__(self, folder: Path, pattern: str) -> None:
        self._places: dict[str, LocalTensor] = {}
        for path in sorted(folder.glob(pattern)):
            try:
                with safe_open(path, "np"):  # checks the header against the file's size
                    self._places |= SafetensorsLocal(path).tensors
            except SafetensorError as error:
                raise UserError(f"{path} is damaged ({error}). Restore it, or download it again.") from None
        if not self._places:
            raise UserError(f"{folder} has no {pattern}.")
        self.shapes = {name: place.shape for name, place in self._places.items()}

    def read(self, name: str, rows: slice = ALL) -> np.ndarray:
        """In float32, or as bytes if the tensor is packed. The file is not mapped, so nothing stays resident."""
        place = self._places[name]
        if place.dtype not in DTYPES:
            raise UserError(f"export does not support {place.dtype} tensors, such as {name}.")
        dtype, (first, end, _) = np.dtype(DTYPES[place.dtype]), rows.indices(place.shape[0])
        width, data = math.prod(place.shape[1:]), place.data_range
        offset = data.offset + first * width * dtype.itemsize
        values = np.fromfile(data.filename, dtype, (end - first) * width, offset=offset).reshape(-1, *place.shape[1:])
        if place.dtype == "BF16":
            return np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
        return values.view(np.uint8) if place.dtype == "U32" else values.astype(np.float32, copy=False)


def row_blocks(shape: tuple[int, ...], values: int) -> Iterator[slice]:
    """Runs of whole rows, of about so many values each."""
    step = max(1, values // math.prod(shape[1:]))
    return (slice(first, first + step) for first in range(0, shape[0], step))
