"""Keeping a scratch folder equal to a project, and finding what a command has changed in it.

The folder lasts from one command to the next, so only what has changed on either side is copied again. A command may
leave anything in it, so no link there is ever followed.
"""

import hashlib
import os
import shutil
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from python_vibe.safety.gitignore import ENVIRONMENTS, Ignores
from python_vibe.safety.sandbox.layout import BYTECODE, TICK_NS, Layout, Planner, is_disposable, is_hidden

MAX_CHANGED_FILE_BYTES = 4_000_000
MAX_CHANGED_BYTES = 100_000_000
MAX_CHANGED_FILES = 5000
_TOO_LARGE = "too large to undo"
_IGNORED = "ignored by git"
_Stamp = tuple[int, ...]


class FileChange(NamedTuple):
    # The digest of what the command found, and what it left. None is no file.
    before: bytes | None
    after: bytes | None
    executable: bool = False


@dataclass
class Changes:
    """What a command did to the scratch copy, by path from the root. A folder's path ends in a slash."""

    files: dict[str, FileChange] = field(default_factory=dict)
    made_folders: list[str] = field(default_factory=list)
    removed_folders: list[str] = field(default_factory=list)
    # For each new file that is an old one moved, where it was.
    moved: dict[str, str] = field(default_factory=dict)
    # Why each of the other changes cannot be taken.
    dropped: dict[str, str] = field(default_factory=dict)


class _Copy(NamedTuple):
    original: _Stamp
    copy: _Stamp
    digest: bytes
    # The original had only just been written, so another write might leave the same stamp.
    recent: bool


def digest(data: bytes | None) -> bytes | None:
    return None if data is None else hashlib.sha256(data).digest()


class Mirror:
    def __init__(self, root: Path, scope: str, *, mounts: bool) -> None:
        """With `mounts`, the sandbox will show the copy at the root's own path, and mount what is lent in it."""
        self._root, self._scope, self._mounts = root, scope, mounts
        self._planner = Planner(root, scope, mounts=mounts)
        self._copies: dict[str, _Copy] = {}
        self._folders: set[str] = set()
        # Links, and the stand-ins for what is lent. `changes` removes them all.
        self._links: dict[str, str] = {}
        self._lent: set[str] = set()
        self.layout = Layout()

    def update(self, view: Path, replaced: Mapping[str, bytes | None]) -> None:
        """Make `view` hold the project as it is now, but for the `replaced` files."""
        self._ignores = Ignores(self._root, self._scope)
        self.layout = layout = self._planner.plan(self._ignores)
        files = {path: status for path, status in layout.files.items() if path not in replaced}
        above = {f"{up.as_posix()}/" for path in replaced for up in Path(path).parents[:-1]}
        folders = {*layout.folders, *above}
        for path, known in list(self._copies.items()):
            if path not in files or known.recent or known.original != _stamp(files[path]):
                os.unlink(f"{view}/{path}")
                del self._copies[path]
        for path in sorted(self._folders - folders, reverse=True):
            os.rmdir(view / path)
        for path in sorted(folders - self._folders):
            os.mkdir(view / path)
        self._folders = folders
        for path in files.keys() - self._copies.keys():
            if (data := _read(f"{self._root}/{path}")) is not None:
                self._write(view, path, data, files[path])
        for path, data in replaced.items():
            if data is not None:
                self._write(view, path, data, None)
        self._links, self._lent = {}, set()
        for path in layout.links:
            with suppress(OSError):
                os.symlink(target := self._target(view, path), view / path)
                self._links[path] = target
        for path in layout.lent:
            with suppress(OSError):
                self._lend(view, path)
                self._lent.add(path.rstrip("/"))

    def changes(self, view: Path, shown: Path) -> Changes:
        """What differs from the last `update`. All of that is removed from `view`, ready for the next.

        `shown` is where the command saw the copy. In text that it wrote, that path becomes the project's.
        """
        self._shown = shown
        changes = Changes()
        missing = {*self._copies, *self._folders, *self._links, *self._lent}
        arrived: dict[_Stamp, str] = {}
        skipped: set[str] = set()
        strays: list[str] = []
        room = MAX_CHANGED_BYTES
        for path, status in self._walk(view, strays):
            missing -= {path, path.rstrip("/")} if path.rstrip("/") in self._lent else {path}
            known = self._copies.get(path)
            untouched = known and not known.recent and known.copy == _stamp(status)
            if untouched or path in self._folders or BYTECODE in path:
                continue
            if stat.S_ISREG(status.st_mode) and not (known and known.copy == _stamp(status)):
                arrived[status.st_size, status.st_mtime_ns, status.st_ino] = path
            if (folder := path[: path.rfind("/", 0, -1) + 1]) in changes.dropped or folder in skipped:
                skipped.add(path)
            else:
                room -= self._compare(view, path, status, changes, has_room=room > 0)
        for path in sorted(missing):
            if (known := self._copies.get(path)) and (to := arrived.get((*known.copy[:2], known.copy[-1]))):
                changes.moved[to] = path
            self._note_removal(path, changes)
        if room <= 0 or len(changes.files) > MAX_CHANGED_FILES:
            changes = Changes(dropped={"everything": _TOO_LARGE})
        for path in strays:
            remove(f"{view}/{path}")
        self._folders -= missing
        self._copies = {path: known for path, known in self._copies.items() if path not in missing}
        for path in strays:
            self._copies.pop(path, None)
        return changes

    def _walk(self, view: Path, strays: list[str]) -> Iterator[tuple[str, os.stat_result]]:
        """Each entry that may matter. Those that are not as `update` would leave them are added to `strays`."""
        pending = [""]
        while pending:
            folder = pending.pop()
            os.chmod(f"{view}/{folder}", 0o755)
            with os.scandir(f"{view}/{folder}") as found:
                entries = list(found)
            for entry in entries:
                status = os.lstat(entry.path)
                is_folder = stat.S_ISDIR(status.st_mode)
                path = folder + entry.name + "/" * is_folder
                known = self._copies.get(path)
                if path not in self._folders and not (known and known.copy == _stamp(status)):
                    strays.append(path)
                if path in self._folders or not is_disposable(entry.name):
                    yield path, status
                    if is_folder:
                        pending.append(path)

    def _compare(self, view: Path, path: str, status: os.stat_result, changes: Changes, *, has_room: bool) -> int:
        """Note how an entry has changed, if it has. Returns the bytes that are now held for it."""
        known, file = self._copies.get(path), f"{view}/{path}"
        if stat.S_ISLNK(status.st_mode):
            target = os.readlink(file)
            if target != (str(self._root / path) if path in self._lent else self._links.get(path)):
                changes.dropped[path] = self._obstacle(path) or "a link"
            return 0
        if self._mounts and status.st_mtime_ns == 0 and not known:
            if path.rstrip("/") not in self._lent:
                changes.dropped[path] = _TOO_LARGE
            return 0
        size = max(status.st_size, known.copy[0] if known else 0)
        readable = stat.S_ISREG(status.st_mode) and (has_room or known)
        fits = size <= MAX_CHANGED_FILE_BYTES
        data = _read(file) if readable and (fits or (known and status.st_size == known.copy[0])) else None
        if known and digest(data) == known.digest:
            if status.st_mode != known.copy[2]:
                changes.dropped[path] = "only its mode changed"
        elif reason := self._obstacle(path):
            changes.dropped[path] = reason
        elif path.endswith("/"):
            changes.made_folders.append(path)
        elif data is None or not fits:
            changes.dropped[path] = "not a readable file" if fits else _TOO_LARGE
        else:
            data = data if b"\0" in data else data.replace(bytes(self._shown), bytes(self._root))
            changes.files[path] = FileChange(known and known.digest, data, bool(status.st_mode & stat.S_IXUSR))
            return len(data)
        return 0

    def _note_removal(self, path: str, changes: Changes) -> None:
        known = self._copies.get(path)
        if path in changes.dropped or BYTECODE in path:
            return
        if reason := self._obstacle(path):
            changes.dropped[self._ignores.outermost(path) or path] = reason
        elif known and known.copy[0] > MAX_CHANGED_FILE_BYTES:
            changes.dropped[path] = _TOO_LARGE
        elif known:
            changes.files[path] = FileChange(known.digest, None)
        elif any(hidden.startswith(path) and "/" not in hidden[len(path) : -1] for hidden in self.layout.hidden):
            changes.dropped[path] = "its private files stay in it"
        else:
            changes.removed_folders.append(path)

    def _obstacle(self, path: str) -> str:
        """Why no change to this path can be taken, if none can."""
        plain = path.rstrip("/")
        if is_hidden(path) or path in self.layout.hidden:
            return "private"
        if self._ignores.outermost(path) or plain.rpartition("/")[2] in ENVIRONMENTS:
            return _IGNORED
        if plain in self._lent or path in self.layout.left_out:
            return _TOO_LARGE
        return "a link" if plain in self._links else ""

    def _write(self, view: Path, path: str, data: bytes, original: os.stat_result | None) -> None:
        file = f"{view}/{path}"
        mode = stat.S_IMODE(original.st_mode) & 0o777 | 0o400 if original else 0o644
        with open(file, "xb") as opened:
            opened.write(data)
        os.chmod(file, mode)
        if original:
            os.utime(file, ns=(original.st_atime_ns, original.st_mtime_ns))
        recent = not original or time.time_ns() - original.st_ctime_ns < TICK_NS
        stamp = _stamp(original) if original else ()
        self._copies[path] = _Copy(stamp, _stamp(os.lstat(file)), hashlib.sha256(data).digest(), recent)

    def _target(self, view: Path, path: str) -> str:
        """Where a link's copy must point, to lead to the same place in the copy or the same place outside it."""
        target = os.readlink(self._root / path)
        whole = Path(os.path.normpath((self._root / path).parent / target))
        if self._mounts or (whole.is_relative_to(self._root) and not os.path.isabs(target)):
            return target
        return str(view / whole.relative_to(self._root) if whole.is_relative_to(self._root) else whole)

    def _lend(self, view: Path, path: str) -> None:
        """Put a link, or something to mount on. That is known again by its date, wherever a command moves it."""
        if not self._mounts:
            return os.symlink(self._root / path, view / path, path.endswith("/"))
        (view / path).mkdir() if path.endswith("/") else (view / path).touch(exist_ok=False)
        return os.utime(view / path, ns=(0, 0))


def _stamp(status: os.stat_result) -> _Stamp:
    return status.st_size, status.st_mtime_ns, status.st_mode, status.st_ctime_ns, status.st_ino


def _read(file: str) -> bytes | None:
    with suppress(OSError), open(file, "rb", buffering=0) as opened:
        return opened.readall()
    return None


def is_plain_folder(path: str | Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def remove(path: str) -> None:
    """Remove a file, or a folder whose path ends in a slash, whatever modes a command has left in it."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if not path.endswith("/") or not is_plain_folder(path[:-1]):
            return os.unlink(path.rstrip("/"))
        os.chmod(path, 0o700)
        for folder, inner, _ in os.walk(path):
            for name in inner:
                if not os.path.islink(entry := os.path.join(folder, name)):
                    os.chmod(entry, 0o700)
        shutil.rmtree(path)
    return None
