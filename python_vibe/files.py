"""Writing files and folders so that a reader sees the old version or the new one, never half of either.

An output's lock and draft are hidden beside it under fixed names, so the next writer clears up after a killed one.
"""

import errno
import hashlib
import json
import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from python_vibe.console import say
from python_vibe.errors import UserError

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
LARGE_BYTES = 50_000_000
MAX_TEXT_BYTES = 500_000_000
MAX_KEY_PARTS = 32
# tomllib's memory grows with the square of a dotted key's parts: 100 kB of them would take 10 GB.
_LONG_KEY = rf"""(?m)(?:^|[\[{{,])(?:[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.){{{MAX_KEY_PARTS}}}"""


def state_dir() -> Path:
    """The user's private folder for run logs, undo history and chat history."""
    from platformdirs import user_state_path

    folder = Path(os.environ.get("PYTHON_VIBE_STATE") or user_state_path("python-vibe", appauthor=False))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """A UTF-8 file that a person may have saved with a BOM or CRLF."""
    if path.stat().st_size > max_bytes:
        raise UserError(f"{path} is too large (over {max_bytes / 1e6:g} MB). Check that it is the file you meant.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def parse_toml(text: str) -> dict[str, Any]:
    """Raises a ValueError for all that is not TOML, or is past the limits."""
    import tomllib

    if re.search(_LONG_KEY, text):
        raise ValueError(f"a key has over {MAX_KEY_PARTS} parts")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def read_toml(path: Path, max_bytes: int) -> dict[str, Any]:
    try:
        return parse_toml(read_text(path, max_bytes))
    except ValueError as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None


def sha256_of(path: Path) -> str:
    """A large file is read only once while it is unchanged. A small one can change within a tick of the clock."""
    found = path.stat()
    digest = _sha256 if found.st_size > LARGE_BYTES else _sha256.__wrapped__
    return digest(path.resolve(), (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))


@cache
def _sha256(path: Path, version: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def claimed(path: Path, *, wait: bool = False) -> Iterator[None]:
    """Be the only writer of a file or folder. If another has it, wait or refuse. A thread may claim it again."""
    from filelock import FileLock, Timeout

    lock_file = _hidden(path, "lock")
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file, is_singleton=True)
    with _blamed_on(path):
        try:
            lock.acquire(timeout=1 if wait else 0)
        except Timeout:
            if not wait:
                raise UserError(f"another command is writing to {path}. Wait for it, or name another place.") from None
            say(f"Waiting for another command that is writing to {path}")
            lock.acquire()
        try:
            yield
        finally:
            if lock.lock_counter == 1:
                with suppress(OSError):
                    lock_file.unlink()
            lock.release()


@contextmanager
def atomic_file(path: Path, *, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` when the block succeeds. Writers take turns. The umask applies to `mode`."""
    path = Path(os.path.realpath(path))
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is not a regular file. Name a file to write.")
    draft = _hidden(path, "partial")
    with claimed(path, wait=True):
        try:
            draft.unlink(missing_ok=True)
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_atomic(path: Path, data: bytes | str, *, mode: int = 0o666) -> None:
    with atomic_file(path, mode=mode) as file:
        file.write(data.encode() if isinstance(data, str) else data)


def discard_draft(path: Path) -> None:
    """Remove what a killed writer left beside a file that will not be written again."""
    if any(os.path.lexists(_hidden(path, suffix)) for suffix in ("partial", "lock")):
        with claimed(path, wait=True):
            _hidden(path, "partial").unlink(missing_ok=True)


@contextmanager
def atomic_dir(path: Path, *, marker: str, stale: Collection[str] = ()) -> Iterator[Path]:
    """Fill a private folder that replaces `path` when the block succeeds. A second writer is refused.

    A folder with files in it is replaced only if it holds the file `marker`, which shows that we wrote it.
    What else is there is kept, except for the names in `stale`.
    """
    path = Path(os.path.realpath(path))
    if os.path.ismount(path) or path == Path.cwd():
        raise UserError(f"{path} is the current folder or a disk's top, so cannot be replaced. Name a folder in it.")
    work = _hidden(path, "swap")
    with claimed(path):
        _settle(path)
        if path.exists() and not (path / marker).exists() and (path.is_file() or any(path.iterdir())):
            raise UserError(f"{path} already holds other files. Name a new or empty folder.")
        try:
            (work / "new").mkdir(mode=0o700, parents=True)
            yield work / "new"
            if path.exists():
                (work / "stale").write_text(json.dumps([*stale, *os.listdir(work / "new")]))
                path.rename(work / "old")
            (work / "new").rename(path)
        finally:
            _settle(path)


@contextmanager
def scratch_dir() -> Iterator[Path]:
    """A private temporary folder. Those that killed commands left are removed first."""
    import tempfile

    root, ours = Path(tempfile.gettempdir()), f"python-vibe-scratch-{os.getpid()}-"
    for other in root.glob("python-vibe-scratch-*"):
        if not (other.name.startswith(ours) or other.is_symlink()):
            with suppress(UserError, OSError), claimed(other):
                shutil.rmtree(other)
    folder = root / (ours + os.urandom(8).hex())
    with claimed(folder):
        folder.mkdir(mode=0o700)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def recover_dir(path: Path) -> None:
    """For a folder's readers: make it whole if a command was killed while replacing it."""
    if os.path.exists(_hidden(path, "swap") / "old"):
        with claimed(path, wait=True):
            _settle(Path(os.path.realpath(path)))


def _settle(path: Path) -> None:
    """End a swap wherever it stopped: give back all of the old folder, or what the new one does not replace."""
    work = _hidden(path, "swap")
    old = work / "old"
    if old.exists():
        stale = [] if (work / "new").exists() else json.loads((work / "stale").read_text())
        path.mkdir(mode=0o700, exist_ok=True)
        for name in os.listdir(old):
            if name not in stale and not os.path.lexists(path / name):
                (old / name).rename(path / name)
        shutil.rmtree(old)
    shutil.rmtree(work, ignore_errors=True)


def _hidden(path: Path, suffix: str) -> Path:
    """Short enough for any file system, unlike any name of the user's, and the same by every route to `path`."""
    folder, name = os.path.split(os.path.realpath(path))
    return Path(folder, f".{name[:50]}.{hashlib.sha256(os.fsencode(name.lower())).hexdigest()[:8]}.{suffix}")


@contextmanager
def _blamed_on(path: Path) -> Iterator[None]:
    """Let a failed write name the output. The system names a hidden file, or for a full disk none at all."""
    try:
        yield
    except OSError as error:
        full = error.errno in (*DISK_FULL, errno.EFBIG)
        if str(error.filename).startswith(str(_hidden(path, ""))) or (full and not error.filename):
            error.filename = str(path)
        if error.errno in DISK_FULL:
            error.strerror = "the disk is full. Free some space, and run the command again."
        raise
