"""Deciding what the output holds: each conversation once, whichever logs and earlier runs it came from."""

from collections import Counter
from dataclasses import dataclass

from training.collect.session import digest
from training.collect.spool import Entry


@dataclass(slots=True)
class Choice:
    entry: Entry
    id: str
    session: str
    copied: int = 0  # how many of its first messages another trace holds


def merge(stored: list[Entry], fresh: list[Entry], skipped: Counter[str]) -> list[Choice]:
    """The traces to write: those of earlier runs in their order, then the new ones."""
    entries = [*fresh, *_not_replaced(stored, fresh)]
    families = _Families()
    copied = _find_copies(entries, families)
    choices: dict[str, Choice] = {}
    for position, entry in enumerate(entries):
        families.join(entry.id, entry.session or entry.id)
        if copied[position] == len(entry.marks):
            skipped["copy of another session"] += position < len(fresh)
            continue
        id = entry.id
        while id in choices:
            id = f"{entry.source}-{digest(id, str(entry.marks[-1]))}"
        choices[id] = Choice(entry, id, entry.session, copied[position])
    for choice in choices.values():
        choice.session = families.root(choice.session or choice.id)
    places = {entry.id: place for place, entry in enumerate(stored)}
    return sorted(choices.values(), key=lambda choice: places.get(choice.id, len(stored)))


def _not_replaced(stored: list[Entry], fresh: list[Entry]) -> list[Entry]:
    """A log replaces its earlier trace, unless it stops short of it, as an old backup does."""
    ends: dict[str, list[int]] = {}
    for entry in fresh:
        ends.setdefault(entry.id, []).append(entry.marks[-1])
    return [entry for entry in stored if all(end in entry.marks[:-1] for end in ends.get(entry.id, []))]


def _find_copies(entries: list[Entry], families: "_Families") -> list[int]:
    """How many messages at the start of each entry belong to another. The longest holder of a history keeps it."""
    related, starts_inside = _related(entries)
    copied = [0] * len(entries)
    holders: dict[int, Entry] = {}
    for position in sorted(related, key=lambda at: (at in starts_inside, -len(entries[at].marks), at)):
        entry = entries[position]
        shared = next((count for count, mark in enumerate(entry.marks) if mark not in holders), len(entry.marks))
        if shared and entry.forkable:
            families.join(entry.id, holders[entry.marks[0]].id)
        if entry.forkable or shared == len(entry.marks):
            copied[position] = shared
        for mark in entry.marks[shared:]:
            holders[mark] = entry
    return copied


def _related(entries: list[Entry]) -> tuple[list[int], set[int]]:
    """The few entries that hold the first message of another, and those that start in the middle of another."""
    openings = Counter(entry.marks[0] for entry in entries)
    inner = [openings.keys() & set(entry.marks[1:]) - {entry.marks[0]} for entry in entries]
    held = set().union(*inner)
    starts_inside = {position for position, entry in enumerate(entries) if entry.marks[0] in held}
    related = [
        position
        for position, entry in enumerate(entries)
        if openings[entry.marks[0]] > 1 or inner[position] or position in starts_inside
    ]
    return related, starts_inside


class _Families:
    """Sessions joined by forks, copies and subagents (a union-find)."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}

    def root(self, id: str) -> str:
        path = []
        while id in self._parents:
            path.append(id)
            id = self._parents[id]
        self._parents.update(dict.fromkeys(path, id))
        return id

    def join(self, child: str, parent: str) -> None:
        child, parent = self.root(child), self.root(parent)
        if child != parent:
            self._parents[child] = parent
