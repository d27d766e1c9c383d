"""The lines of each file that a log has shown, kept true as the session changes them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Stretch(NamedTuple):
    """Consecutive lines of a file."""

    first: int
    lines: list[str]


class Quote(NamedTuple):
    """Where some text stands: the stretch around it, and the numbers of its first and last line."""

    within: Stretch
    first: int
    last: int


class KnownLines:
    def __init__(self) -> None:
        self._lines: dict[str, dict[int, str]] = {}
        # How many lines each file has, where that is known.
        self.totals: dict[str, int] = {}

    def of(self, path: str) -> dict[int, str]:
        return self._lines.get(path, {})

    def paths(self) -> list[str]:
        return list(self._lines)

    def add(self, path: str, first: int, lines: Sequence[str], total: int | None = None) -> None:
        """If they contradict what was known, the file has changed unseen, and the rest is forgotten."""
        known = self.of(path)
        if any(known.get(number, line) != line for number, line in enumerate(lines, first)) or (
            total and first == 1 and total == len(lines)
        ):
            self.forget(path)
        self._lines.setdefault(path, {}).update(enumerate(lines, first))
        if total:
            self.totals[path] = total
        elif self.totals.get(path, 0) < first + len(lines) - 1:
            self.totals.pop(path, None)

    def forget(self, path: str) -> None:
        self._lines.pop(path, None)
        self.totals.pop(path, None)

    def stretches(self, path: str) -> Iterator[Stretch]:
        known = self.of(path)
        for first in sorted(number for number in known if number - 1 not in known):
            lines: list[str] = []
            while (line := known.get(first + len(lines))) is not None:
                lines.append(line)
            yield Stretch(first, lines)

    def find(self, path: str, text: str) -> Quote | None:
        for stretch in self.stretches(path):
            whole = "\n".join(stretch.lines)
            if (at := whole.find(text)) >= 0:
                first = stretch.first + whole.count("\n", 0, at)
                return Quote(stretch, first, first + text.count("\n"))
        return None

    def replace(self, path: str, quote: Quote | None, old: str, new: str) -> None:
        """Apply a patch. If its place is unknown, so are the numbers of all the lines that it may have moved."""
        growth = new.count("\n") - old.count("\n")
        if quote is None:
            touched = set(old.split("\n"))
            kept = {} if growth else {number: line for number, line in self.of(path).items() if line not in touched}
        else:
            known = self.of(path)
            text = "\n".join(known[number] for number in range(quote.first, quote.last + 1)).replace(old, new, 1)
            lines = text.split("\n") if text else []
            growth = len(lines) - (quote.last - quote.first + 1)
            kept = {number: line for number, line in known.items() if number < quote.first}
            kept.update(enumerate(lines, quote.first))
            kept.update((number + growth, line) for number, line in known.items() if number > quote.last)
        self._lines[path] = kept
        if path in self.totals:
            self.totals[path] += growth

    def append(self, path: str, text: str) -> None:
        if total := self.totals.get(path):
            lines = text.split("\n")
            self.add(path, total + 1, lines, total + len(lines))
