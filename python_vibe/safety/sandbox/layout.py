"""Deciding what a scratch copy of a project holds.

Each entry is copied, lent (shown read-only, since copying it would cost too much) or left out. A folder is lent whole
only if nothing in it is hidden, so no sandbox has to cover a file: what is hidden is simply not there.
"""

import os
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePosixPath

from python_vibe.errors import UserError
from python_vibe.safety.gitignore import CACHES, ENVIRONMENTS, HISTORIES, Ignores
from python_vibe.secrets import is_secret_file

# A file's weight is its size plus this, for the time that it takes to make one.
FILE_WEIGHT = 8_000
SMALL_FILE = 1_000_000
# What may be copied of larger files in all, of one folder with no Python in it, and of ignored folders in all.
LARGE_FILES_BYTES = 64_000_000
DATA_FOLDER_WEIGHT = 64_000_000
IGNORED_WEIGHT = 16_000_000
MAX_NAMES = 200_000
MAX_LENT = 500
# An ignored folder with so few entries is made afresh however large they are, so that a log can be written in it.
_FEW_ENTRIES = 50
# A change within this time of the last may leave the same timestamp, on the coarsest file systems.
TICK_NS = 2 * 10**9
BYTECODE = "__pycache__/"
_SCRATCH = "python-vibe-scratch-"


@dataclass
class Layout:
    """Paths from the root. A folder's ends in a slash, and comes before those of its contents."""

    folders: list[str] = field(default_factory=list)
    files: dict[str, os.stat_result] = field(default_factory=dict)
    links: list[str] = field(default_factory=list)
    lent: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)
    # Not secret, but too large to search for secrets or to lend.
    left_out: list[str] = field(default_factory=list)

    def add(self, other: "Layout") -> None:
        self.folders += other.folders
        self.files |= other.files
        self.links += other.links
        self.lent += other.lent
        self.hidden += other.hidden
        self.left_out += other.left_out

    def weight(self) -> int:
        files = sum(min(status.st_size, SMALL_FILE) + FILE_WEIGHT for status in self.files.values())
        return files + SMALL_FILE * len(self.lent)


@dataclass
class _Listing:
    """One folder's entries, as paths from the root."""

    files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)
    size: int = 0
    has_python: bool = False
    has_bytecode: bool = False


def is_hidden(path: str) -> bool:
    """Whether a path is secret or a store of history. A folder is secret if any file in it would be, as `.ssh` is."""
    name = path.rstrip("/").rpartition("/")[2]
    return name.lower() in HISTORIES or is_secret_file(PurePosixPath(f"{path}file" if path.endswith("/") else path))


def is_disposable(name: str) -> bool:
    """Whether an entry of this name is a cache or a scratch copy, which is never brought back."""
    return name in CACHES or name.lstrip(".").startswith(_SCRATCH)


class Planner:
    """Lays out one project, again for each command. It reads a folder's names again only if they have changed."""

    def __init__(self, root: Path, scope: str, *, mounts: bool) -> None:
        self._mounts = mounts
        self._root = root
        self._scope = f"{scope}/"
        self._home = os.path.join(Path.home().resolve(), "")
        self._listings: dict[str, tuple[tuple[int, int], _Listing]] = {}
        self._aliased: set[str] = set()

    def plan(self, ignores: Ignores) -> Layout:
        self._ignores, self._ignored_room, self._names = ignores, IGNORED_WEIGHT, 0
        self._current: dict[str, _Listing] = {}
        layout = self._opened("", ignored=False)
        # A secret that is a link makes its target secret too.
        links = filter(os.path.islink, (self._root / path for path in layout.hidden))
        targets = (target for link in links if self._root in (target := Path(os.path.realpath(link))).parents)
        if new := {target.relative_to(self._root).as_posix() for target in targets} - self._aliased:
            self._aliased |= new
            self._listings.clear()
            return self.plan(ignores)
        room = LARGE_FILES_BYTES
        large = [(status.st_size, path) for path, status in layout.files.items() if status.st_size > SMALL_FILE]
        for size, path in sorted(large):
            if (room := room - size) < 0:
                del layout.files[path]
                layout.lent.append(path)
        layout.lent.sort(key=lambda path: (not path.endswith("/"), not self._is_environment(path)))
        layout.left_out += layout.lent[MAX_LENT:]
        del layout.lent[MAX_LENT:]
        return layout

    def _folder(self, folder: str, *, ignored: bool) -> Layout:
        if self._scope.startswith(folder):
            return self._opened(folder, ignored=False)
        if self._is_environment(folder):
            return Layout(lent=[folder])
        listing = self._list(folder)
        if ignored or self._ignores.matches(folder):
            if self._fits(folder) or (not ignored and listing.size <= _FEW_ENTRIES):
                return self._opened(folder, ignored=True)
            return self._lent(folder) or self._opened(folder, ignored=True)
        if self._is_crowded(folder) and (lent := self._lent(folder)):
            return lent
        layout = self._opened(folder, ignored=False)
        is_data = not layout.hidden and not layout.left_out and not any(path.endswith(".py") for path in layout.files)
        return Layout(lent=[folder]) if is_data and layout.weight() > DATA_FOLDER_WEIGHT else layout

    def _opened(self, folder: str, *, ignored: bool) -> Layout:
        """A folder of the copy's own, in which each entry is judged by itself."""
        listing = self._list(folder)
        self._names += 0 if ignored else listing.size
        if self._names > MAX_NAMES:
            raise UserError(f"{self._root} has over {MAX_NAMES:,} files to copy for a command. Have git ignore some")
        layout = Layout([folder] if folder else [], links=[*listing.links], hidden=[*listing.hidden])
        for path in listing.files:
            with suppress(OSError):
                status = os.lstat(f"{self._root}/{path}")
                if ignored and status.st_size <= SMALL_FILE:
                    self._ignored_room -= status.st_size + FILE_WEIGHT
                if ignored and self._ignored_room < -IGNORED_WEIGHT:
                    layout.lent.append(path)
                else:
                    layout.files[path] = status
        for path in listing.folders:
            layout.add(self._folder(path, ignored=ignored))
        if listing.has_python and listing.has_bytecode and not ignored:
            layout.add(self._bytecode(folder + BYTECODE))
        return layout

    def _bytecode(self, folder: str) -> Layout:
        """Without it, each command would compile the whole project. pytest's holds paths, so it cannot be moved."""
        layout = Layout([folder])
        for path in self._list(folder).files:
            if path.endswith(".pyc") and (self._mounts or "-pytest-" not in path):
                with suppress(OSError):
                    layout.files[path] = os.lstat(f"{self._root}/{path}")
        return layout

    def _fits(self, folder: str) -> bool:
        """Whether an ignored folder is small enough to copy. Looks no further than it takes to tell."""
        room, pending = self._ignored_room, [folder]
        while pending and room >= 0:
            listing = self._list(pending.pop())
            if (room := room - listing.size * FILE_WEIGHT) >= 0:
                with suppress(OSError):
                    room -= sum(os.lstat(f"{self._root}/{path}").st_size for path in listing.files)
                pending += [path for path in listing.folders if not self._is_environment(path)]
        return room >= 0

    def _lent(self, folder: str) -> Layout | None:
        """The folder as a whole, or None if something in it is hidden."""
        names, pending, clean = 0, [folder], True
        while pending:
            listing = self._list(pending.pop())
            if (names := names + listing.size) > MAX_NAMES:
                return Layout(left_out=[folder])
            clean &= not listing.hidden
            pending += [path for path in listing.folders if not self._is_environment(path)]
        return Layout(lent=[folder]) if clean else None

    def _is_environment(self, folder: str) -> bool:
        """Whether it holds installed packages, which are not searched for secrets.

        A model could mark any folder as an environment, but it cannot make the link that a real one's Python is.
        """
        if folder[:-1].rpartition("/")[2] in (*ENVIRONMENTS, "site-packages"):
            return True
        place = f"{self._root}/{folder}"
        marked = any(os.access(place + mark, os.F_OK) for mark in ("pyvenv.cfg", "conda-meta", "bin/python3-config"))
        return marked and (os.name == "nt" or any(os.path.islink(f"{place}bin/python{end}") for end in ("", "3")))

    def _is_left_aside(self, folder: str) -> bool:
        return self._is_environment(folder) or self._ignores.matches(folder)

    def _is_crowded(self, folder: str) -> bool:
        """Whether it holds no Python, and so many names that weighing its files would only waste time."""
        names, pending = 0, deque([folder])
        while pending and names * FILE_WEIGHT <= 4 * DATA_FOLDER_WEIGHT:
            if (listing := self._list(pending.popleft())).has_python:
                return False
            names += listing.size
            pending += [path for path in listing.folders if not self._is_left_aside(path)]
        return max(names // 4, self._list(folder).size) * FILE_WEIGHT >= DATA_FOLDER_WEIGHT

    def _list(self, folder: str) -> _Listing:
        if folder not in self._current:
            self._current[folder] = self._read(folder)
        return self._current[folder]

    def _read(self, folder: str) -> _Listing:
        place = os.path.join(self._root, folder)
        try:
            status = os.stat(place)
            stamp = status.st_ino, status.st_ctime_ns
            if (known := self._listings.get(folder)) and known[0] == stamp:
                return known[1]
            settled = time.time_ns() - status.st_ctime_ns > TICK_NS
            with os.scandir(place) as found:
                entries = list(islice(found, MAX_NAMES + 1))
        except OSError:
            return _Listing(hidden=[folder])
        listing = _Listing(size=len(entries))
        for entry in entries if len(entries) <= MAX_NAMES else ():
            self._sort(entry, folder, listing, in_home=place == self._home)
        if settled:
            self._listings[folder] = stamp, listing
        return listing

    def _sort(self, entry: os.DirEntry[str], folder: str, listing: _Listing, *, in_home: bool) -> None:
        is_folder = entry.is_dir(follow_symlinks=False)
        if is_disposable(entry.name):
            listing.has_bytecode |= is_folder and f"{entry.name}/" == BYTECODE
            return
        path = folder + entry.name + "/" * is_folder
        personal = (in_home and entry.name.startswith(".")) or (is_folder and entry.path + os.sep == self._home)
        if personal or folder + entry.name in self._aliased or is_hidden(path):
            listing.hidden.append(path)
        elif is_folder:
            listing.folders.append(path)
        elif entry.is_symlink():
            listing.links.append(path)
        elif entry.is_file():
            listing.files.append(path)
            listing.has_python |= path.endswith(".py")
        else:  # A socket or a pipe leads to another program.
            listing.hidden.append(path)
