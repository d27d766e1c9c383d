"""The text inside a file of weights."""

from pathlib import Path
from typing import BinaryIO

_STRING, _ARRAY = 8, 9
# The bytes of each of GGUF's other types, which are numbers.
_SIZES = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}


def metadata_of(path: Path) -> dict[str, str]:
    if path.suffix == ".gguf":
        return _of_gguf(path)
    from safetensors import safe_open

    with safe_open(path, "numpy") as file:
        return file.metadata() or {}


def _of_gguf(path: Path) -> dict[str, str]:
    """Without the vocabulary, which is the base's own and holds names of every kind.

    The `gguf` package's reader makes arrays for each token, and takes many seconds over a real vocabulary.
    """
    with path.open("rb") as file:
        file.seek(16)  # past the magic number, the version and the count of tensors
        entries = {_text(file, _STRING): _text(file, _number(file, 4)) for _ in range(_number(file, 8))}
    return {key: text for key, text in entries.items() if not key.startswith("tokenizer.ggml.")}


def _text(file: BinaryIO, kind: int) -> str:
    if kind == _STRING:
        return file.read(_number(file, 8)).decode(errors="replace")
    if kind == _ARRAY:
        kind = _number(file, 4)
        return "\n".join(_text(file, kind) for _ in range(_number(file, 8)))
    file.read(_SIZES[kind])
    return ""


def _number(file: BinaryIO, size: int) -> int:
    return int.from_bytes(file.read(size), "little")
