"""A project's place in the user's state folder: numbered folders of backups, and the lock on changing the project."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from python_vibe.files import state_dir

KEPT_RUNS = 50


def folders(root: Path, kind: str) -> list[Path]:
    """Oldest first."""
    return sorted(shelf(root, kind).glob("[0-9]" * 8))


def new_folder(root: Path, kind: str) -> Path:
    earlier = folders(root, kind)
    for old in earlier[: 1 - KEPT_RUNS]:
        shutil.rmtree(old, ignore_errors=True)
    numbers = count(int(earlier[-1].name) + 1 if earlier else 1)
    while True:
        folder = shelf(root, kind) / f"{next(numbers):08}"
        with suppress(FileExistsError):
            folder.mkdir(mode=0o700, parents=True)
            return folder


@contextmanager
def exclusive(root: Path, if_busy: Callable[[], None]) -> Iterator[None]:
    """Be the only command that changes the project. If another is at work, call `if_busy` and then wait for it."""
    from filelock import FileLock, Timeout

    lock = FileLock(shelf(root, "locks"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        if_busy()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def shelf(root: Path, kind: str) -> Path:
    return state_dir() / kind / hashlib.sha256(os.fsencode(root)).hexdigest()[:32]
