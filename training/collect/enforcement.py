"""The user's rules and forgets as the later stages see them: by the ids of traces, wherever their file is now."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec

from python_vibe.formats.trace import read_jsonl
from training.collect.choices import Choices, all_choices, joined, place_of, require_choices, unplaced
from training.redact import Rules


class Origin(msgspec.Struct):
    id: str = ""
    rules: str = ""


class Enforcement:
    def __init__(self) -> None:
        self._known = all_choices()
        self._by_trace: dict[str, list[str]] = defaultdict(list)
        for name, choices in self._known.items():
            for id in choices.traces:
                self._by_trace[id].append(name)
        self._forgotten = {gone.id for choices in self._known.values() for gone in choices.forgotten}
        self._joined = lru_cache(self._join)

    def require(self, names: Iterable[str], made: Path) -> None:
        """Stop unless the choices of these names, which `made` was made with, can be found."""
        require_choices(names, self._known, made)

    def names_at(self, file: Path) -> list[str]:
        """The choices that were used for a file of traces at this path."""
        place = place_of(file)
        return [name for name, choices in self._known.items() if place in choices.places]

    def names_without_traces(self) -> list[str]:
        return list(unplaced(self._known))

    def is_forgotten(self, id: str) -> bool:
        return id in self._forgotten

    def holds_forgotten(self, file: Path) -> bool:
        return bool(self._forgotten) and any(origin.id in self._forgotten for _, _, origin in self.lines(file))

    def lines(self, file: Path) -> Iterator[tuple[int, bytes, Origin]]:
        """Each row or trace of a file, with its number. Stops at one whose choices cannot be found."""
        for number, line in read_jsonl(file, msgspec.Raw, "a row or a trace"):
            origin = Origin()
            # The user's own rows may have ids of any type.
            with suppress(msgspec.ValidationError):
                origin = msgspec.json.decode(line, type=Origin)
            self.require([origin.rules], file)
            yield number, bytes(line), origin

    def rules(self, id: str, names: Sequence[str] = ()) -> Rules:
        """The rules for a trace, together with those of `names`."""
        return self._joined(tuple(dict.fromkeys(filter(None, [*self._by_trace.get(id, ()), *names]))))

    def summary(self) -> list[object]:
        """All that decides what the other methods return for traces that exist."""
        return [[choices.rules, [gone.id for gone in choices.forgotten]] for choices in self._known.values()]

    def _join(self, names: tuple[str, ...]) -> Rules:
        return joined(Choices(rules=self._known[name].rules) for name in names).rules
