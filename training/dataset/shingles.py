"""Hashing every run of a few words in a text, with array operations and in bounded memory."""

import re
from collections.abc import Iterable, Iterator
from zlib import crc32

import numpy as np

# Characters that are hashed at once, so that a long session needs no more memory than a short one.
_STRETCH = 1 << 18
_SPACE = re.compile(r"\s")
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")
_PRIMES = np.array([11400714785074694791, 14029467366897019727, 2870177450012600261], dtype=np.uint64)
_CRC_TABLE = np.array([crc32(bytes([byte]), 0xFFFFFFFF) ^ 0xFFFFFFFF for byte in range(256)], dtype=np.uint32)
# Words of more bytes are too few to be worth an array.
_LONG = 24
_GAP, _MARK, _LETTER = range(3)


class Words:
    """A way to cut text into words: runs of `letter` and, with `marks`, each other visible character by itself."""

    def __init__(self, letter: str, *, marks: bool = False) -> None:
        self.findall = re.compile(rf"{letter}+|\S" if marks else f"{letter}+").findall
        self._is_letter = re.compile(letter).match
        kinds = [_LETTER if self._is_letter(chr(n)) else _MARK if self.findall(chr(n)) else _GAP for n in range(128)]
        self._kinds = bytes(kinds + [_LETTER] * 128)

    def shingles(self, texts: Iterable[str], length: int) -> Iterator[np.ndarray]:
        """The distinct hashes of the runs of `length` words, a stretch at a time. Fewer words in all make one run."""
        codes, is_short = np.empty(0, dtype=np.uint64), True
        for stretch in _stretches(texts):
            codes = np.concatenate([codes, self._checksums(stretch.lower())])
            if len(codes) >= length:
                hashes = np.sort(_run_hashes(codes, length))
                yield hashes[np.append(True, hashes[1:] != hashes[:-1])]
                codes, is_short = codes[len(codes) - length + 1 :], False
        if is_short:
            yield _run_hashes(codes, len(codes))

    def _checksums(self, text: str) -> np.ndarray:
        """The CRC-32 of each word."""
        data = (text if text.isascii() else _BEYOND_ASCII.sub(self._spaced, text)).encode()
        kinds = np.frombuffer(b"\0" + data.translate(self._kinds) + b"\0", dtype=np.uint8)
        is_edge = (kinds[1:] != kinds[:-1]) | (kinds[1:] == _MARK)
        edges = np.flatnonzero(is_edge)
        words = np.flatnonzero(kinds[1:][edges])
        starts, ends = edges[words], edges[words + 1]
        values, sums = np.frombuffer(data, dtype=np.uint8), np.full(len(starts), 0xFFFFFFFF, dtype=np.uint32)
        running: np.ndarray = sums
        left, at = np.arange(len(starts)), starts
        for _ in range(_LONG):
            sums[left] = running = _CRC_TABLE.take(running.astype(np.uint8) ^ values.take(at)) ^ (running >> 8)
            longer = np.flatnonzero(at + 1 < ends.take(left))
            left, at, running = left.take(longer), at.take(longer) + 1, running.take(longer)
            if not len(left):
                break
        sums = ~sums
        sums[left] = [crc32(data[start:end]) for start, end in zip(starts[left], ends[left], strict=True)]
        return sums.astype(np.uint64)

    def _spaced(self, run: re.Match[str]) -> str:
        """The same words, written so that every byte beyond ASCII can be taken for a letter."""
        before, after = ("" if self._is_letter(run[0][end]) else " " for end in (0, -1))
        return before + " ".join(self.findall(run[0])) + after


def _run_hashes(codes: np.ndarray, length: int) -> np.ndarray:
    """xxHash's rounds over each run. The results equal Python's hashes of the runs as tuples."""
    hashes = np.full(len(codes) - length + 1, _PRIMES[2])
    for start in range(length):
        hashes += codes[start : start + len(hashes)] * _PRIMES[1]
        hashes = (hashes << np.uint64(31) | hashes >> np.uint64(33)) * _PRIMES[0]
    return hashes + (_PRIMES[2] ^ np.uint64(length ^ 3527539))


def _stretches(texts: Iterable[str]) -> Iterator[str]:
    """The texts as lines of one text, which is cut at white space."""
    held: list[str] = []
    size = 0
    for text in texts:
        start = 0
        while size + len(text) - start > _STRETCH and (cut := _SPACE.search(text, start + max(1, _STRETCH - size))):
            yield "\n".join([*held, text[start : cut.start()]])
            held, size, start = [], 0, cut.start()
        held.append(text[start:])
        size += len(text) - start
    yield "\n".join(held)
