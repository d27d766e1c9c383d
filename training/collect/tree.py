"""Logs whose records name their parents. A rewind leaves the abandoned branch in the file."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from training.collect.log import Log
from training.collect.session import REWOUND
from training.collect.values import Record, string

T = TypeVar("T")
Link = tuple[str, str | None]  # the id of a record, and that of its parent


def parents_first(records: list[T], links: list[Link]) -> list[T]:
    """Move each record that was written before its parent, as a quick result can be, to just after it."""
    positions = {id: position for position, (id, _) in enumerate(links) if id}
    if all(positions.get(parent, -1) < position for position, (_, parent) in enumerate(links) if parent):
        return records
    unplaced = {id for id, _ in links} - {""}
    waiting: dict[str | None, list[int]] = {}
    order = []
    for position, (_, parent) in enumerate(links):
        if parent in unplaced:
            waiting.setdefault(parent, []).append(position)
            continue
        ready = [position]
        while ready:
            order.append(ready.pop())
            id = links[order[-1]][0]
            unplaced.discard(id)
            if id in waiting:
                ready += reversed(waiting.pop(id))
    is_circular = bool(waiting)
    return records if is_circular else [records[position] for position in order]


def live_branch(links: Sequence[Link], tip: int) -> list[int]:
    """The positions from a root to `tip`. A parent of None marks a root.

    Where the parent is "" or lost, as on a broken line, the branch goes on from the record before.
    """
    positions: dict[str, int] = {}
    for position, (id, _) in enumerate(links):
        if id:
            positions.setdefault(id, position)
    branch = []
    while tip >= 0:
        branch.append(tip)
        parent = links[tip][1]
        if parent is None:
            break
        found = positions.get(parent, tip)
        tip = found if found < tip else tip - 1
    return branch[::-1]


def live_records(
    log: Log, records: list[Record], id_key: str, parent_key: str, may_rewind: Callable[[Record], bool]
) -> list[Record]:
    """The records on the branch whose message was written last. All of them, if they form no tree.

    A record for which `may_rewind` is false follows the one before it, whichever parent it names.
    """
    spoken = [position for position, record in enumerate(records) if "message" in record]
    parents = {string(record, parent_key) for record in records} - {""}

    def link(record: Record) -> Link:
        id = string(record, id_key)
        if not may_rewind(record):
            return id, ""
        return id, None if record.get(parent_key, "") is None and id in parents else string(record, parent_key)

    links = list(map(link, records))
    ids = {links[position][0] for position in live_branch(links, max(spoken, default=-1))}
    kept = [record for record, (id, _) in zip(records, links, strict=True) if not id or id in ids]
    log.skip(REWOUND, len(spoken) - sum("message" in record for record in kept))
    return kept
