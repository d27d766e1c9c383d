"""Finding traces that repeat an earlier one, or that hold a task from an evaluation suite."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from functools import cache
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from python_vibe.formats.trace import Trace
from training.dataset import recorded
from training.dataset.shingles import Words

# A copy agrees with its original in all three: what was asked, what the model did, and what it saw.
# Each has the words in a shingle and the least Jaccard similarity.
_ALIKE = {"did": (3, 0.85), "asked": (1, 0.5), "saw": (3, 0.6)}
_SAME_REQUEST = 0.8
_HASHES, _BAND = 128, 8
_BUCKET = 64

_QUOTE_WORDS = 8
_QUOTE_SHARE = 0.7
_QUOTE_SHINGLES = 60

_WORD, _WORD_OR_MARK, _LETTERS = Words(r"\w"), Words(r"\w", marks=True), Words(r"[^\W\d]")


class Lesson(NamedTuple):
    """Synthetic traces come from templates, so one word of an action or a file can be the whole lesson."""

    digest: bytes
    asked: set[str]


# What a trace's copies are known by: a synthetic trace's lesson, or any other's MinHash sketch.
Signature = Lesson | np.ndarray


def signature_of(trace: Trace) -> Signature:
    parts = _parts(trace)
    if trace.source != "synthetic":
        return np.stack([_sketch(parts[part], words) for part, (words, _) in _ALIKE.items()])
    digest = blake2b(" ".join(" ".join([*parts["did"], *parts["saw"]]).split()).encode()).digest()
    return Lesson(digest, set(_WORD.findall("\n".join(parts["asked"]).lower())))


class Copies:
    """The signatures of the traces so far. A sketch is found again by bands of its part for the model's turns."""

    def __init__(self) -> None:
        self._buckets: defaultdict[bytes, deque[np.ndarray]] = defaultdict(lambda: deque(maxlen=_BUCKET))
        self._requests: defaultdict[bytes, deque[set[str]]] = defaultdict(lambda: deque(maxlen=_BUCKET))

    def seen_before(self, signature: Signature) -> bool:
        return self._same_lesson(signature) if isinstance(signature, Lesson) else self._alike(signature)

    def _same_lesson(self, lesson: Lesson) -> bool:
        earlier = self._requests[lesson.digest]
        if any(len(lesson.asked & other) >= _SAME_REQUEST * len(lesson.asked | other) for other in earlier):
            return True
        earlier.append(lesson.asked)
        return False

    def _alike(self, sketch: np.ndarray) -> bool:
        buckets = [self._buckets[band.tobytes()] for band in sketch[0].reshape(-1, _BAND)]
        least = [similarity for _, similarity in _ALIKE.values()]
        earlier = [other for bucket in buckets for other in bucket]
        if earlier and ((np.stack(earlier) == sketch).mean(axis=2) >= least).all(axis=1).any():
            return True
        for bucket in buckets:
            bucket.append(sketch)
        return False


class HeldOut:
    """The requests and source files of the evaluation suites. Digits are ignored, and with them line numbers."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._short: set[tuple[str, ...]] = set()
        self._needed: list[float] = []
        self._owners: defaultdict[int, list[int]] = defaultdict(list)
        for words, text in {_words(text): text for text in texts}.items():
            if len(words) < _QUOTE_WORDS:
                self._short.add(words)
                continue
            shingles = {shingle for some in _LETTERS.shingles([text], _QUOTE_WORDS) for shingle in some.tolist()}
            for shingle in shingles:
                self._owners[shingle].append(len(self._needed))
            self._needed.append(min(_QUOTE_SHARE * len(shingles), _QUOTE_SHINGLES))
        self._short.discard(())
        self._known = np.array(sorted(self._owners), dtype=np.uint64)

    def quoted_in(self, trace: Trace) -> bool:
        """A text of a few words counts only as a whole request, since it may well be boilerplate."""
        requests = (message.content for message in trace.messages if message.role == "user")
        if any(_words(re.match(r"(?:Task: |Question: |)(.*)", text)[1]) in self._short for text in requests):  # type: ignore[index]
            return True
        found: set[int] = set()
        for some in _LETTERS.shingles((text for part in _parts(trace).values() for text in part), _QUOTE_WORDS):
            nearest = some.take(np.searchsorted(some, self._known), mode="clip")
            found.update(self._known[nearest == self._known].tolist())
        shared = Counter(owner for shingle in found for owner in self._owners[shingle])
        return any(count >= self._needed[owner] for owner, count in shared.items())


def _words(text: str) -> tuple[str, ...]:
    return tuple(_LETTERS.findall(text.lower()))


@cache
def _factors() -> np.ndarray:
    return np.random.RandomState(0).randint(0, 2**64, (_HASHES, 1), dtype=np.uint64) | np.uint64(1)


def _sketch(texts: list[str], words: int) -> np.ndarray:
    least = np.full(_HASHES, 2**64 - 1, dtype=np.uint64)
    for hashes in (_WORD_OR_MARK if words > 1 else _WORD).shingles(texts, words):
        for start in range(0, len(hashes), 1024):
            np.minimum(least, (_factors() * hashes[start : start + 1024]).min(axis=1), out=least)
    return (least >> np.uint64(16)).astype(np.uint32)


def _parts(trace: Trace) -> dict[str, list[str]]:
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
    return {part: [text.replace(folder, "") for text in texts] for part, texts in parts.items()}


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    else:
        yield str(value)
