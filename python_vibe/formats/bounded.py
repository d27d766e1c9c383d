"""Reading a file by lines or whole, and refusing a part too large to hold before it fills the memory."""

import errno
from collections.abc import Callable, Iterator
from typing import IO

MAX_BYTES = 512 << 20
_PIECE = 1 << 20


def read_lines(file: IO[bytes], name: object) -> Iterator[bytes]:
    def read_on() -> bytes:
        nonlocal piece
        piece = b"" if piece.endswith(b"\n") else file.readline(_PIECE)
        return piece

    while piece := file.readline(_PIECE):
        yield piece if piece.endswith(b"\n") else _joined(piece, read_on, name, "a line")


def read_whole(file: IO[bytes], name: object, start: bytes = b"") -> bytes:
    """The rest of the file, after a `start` that has been read already."""
    return _joined(start, lambda: file.read(_PIECE), name, "the file")


def _joined(start: bytes, read_on: Callable[[], bytes], name: object, what: str) -> bytes:
    pieces, size = [start], len(start)
    for piece in iter(read_on, b""):
        pieces.append(piece)
        size += len(piece)
        if size > MAX_BYTES:
            raise OSError(errno.EFBIG, f"{what} is over the limit of {MAX_BYTES >> 20} MB. Split it.", str(name))
    return b"".join(pieces)
