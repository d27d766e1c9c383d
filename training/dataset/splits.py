"""Deciding which split each trace goes to, and how often it is repeated in training."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

# Stock mlx-lm refuses a split with fewer rows than its default batch.
_ENOUGH_ROWS = 4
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
    """Each entry's split, and the unit that no two splits share: the project or, if there is only one, the session."""
    unit, groups = "project", _groups(entries, by_project=True)
    if len(set(groups)) == 1:
        unit, groups = "session", _groups(entries, by_project=False)
    rows: Counter[str] = Counter()
    for entry, group in zip(entries, groups, strict=True):
        rows[group] += entry.rows
    held = _hold_out(rows, {split: share for split, share in shares.items() if share > 0})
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


def _hold_out(rows: Counter[str], shares: Mapping[str, float]) -> dict[str, str]:
    """A group's name picks its split, so that more data does not move it. Sizes matter only where data is scarce."""
    total = rows.total()
    largest = max(sorted(rows), key=rows.__getitem__)
    free = sorted(rows.keys() - {largest}, key=chance)
    held: dict[str, str] = {}
    sizes: Counter[str] = Counter()

    def hold(group: str, split: str) -> None:
        held[group] = split
        sizes[split] += rows[group]

    start = 0.0
    for split, share in shares.items():
        for group in free:
            if start <= chance(group) < start + share and sizes[split] + rows[group] <= 3 * share * total:
                hold(group, split)
        start += share
    for split, share in shares.items():
        wanted = max(1, min(_ENOUGH_ROWS, total // 5), share * total / 4)
        for group in sorted(free, key=lambda group: max(rows[group], 2 * wanted)):
            small = sizes[split] + rows[group] <= total / 4
            if sizes[split] < wanted and group not in held and (small or not sizes[split]):
                hold(group, split)
    return held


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
