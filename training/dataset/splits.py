"""Deciding which split each trace goes to, and how often it is repeated in training."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

# Stock mlx-lm refuses a split with fewer rows than its default batch.
_ENOUGH_ROWS = 4
# With this many real sessions, one can always be spared to validate on.
_ENOUGH_SESSIONS = 5
# Shares of a source's rows: what may be held out as a rule, to fill an empty split, and at the very most.
_SPARE, _TO_FILL, _NOT_ALL = 1 / 4, 1 / 2, 3 / 4
SYNTHETIC = "synthetic"
_WORKTREE = re.compile(r"/(?:\.claude/|\.)worktrees/.*")
# A home folder, or anything above one, holds many projects and is not one itself.
_HOME = re.compile(r"(?:[a-z]:|/mnt/[a-z])?(?:/(?:home|users)(?:/[^/]+)?|/root|/tmp|)|~")


@dataclass(frozen=True)
class Entry:
    """A trace that gave rows."""

    id: str
    source: str
    session: str
    project: str
    rows: int


def assign(entries: Sequence[Entry], shares: Mapping[str, float]) -> tuple[list[str], str]:
    """Each entry's split, and the unit that no two splits share.

    Synthetic rows alone can fill `valid`. The real sessions are then split again by themselves.
    """
    names, unit = _assign(entries, shares)
    real = [at for at, entry in enumerate(entries) if entry.source != SYNTHETIC]
    sessions = {entries[at].session or entries[at].id for at in real}
    if not shares.get("valid") or len(sessions) < _ENOUGH_SESSIONS or any(names[at] == "valid" for at in real):
        return names, unit
    # The second try gives up `test`, where only one project can be spared.
    for tried in (shares, {"valid": shares["valid"]}):
        again, _ = _assign([entries[at] for at in real], tried)
        if "valid" in again:
            for at, name in zip(real, again, strict=True):
                names[at] = name
            groups = _groups(entries, by_project=True)
            is_shared = len(set(zip(groups, names, strict=True))) > len(set(groups))
            return names, "session" if is_shared else "project"
    return names, unit


def _assign(entries: Sequence[Entry], shares: Mapping[str, float]) -> tuple[list[str], str]:
    """The unit is the project or, if none can be spared, the session."""
    wanted = {split: share for split, share in shares.items() if share > 0}
    units = {"project": _groups(entries, by_project=True), "session": _groups(entries, by_project=False)}
    for unit in units:
        groups = units[unit]
        held = _Holder(entries, groups, wanted).choose(divisible=len(set(groups)) < len(set(units["session"])))
        if held or not wanted:
            break
    return [held.get(group, "train") for group in groups], unit


def repeats(entries: Sequence[Entry], weights: Mapping[str, float]) -> list[int]:
    """How often each training trace is used: a weight of 1.5 uses all of a source once and half of it twice."""
    owed: defaultdict[str, float] = defaultdict(lambda: 0.5)
    times = [0] * len(entries)
    for index in sorted(range(len(entries)), key=lambda index: chance(entries[index].id)):
        source = entries[index].source
        whole, owed[source] = divmod(owed[source] + weights.get(source, 1), 1)
        times[index] = int(whole)
    return times


def chance(name: str) -> float:
    """A number in [0, 1) that depends on nothing but the name."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:6]) / 2**48


class _Holder:
    """Chooses the groups to hold out. Limits apply to each source, since synthetic rows can dwarf a user's own."""

    def __init__(self, entries: Sequence[Entry], groups: Sequence[str], shares: Mapping[str, float]) -> None:
        self._shares = shares
        self._held: dict[str, str] = {}
        # Rows by source: of each group, of each split, and of all.
        self._groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._splits: dict[str, Counter[str]] = {split: Counter() for split in shares}
        self._all: Counter[str] = Counter()
        for entry, group in zip(entries, groups, strict=True):
            self._groups[group][entry.source] += entry.rows
            self._all[entry.source] += entry.rows

    def choose(self, *, divisible: bool) -> dict[str, str]:
        """A group's name picks its split, so that more data does not move it. Sizes matter only if data is scarce."""
        sizes = {group: rows.total() for group, rows in sorted(self._groups.items())}
        free = sorted(sizes.keys() - {max(sizes, key=sizes.__getitem__)}, key=chance)
        start, total = 0.0, self._all.total()
        spare = max(_SPARE, 2 * sum(self._shares.values()))
        for split, share in self._shares.items():
            for group in free:
                if start <= chance(group) < start + share and self._fits(group, [split], 3 * share):
                    self._hold(group, split, spare)
            start += share
            wanted = max(1, min(_ENOUGH_ROWS, total // 5), share * total / 4)
            for group in sorted(free, key=lambda group: max(sizes[group], 2 * wanted)):
                if self._splits[split].total() < wanted:
                    self._hold(group, split, spare)
        # A large group that could be divided into sessions instead is never taken at any price.
        for split, rows in self._splits.items():
            for group in sorted(free, key=sizes.__getitem__):
                if not rows and (not divisible or sizes[group] <= _ENOUGH_ROWS):
                    self._hold(group, split, _NOT_ALL)
                elif not rows and self._held:
                    self._hold(group, split, _TO_FILL)
        return self._held

    def _fits(self, group: str, splits: Collection[str], most: float) -> bool:
        """Whether `splits`, with this group added, would hold at most this share of each of its sources."""
        return group not in self._held and all(
            rows + sum(self._splits[split][source] for split in splits) <= min(most, _NOT_ALL) * self._all[source]
            for source, rows in self._groups[group].items()
        )

    def _hold(self, group: str, split: str, most: float) -> None:
        if self._fits(group, self._splits, most):
            self._held[group] = split
            self._splits[split].update(self._groups[group])


def _groups(entries: Sequence[Entry], *, by_project: bool) -> list[str]:
    """Name each entry's group. Entries that share a session or a project, even through others, are in one group."""
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        while (parent := parents.get(name, name)) != name:
            parents[name] = name = parents.get(parent, parent)
        return name

    sessions = [f"session {entry.session or entry.id}" for entry in entries]
    if by_project:
        projects = {entry.project: _folder(entry.project) for entry in entries}
        known = set(projects.values())
        for entry, session in zip(entries, sessions, strict=True):
            if entry.project:
                first, second = sorted([root(f"project {_outermost(projects[entry.project], known)}"), root(session)])
                parents[second] = first
    return [root(session) for session in sessions]


def _folder(project: str) -> str:
    return _WORKTREE.sub("", project.replace("\\", "/").lower()).rstrip("/")


def _outermost(folder: str, known: set[str]) -> str:
    """A session that was started in a subfolder of a known project belongs to that project."""
    above = (folder[:at] for at, letter in enumerate(folder) if letter == "/")
    absolute = re.match(r"[/~]|[a-z]:/", folder)
    return next((parent for parent in above if absolute and parent in known and not _HOME.fullmatch(parent)), folder)
