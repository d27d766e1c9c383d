"""Writing files and folders so that a reader sees the old version or the new one, never half of either."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from python_vibe.errors import UserError


def state_dir() -> Path:
    """The user's private folder for run logs, undo history and chat history."""
    from platformdirs import user_state_path

    folder = Path(os.environ.get("PYTHON_VIBE_STATE") or user_state_path("python-vibe", appauthor=False))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def read_text(path: Path) -> str:
    """A UTF-8 file that a person may have saved with a BOM or CRLF."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def atomic_file(path: Path, *, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` when the block succeeds. The umask applies to `mode`."""
    path = Path(os.path.realpath(path))
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is not a regular file. Name a file to write.")
    draft = _sibling(path, "partial")
    try:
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


@contextmanager
def atomic_dir(path: Path, *, marker: str, stale: Collection[str] = ()) -> Iterator[Path]:
    """Fill a private folder that replaces `path` when the block succeeds.

    A folder with files in it is replaced only if it holds the file `marker`, which shows that we wrote it.
    What else is there is kept, except for the names in `stale`.
    """
    path = Path(os.path.realpath(path))
    if path.exists() and not (path / marker).exists() and (path.is_file() or any(path.iterdir())):
        raise UserError(f"{path} already holds other files. Name a new or empty folder.")
    draft = _sibling(path, "partial")
    draft.mkdir(mode=0o700)
    try:
        yield draft
        if path.exists():
            _swap(path, draft, stale)
        else:
            draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _swap(path: Path, draft: Path, stale: Collection[str]) -> None:
    old = path.rename(_sibling(path, "old"))
    draft.rename(path)
    for entry in old.iterdir():
        if entry.name not in stale and not os.path.lexists(path / entry.name):
            entry.rename(path / entry.name)
    shutil.rmtree(old)


def _sibling(path: Path, suffix: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.{suffix}")
