"""The user's rules and forgets as the later stages see them: by the ids of traces, wherever their file is now."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from training.collect.choices import Choices, all_choices, joined, place_of, require_choices
from training.redact import Rules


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
        """The rules that an earlier release stored. They do not say which traces they are for."""
        return [name for name, choices in self._known.items() if choices.places == [name]]

    def is_forgotten(self, id: str) -> bool:
        return id in self._forgotten

    def rules(self, id: str, names: Sequence[str] = ()) -> Rules:
        """The rules for a trace, together with those of `names`."""
        return self._joined(tuple(dict.fromkeys(filter(None, [*self._by_trace.get(id, ()), *names]))))

    def summary(self) -> list[object]:
        """All that decides what the other methods return for traces that exist."""
        return [[choices.rules, [gone.id for gone in choices.forgotten]] for choices in self._known.values()]

    def _join(self, names: tuple[str, ...]) -> Rules:
        return joined(Choices(rules=self._known[name].rules) for name in names).rules
