"""Backups and undo.

A run's folder, in the user's state folder, holds `run.json` and the old contents under their hashes. Both reach the
disk before the project's file changes. A step is taken back only while the file still holds what that step wrote, so
undo never loses a later edit and is safe to repeat after a crash.
"""

import glob
import hashlib
import os
import shutil
import stat
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from python_vibe.errors import UserError
from python_vibe.files import atomic_file, discard_draft, write_atomic
from python_vibe.project import shelves

VERSION = 1
_JOURNAL = "run.json"
# The contents and mode of every file, which 0.4 left in a run's folder if it was killed during a command.
_SNAPSHOT = "snapshot"


class Write(NamedTuple):
    path: str
    before: bytes | None
    after: bytes | None
    mode: int | None = None


class Step(msgspec.Struct):
    path: str
    # SHA-256 of the contents, or None where there is no file.
    before: str | None
    after: str | None
    mode: int | None = None


class Journal(msgspec.Struct):
    version: int
    steps: list[Step] = []
    # Made by the run, and removed by undo when empty.
    folders: list[str] = []
    # Removed by the run, and made again by undo.
    removed_folders: list[str] = []
    # The id of the run's trace, if it has one.
    trace: str = ""


@dataclass
class Undone:
    restored: list[str] = field(default_factory=list)
    # Changed by someone else since the run, and so left as they are.
    kept: list[str] = field(default_factory=list)
    # For kept files that existed before the run: where their old contents are.
    backups: dict[str, Path] = field(default_factory=dict)
    # The id of the trace of the run that was undone, if it has one.
    trace: str = ""


class History:
    """The steps of one run. Unless `durable`, they are kept in memory only."""

    def __init__(self, root: Path, *, durable: bool, trace: str = "") -> None:
        self._root = root
        self._durable = durable
        self._journal = Journal(VERSION, trace=trace)
        self._contents: dict[str, bytes] = {}
        self._folder: Path | None = None

    def record(self, *writes: Write, made: Sequence[str] = (), removed: Sequence[str] = ()) -> None:
        """Back up files before they are written, and note the folders about to be `made` and `removed`."""
        backups = {}
        self._journal.folders += made
        self._journal.removed_folders += [folder for folder in removed if folder not in self._journal.folders]
        for path, before, after, mode in writes:
            self._journal.steps.append(step := Step(path, _hash(before), _hash(after), mode))
            self._journal.folders += [up.as_posix() for up in Path(path).parents if not (self._root / up).exists()]
            if step.before and before is not None:
                backups[step.before] = before
        self._contents |= backups
        if self._durable and (writes or made or removed):
            self._save(backups)

    def rewind(self) -> Undone:
        """Take back every step so far."""
        undone = _rewind(self._root, self._journal, self._contents.__getitem__)
        if self._folder:
            _close(self._folder, self._journal, undone)
        self._journal, self._folder = Journal(VERSION, trace=self._journal.trace), None
        return undone

    def _save(self, files: dict[str, bytes]) -> None:
        self._folder = self._folder or shelves.new_folder(self._root, "undo")
        for name, data in (files | {_JOURNAL: msgspec.json.encode(self._journal)}).items():
            write_atomic(self._folder / name, data, mode=0o600)


def undo(root: Path) -> Undone:
    """Take back the latest run in `root` that is not yet undone."""
    root = root.resolve()

    def refuse() -> None:
        raise UserError(f"another command is changing {root}. Wait for it or stop it, and then undo.")

    with shelves.exclusive(root, refuse):
        folder = next((run for run in reversed(shelves.folders(root, "undo")) if (run / _JOURNAL).is_file()), None)
        if folder is None:
            raise UserError(f"Nothing to undo in {root}. For a run in another project, name it with --root.")
        journal = _read_journal(folder)
        journal.steps += _unrecorded(root, folder)
        undone = _rewind(root, journal, lambda digest: _read_backup(folder, digest))
        _close(folder, journal, undone)
    return undone


def put(file: Path, data: bytes | None, mode: int | None = None) -> None:
    """Replace a project's file in one move, keeping its mode and owner, or remove it."""
    if data is None:
        file.unlink(missing_ok=True)
    else:
        old = file.stat() if file.exists() else None
        mode = stat.S_IMODE(old.st_mode) if old else mode
        with atomic_file(file, mode=0o666 if mode is None else 0o600) as draft:
            draft.write(data)
            draft.flush()
            if old and hasattr(os, "chown"):
                with suppress(OSError):
                    os.chown(draft.name, old.st_uid, old.st_gid)
            if mode is not None:
                os.chmod(draft.name, mode)
    _drop_bytecode(file)


def _drop_bytecode(file: Path) -> None:
    """Python trusts a cache whose source has the same size and second, as it does after a quick one-letter fix."""
    cache = file.parent / "__pycache__"
    if file.suffix == ".py" and not cache.is_symlink():
        for compiled in cache.glob(f"{glob.escape(file.stem)}.*.pyc"):
            with suppress(OSError):
                compiled.unlink()


def _unrecorded(root: Path, folder: Path) -> list[Step]:
    """Steps for a run that left a snapshot.

    A file that differs now may be the user's later work. So only deleted files come back, and the rest get a backup.
    """
    try:
        snapshot = msgspec.msgpack.decode((folder / _SNAPSHOT).read_bytes(), type=dict[str, tuple[bytes, int]])
    except (FileNotFoundError, msgspec.DecodeError):
        return []
    steps = []
    for path, (data, mode) in snapshot.items():
        if (digest := _hash(data)) and digest != _state(root, path):
            write_atomic(folder / digest, data, mode=0o600)
            steps.append(Step(path, digest, None, mode))
    return steps


def _rewind(root: Path, journal: Journal, load: Callable[[str], bytes]) -> Undone:
    undone = Undone(trace=journal.trace)
    writes = []
    by_path = defaultdict(list)
    for step in journal.steps:
        by_path[step.path].append(step)
    for path, steps in sorted(by_path.items()):
        found = target = _state(root, path)
        for step in reversed(steps):
            if target == step.after:
                target = step.before
        if target != found:
            writes.append((root / path, load(target) if target else None, steps[0].mode))
        if target != steps[0].before:
            undone.kept.append(path)
        elif target != found:
            undone.restored.append(path)
    for write in writes:
        put(*write)
    _tidy(root, journal)
    return undone


def remove_if_empty(folder: Path) -> None:
    for empty in (folder / "__pycache__", folder):
        with suppress(OSError):
            empty.rmdir()


def _tidy(root: Path, journal: Journal) -> None:
    """Remove what a killed write left and the run's new folders if they are empty, and bring back its removed ones."""
    for path in {step.path for step in journal.steps}:
        if _is_plain(root, path):
            discard_draft(root / path)
    for folder in sorted(journal.folders, reverse=True):
        if _is_plain(root, folder):
            remove_if_empty(root / folder)
    for folder in journal.removed_folders:
        if _is_plain(root, folder):
            with suppress(OSError):
                (root / folder).mkdir(parents=True, exist_ok=True)


def _state(root: Path, path: str) -> str | None:
    file = root / path
    if not _is_plain(root, path) or (file.exists() and not file.is_file()):
        return "not a file"
    return _hash(file.read_bytes()) if file.exists() else None


def _is_plain(root: Path, path: str) -> bool:
    """Whether `path` still lies inside the root with no link on the way."""
    file = root / path
    return file.is_relative_to(root) and Path(os.path.realpath(file)) == file


def _close(folder: Path, journal: Journal, undone: Undone) -> None:
    originals = {step.path: step.before for step in reversed(journal.steps)}
    undone.backups = {path: folder / digest for path in undone.kept if (digest := originals[path])}
    (folder / _JOURNAL).unlink(missing_ok=True)
    (folder / _SNAPSHOT).unlink(missing_ok=True)
    if not undone.backups:
        shutil.rmtree(folder, ignore_errors=True)


def _read_journal(folder: Path) -> Journal:
    try:
        record = msgspec.json.decode((folder / _JOURNAL).read_bytes(), type=dict)
        if isinstance(version := record.get("version"), int) and version > VERSION:
            raise UserError(f"The undo history in {folder} has version {version}. Upgrade python-vibe to use it.")
        return msgspec.convert(record, Journal)
    except msgspec.DecodeError as error:
        raise UserError(f"{folder / _JOURNAL} is damaged ({error}). Delete it to reach earlier runs.") from None


def _read_backup(folder: Path, digest: str) -> bytes:
    if (folder / digest).is_file() and _hash(data := (folder / digest).read_bytes()) == digest:
        return data
    raise UserError(
        f"A backup in {folder} is damaged, so nothing was undone. Delete that folder to reach earlier runs."
    )


def _hash(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()
