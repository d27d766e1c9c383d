"""Naming a trace by the start of its id, or of the hash in it."""

import re
from collections.abc import Iterable
from itertools import pairwise

from python_vibe.commands.table import one_line
from python_vibe.errors import UsageError, UserError
from training.redact.recurrence import shared_start

SHORT = 8
_HASH = re.compile(r"(?:^|-)([0-9a-f]{8}.*)", re.DOTALL)


def resolve_id(prefix: str, ids: Iterable[str]) -> str:
    """The one of `ids` that `prefix` names, in any letter case. A whole id or hash wins over longer ones."""
    wanted = prefix.strip().lower()
    if not wanted:
        raise UsageError("the ID is empty. To see the ids: python -m training.traces list")
    started = sorted({id for id in ids if any(name.startswith(wanted) for name in _names(id))})
    found = [id for id in started if id == prefix] or [id for id in started if wanted in _names(id)] or started
    if not found:
        raise UserError(f"no trace has an id that starts with {prefix!r}. To see them: python -m training.traces list")
    if len(found) > 1:
        some = one_line(", ".join(found[:3])) + ", ..." * (len(found) > 3)
        raise UserError(f"{prefix!r} starts {len(found)} ids ({some}). Give more of it.")
    return found[0]


def short_ids(ids: Iterable[str]) -> dict[str, str]:
    """For each id, the shortest start of its hash, from SHORT characters up, that `resolve_id` takes for it."""
    names = sorted({(name, id) for id in ids for name in _names(id)})
    lengths = dict.fromkeys(names, SHORT)
    for pair in pairwise(names):
        shared = shared_start(*(name for name, _ in pair))
        for entry in pair:
            lengths[entry] = max(lengths[entry], shared + 1)
    return {
        id: name[:length] if length <= len(name) else id
        for (name, id), length in lengths.items()
        if name == _names(id)[1]
    }


def _names(id: str) -> tuple[str, str]:
    """The id and its hash part, which is the whole of an id that has none."""
    id = id.lower()
    return id, found[1] if (found := _HASH.search(id)) else id
