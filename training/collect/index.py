"""What the last run knew of a file of traces and its logs, so that the next reads only what has changed.

It is a cache: without it a run takes longer and gives the same traces.
"""

import os
from collections.abc import Set
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path

import msgspec

import python_vibe.secrets
from python_vibe.files import state_dir, write_atomic
from training.collect.choices import place_of
from training.collect.spool import Entry

# The size, times and number of a file. Empty for what must always be read.
Stamp = tuple[int, ...]


class ReadLog(msgspec.Struct, array_like=True):
    stamp: Stamp
    # The filters that left any of its sessions out. Under others it must be read again.
    filters: str
    skipped: dict[str, int]


class Index(msgspec.Struct):
    stamp: Stamp = ()
    # Hashes of the code and rules that made the entries, and of the forgets under which the logs were read.
    made_by: str = ""
    forgets: str = ""
    entries: list[Entry] = []
    logs: dict[str, ReadLog] = {}


def read_index(file: Path) -> Index:
    return _read(_path(file))


def index_before_move(ids: Set[str]) -> Index:
    """The index of a file that is no longer where it was, and held these traces."""
    for path in _path(Path()).parent.glob("*.msgpack") if ids else ():
        index = _read(path)
        if ids <= {entry.id for entry in index.entries} and not os.path.exists(index.entries[0].file):
            path.unlink()
            return index
    return Index()


def write_index(file: Path, index: Index) -> None:
    write_atomic(_path(file), msgspec.msgpack.encode(index), mode=0o600)


def stamp_of(path: Path) -> Stamp:
    """A database's latest rows may be in its -wal file alone. A folder's times do not show what changed below it."""
    stamp: Stamp = ()
    with suppress(OSError):
        for name in (path, f"{path}-wal") if path.is_file() else ():
            found = os.stat(name)
            stamp += (found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino % (1 << 63))
    return stamp


def hash_of(*settings: object) -> str:
    """A hash of these settings and of the code that reads and redacts."""
    return blake2b(_code() + msgspec.json.encode(settings), digest_size=16).hexdigest()


@cache
def _code() -> bytes:
    here = Path(__file__).parent
    folders = here, here / "sources", here.with_name("redact"), Path(python_vibe.secrets.__file__).parent
    return b"".join(path.read_bytes() for folder in folders for path in sorted(folder.glob("*.py")))


def _read(path: Path) -> Index:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.msgpack.decode(path.read_bytes(), type=Index)
    return Index()


def _path(file: Path) -> Path:
    return state_dir() / "collected" / f"{place_of(file)}.msgpack"
