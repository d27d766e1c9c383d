"""Reading a file by lines or whole, and refusing a part too large to hold before it fills the memory."""

import errno
from collections.abc import Iterator
from typing import IO

MAX_BYTES = 512 << 20
_PIECE = 1 << 20


def read_lines(file: IO[bytes], name: object) -> Iterator[bytes]:
    while piece := file.readline(_PIECE):
        yield piece if piece.endswith(b"\n") else _joined(piece, _rest_of_line(file), name, "a line")


def _rest_of_line(file: IO[bytes]) -> Iterator[bytes]:
    while piece := file.readline(_PIECE):
        yield piece
        if piece.endswith(b"\n"):
            return


def read_whole(file: IO[bytes], name: object, start: bytes = b"") -> bytes:
    """The rest of the file, after a `start` that has been read already."""
    return _joined(start, iter(lambda: file.read(_PIECE), b""), name, "the file")


def _joined(start: bytes, rest: Iterator[bytes], name: object, what: str) -> bytes:
    pieces, size = [start], len(start)
    for piece in rest:
        pieces.append(piece)
        size += len(piece)
        if size > MAX_BYTES:
            raise OSError(errno.EFBIG, f"{what} is over the limit of {MAX_BYTES >> 20} MB. Split it.", str(name))
    return b"".join(pieces)
