"""A Codex thread that lies in several files. A later file names its base, and the record at which it left it.

Files are called rollout-<time>-<thread>.jsonl, and rollout-<time>-<thread>_<id>.jsonl once the thread has gone back.
A base is named by the last id in its file name.
"""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from training.collect.log import Log
from training.collect.session import REWOUND
from training.collect.values import Record, dig, string

_FOLDERS = ("sessions", "archived_sessions")


class _File(NamedTuple):
    path: Path
    header: Record

    @property
    def thread(self) -> str:
        return string(self.header, "payload", "id")

    @property
    def base(self) -> str:
        return string(self.header, "payload", "history_base", "thread_id")

    @property
    def start(self) -> int:
        """The ordinal of its first record, which is that of the first one that it does not take from its base."""
        ordinal = dig(self.header, "payload", "history_base", "end_ordinal_exclusive")
        return ordinal if isinstance(ordinal, int) else 0

    def numbered(self) -> Iterator[tuple[int, Record]]:
        """What is damaged is not counted here, since the file is also read by itself."""
        ordinal = self.start - 1
        for record in Log(self.path).records():
            ordinal = record["ordinal"] if isinstance(record.get("ordinal"), int) else ordinal + 1
            yield ordinal, record


def thread_records(log: Log) -> Iterator[Record]:
    """The thread's header, the records that it inherits, and then the log's own. Sets `log.continues`."""
    records = log.records()
    files = [_File(log.path.absolute(), next(records, {}))]
    while files[-1].base:
        base = _find_base(files[-1], {_name(file.path) for file in files})
        if base is None:
            log.skip("earlier part of a session, whose file is gone")
            break
        files.append(base)
    own = [file for file in files if file.thread == files[0].thread]
    # A file can be there both plain and compressed.
    twins = (file.path.with_name(_name(file.path) + ending) for file in own[1:] for ending in (".jsonl", ".jsonl.zst"))
    log.continues = list(dict.fromkeys(chain((file.path for file in own[1:]), filter(Path.is_file, twins))))
    if own[-1].header:
        yield own[-1].header
    for position in reversed(range(1, len(files))):
        end = min(file.start for file in files[:position])
        for ordinal, record in files[position].numbered():
            if ordinal < end:
                yield record
            elif position >= len(own):
                break
            elif record.get("type") == "response_item":
                log.skip(REWOUND)
    yield from records


def _find_base(file: _File, taken: set[str]) -> _File | None:
    others = [path for path in _rollouts(file.path) if _name(path) not in taken]
    named = [path for path in others if file.base in path.name]
    # Files that were renamed are known by their headers.
    found = [
        other
        for other in map(_opened, named or [path for path in others if path.parent == file.path.parent])
        if other.header and other.start <= file.start and (other.thread == file.base or _has_id(other.path, file.base))
    ]
    found.sort(key=lambda other: (_has_id(other.path, file.base), other.start), reverse=True)
    if len(found) > 1:
        found = [other for other in found if any(at >= file.start - 1 for at, _ in other.numbered())] or found
    return found[0] if found else None


def _rollouts(path: Path) -> list[Path]:
    """The files in all of Codex's folders around this one."""
    top = next((folder for folder in path.parents[:5] if folder.name in _FOLDERS), None)
    if top is None:
        is_dated = len(path.parents) > 3 and all(folder.name.isdecimal() for folder in path.parents[:3])
        folders = list(path.parents[3].glob("[0-9]*/[0-9]*/[0-9]*")) if is_dated else [path.parent]
        return sorted(file for folder in folders for file in folder.glob("*.jsonl*"))
    walk = chain.from_iterable(os.walk(top.with_name(name)) for name in _FOLDERS)
    return sorted(Path(folder, name) for folder, _, names in walk for name in names if ".jsonl" in name)


def _opened(path: Path) -> _File:
    try:
        return _File(path, next(Log(path).records(), {}) if path.is_file() else {})
    except OSError:
        return _File(path, {})


def _name(path: Path) -> str:
    return path.name.partition(".jsonl")[0]


def _has_id(path: Path, id: str) -> bool:
    return _name(path).endswith((f"-{id}", f"_{id}"))
