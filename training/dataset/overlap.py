"""Finding traces that repeat an earlier one, or that hold a task from an evaluation suite."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import islice
from typing import Any
from zlib import crc32

import numpy as np

from python_vibe.formats.trace import Trace
from training.dataset import recorded

# A copy agrees with its original in all three: what was asked, what the model did, and what it saw.
# Each has the words in a shingle and the least Jaccard similarity.
_ALIKE = {"did": (3, 0.85), "asked": (1, 0.5), "saw": (3, 0.6)}
_SAME_REQUEST = 0.8
_HASHES, _BAND = 128, 8
_BUCKET = 64

_QUOTE_WORDS = 8
_QUOTE_SHARE = 0.7
_QUOTE_SHINGLES = 60


class Copies:
    """MinHash sketches of the traces so far, found again by bands of the sketch of the model's turns."""

    def __init__(self) -> None:
        self._factors = np.random.RandomState(0).randint(0, 2**64, (_HASHES, 1), dtype=np.uint64) | np.uint64(1)
        self._buckets: defaultdict[bytes, deque[np.ndarray]] = defaultdict(lambda: deque(maxlen=_BUCKET))
        self._requests: defaultdict[bytes, deque[set[str]]] = defaultdict(lambda: deque(maxlen=_BUCKET))

    def seen_before(self, trace: Trace) -> bool:
        parts = _parts(trace)
        return self._same_lesson(parts) if trace.source == "synthetic" else self._alike(parts)

    def _same_lesson(self, parts: dict[str, str]) -> bool:
        """Synthetic traces come from templates, so one word of an action or a file can be the whole lesson."""
        asked = set(re.findall(r"\w+", parts["asked"].lower()))
        earlier = self._requests[blake2b(" ".join(f"{parts['did']} {parts['saw']}".split()).encode()).digest()]
        if any(len(asked & other) >= _SAME_REQUEST * len(asked | other) for other in earlier):
            return True
        earlier.append(asked)
        return False

    def _alike(self, parts: dict[str, str]) -> bool:
        sketch = np.stack([self._sketch(parts[part], words) for part, (words, _) in _ALIKE.items()])
        buckets = [self._buckets[band.tobytes()] for band in sketch[0].reshape(-1, _BAND)]
        least = [similarity for _, similarity in _ALIKE.values()]
        earlier = [other for bucket in buckets for other in bucket]
        if earlier and ((np.stack(earlier) == sketch).mean(axis=2) >= least).all(axis=1).any():
            return True
        for bucket in buckets:
            bucket.append(sketch)
        return False

    def _sketch(self, text: str, words: int) -> np.ndarray:
        tokens = re.findall(r"\w+|[^\w\s]" if words > 1 else r"\w+", text.lower())
        hashes = np.array(list(_shingles(tokens, words)), dtype=np.int64).view(np.uint64)
        parts = np.array_split(hashes, len(hashes) // 8192 + 1)
        least = np.min([(self._factors * part).min(axis=1) for part in parts], axis=0)
        return (least >> np.uint64(16)).astype(np.uint32)


class HeldOut:
    """The requests and source files of the evaluation suites. Digits are ignored, and with them line numbers."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._short: set[tuple[str, ...]] = set()
        self._needed: list[float] = []
        self._owners: defaultdict[int, list[int]] = defaultdict(list)
        for words in {_words(text) for text in texts}:
            if len(words) < _QUOTE_WORDS:
                self._short.add(words)
                continue
            shingles = _shingles(words, _QUOTE_WORDS)
            for shingle in shingles:
                self._owners[shingle].append(len(self._needed))
            self._needed.append(min(_QUOTE_SHARE * len(shingles), _QUOTE_SHINGLES))
        self._short.discard(())

    def quoted_in(self, trace: Trace) -> bool:
        """A text of a few words counts only as a whole request, since it may well be boilerplate."""
        requests = (message.content for message in trace.messages if message.role == "user")
        if any(_words(re.match(r"(?:Task: |Question: |)(.*)", text)[1]) in self._short for text in requests):  # type: ignore[index]
            return True
        found = _shingles(_words("\n".join(_parts(trace).values())), _QUOTE_WORDS) & self._owners.keys()
        shared = Counter(owner for shingle in found for owner in self._owners[shingle])
        return any(count >= self._needed[owner] for owner, count in shared.items())


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W\d]+", text.lower()))


def _shingles(words: Iterable[str], length: int) -> set[int]:
    """Python salts the hashes of strings, but not of tuples of numbers."""
    codes = list(map(crc32, map(str.encode, words)))
    runs = zip(*(islice(codes, start, None) for start in range(length)), strict=False)
    return set(map(hash, runs)) or {hash(tuple(codes))}


def _parts(trace: Trace) -> dict[str, str]:
    """What was asked, done and seen. The runner follows a request with skills and code, which count as seen."""
    parts: dict[str, list[str]] = {"asked": [], "saw": [], "did": []}
    for message in trace.messages:
        if message.role == "assistant":
            parts["did"].append(message.content)
            for call in message.tool_calls:
                parts["did"] += [call.name, *_strings(call.arguments())]
        elif message.role == "user" and trace.source in recorded.SOURCES:
            request, _, shown = message.content.partition("\n\n")
            parts["asked"].append(request)
            parts["saw"].append(shown)
        elif message.role != "system":
            parts["asked" if message.role == "user" else "saw"].append(message.content)
    folder = trace.project if "/" in trace.project[:3] or "\\" in trace.project else ""
    return {part: "\n".join(texts).replace(folder, "") for part, texts in parts.items()}


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    else:
        yield str(value)
