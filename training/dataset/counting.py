"""Counting a text's tokens, exactly as the base's tokenizer would, while tokenising each distinct word only once."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

from training.dataset.stats import Size
from training.examples import Row, rendered, supervised_spans, tokenize

# A byte-level tokenizer splits text with a pattern, and no token crosses a split. GPT-2's pattern, and Qwen's and
# Llama 3's, look at nothing behind them, and always split at two kinds of place:
# between a visible ASCII character and a space,
_GAP = re.compile(r"[!-~](?= )")
# and where a run of ASCII letters, or of digits, meets another ASCII character. A word ends at such a place.
_WORD = re.compile(r"[^A-Za-z0-9]*+(?:[A-Za-z]++|[0-9]++|)(?:(?=[^\x00-\x7f])[^A-Za-z0-9]++(?:[A-Za-z]++|[0-9]++|))*+")
_PATTERNS = [
    rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|\p{{N}}{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
    for digits in ("", "{1,3}")
]
# In characters: what a cache may hold, what an entry costs beside its text, and how much is split into words at once.
_CACHE, _ENTRY, _STRETCH = 64 << 20, 100, 1 << 16


class TokenCounter:
    """Any tokenizer that is not known to split at those places gets each distinct text whole."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        backend = tokenizer.backend_tokenizer
        backend.no_truncation()
        backend.no_padding()
        self._by_words = _splits_at_words(backend)
        added = sorted((token.content for token in backend.get_added_tokens_decoder().values()), key=len, reverse=True)
        self._added = frozenset(added)
        self._around_added = re.compile(f"({'|'.join(map(re.escape, added)) or '(?!)'})")
        self._words = _Cache(lambda word: len(backend.encode(word, add_special_tokens=False)), _CACHE)
        self._parts = _Cache(self._count_part, _CACHE // 16)
        self._texts = _Cache(lambda text: sum(map(self._parts.__getitem__, self._split(text))), _CACHE // 16)
        self._starts = _Cache(lambda part: [start for start, _ in tokenize(part, tokenizer).offsets], _STRETCH)

    def count(self, text: str) -> int:
        return self._texts[text]

    def size(self, row: Row) -> Size:
        """The length of `examples.encode(row)`, and how much of it is supervised."""
        row, text = rendered(row, self.tokenizer)
        parts = list(self._split(text))
        places = [0, *accumulate(map(len, parts))]
        counts = map(self._parts.__getitem__, parts) if self._by_words else (len(self._starts[part]) for part in parts)
        before = [0, *accumulate(counts)]

        def token_at(place: int, *, inside: bool) -> int:
            """The first token that starts at or after a character or, if `inside`, the first one that holds it."""
            index = bisect_right(places, place) - 1
            if not (offset := place - places[index]):
                return before[index]
            starts = self._starts[parts[index]]
            return before[index] + bisect_left(starts, starts[bisect_right(starts, offset) - 1] if inside else offset)

        closing = parts[-1][self._starts[parts[-1]][-1] :] if before[-1] else ""
        supervised, reached = 0, 1
        for start, end in supervised_spans(row, self.tokenizer, text, closing):
            first, last = max(reached, token_at(start, inside=True)), token_at(end, inside=False)
            supervised, reached = supervised + max(0, last - first), max(reached, last)
        return Size(1, before[-1], supervised)

    def _split(self, text: str) -> Iterator[str]:
        """Parts that tokenise alone as they do together. Past its first gap, a turn has the same ones in any row."""
        if not self._by_words:
            yield text
            return
        for segment in self._around_added.split(text):
            start = 0
            gap = None if segment in self._added else _GAP.search(segment)
            while gap:
                yield segment[start : gap.end()]
                start, gap = gap.end(), _GAP.search(segment, gap.end() + _STRETCH)
            if segment:
                yield segment[start:]

    def _count_part(self, part: str) -> int:
        if part in self._added or not self._by_words:
            return len(tokenize(part, self.tokenizer))
        return sum(map(self._words.__getitem__, _WORD.findall(part)))


class _Cache(dict[str, Any]):
    """A function's results, which are all dropped when their texts pass a size."""

    def __init__(self, compute: Callable[[str], Any], characters: int) -> None:
        self._compute, self._most, self._held = compute, characters, 0

    def __missing__(self, text: str) -> Any:
        if self._held > self._most:
            self.clear()
            self._held = 0
        result = self[text] = self._compute(text)
        self._held += len(text) + _ENTRY
        return result


def _splits_at_words(backend: Any) -> bool:
    """Whether every step of the tokenizer is one that is known to respect `_GAP` and `_WORD`."""
    normalisers, splitters = _steps(backend.normalizer, "normalizers"), _steps(backend.pre_tokenizer, "pretokenizers")
    match [step for step in splitters if step["type"] != "Digits"]:
        case [{"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}]:
            pass
        case [
            {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False},
            {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False},
        ] if pattern in _PATTERNS:
            pass
        case _:
            return False
    return (
        all(step["type"] == "NFC" for step in normalisers)
        and not any(step.get("trim_offsets") for step in _steps(backend.post_processor, "processors"))
        and not backend.encode_special_tokens
        and not any(
            token.lstrip or token.rstrip or token.single_word or token.normalized
            for token in backend.get_added_tokens_decoder().values()
        )
    )


def _steps(stage: Any, key: str) -> list[dict[str, Any]]:
    settings = json.loads(stage.__getstate__()) if stage is not None else {key: []}
    return settings.get(key, [settings])
