"""The one way to a project's files: confined reads, and checked writes with a backup."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from python_vibe.errors import UserError
from python_vibe.files import DISK_FULL
from python_vibe.project import rules
from python_vibe.project.history import History, Write, put, remove_if_empty
from python_vibe.project.listing import list_files
from python_vibe.project.rules import MAX_FILE_BYTES, Blocked, Mistake, Redundant, Refused, is_private, is_python
from python_vibe.project.text import decode, encode, unified_diff
from python_vibe.safety import guard

__all__ = ["Blocked", "Change", "Edits", "Refused", "Workspace"]

# The home folder or another system's drive, which would pass for a folder of the project's.
_ELSEWHERE = re.compile(r"~(?:[/\\]|$)" if os.name == "nt" else r"(?:~|[A-Za-z]:)(?:[/\\]|$)")

# For each path, its contents before and after. None is no file.
Edits = dict[str, tuple[bytes | None, bytes | None]]


@dataclass(frozen=True)
class Change:
    """A write that has passed the rules and awaits approval."""

    path: str
    before: bytes | None
    # None removes the file.
    after: bytes | None
    diff: str
    shrinks: bool
    # For a new file that is not to have the usual mode.
    mode: int | None = None

    def made_executable(self) -> "Change":
        return replace(self, mode=0o755)


class Workspace:
    """A project for the length of one run. Paths are relative to the root, with forward slashes.

    In a dry run, writes go to memory, and reads see them there.
    """

    def __init__(
        self, root: Path, scope: Path | None = None, *, dry_run: bool = False, undoable: bool = True, trace: str = ""
    ) -> None:
        """`trace` is the id of the run's trace, which `undo` gives back."""
        self.root = Path(os.path.realpath(root))
        self.scope = Path(os.path.realpath(self.root / (scope or "")))
        if not self.root.is_dir():
            raise UserError(f"{root} is not a folder. Name the project's folder with --root.")
        if ".git" in (part.lower() for part in self.root.parts):
            raise UserError(f"{root} is inside .git. Name the project's folder with --root.")
        if not (self.scope.is_dir() and self.scope.is_relative_to(self.root)):
            raise UserError(f"{scope} is not a folder inside {self.root}. Name one with --scope.")
        self._dry_run = dry_run
        self._history = History(self.root, durable=undoable, trace=trace)
        self._seen: dict[str, bytes | None] = {}
        self._original: dict[str, bytes | None] = {}
        self._written: dict[str, bytes | None] = {}

    def relative(self, path: str | Path) -> str:
        """Where `path` really leads, after links. Refuses what is outside the scope or private."""
        if not str(path).isprintable() or len(str(path)) > 1000:
            raise Refused(f"{str(path)[:80]!r} is not a path. Name one from the root, on one line")
        named = self.root / str(path).replace("\\", "/")
        real = Path(os.path.realpath(named))
        if not real.is_relative_to(self.scope) or _ELSEWHERE.match(str(path)):
            where = f"the scope, {self._name(self.scope)}" if self.scope != self.root else "the project"
            raise Refused(f"{path} is outside {where}. Name a path inside it, from the root")
        for form in (real, Path(os.path.normpath(named))):
            if form.is_relative_to(self.root) and is_private(self._name(form)):
                raise Refused(f"{path} is private: secret files and .git are never read or written. Do without it")
        return self._name(real)

    def files(self, under: str | Path = "") -> list[str]:
        """The files in scope, or in one folder of it, that git does not ignore."""
        whole = os.path.realpath(self.root / under) == str(self.root) if str(under).isprintable() else False
        start = self.relative(self._name(self.scope) if whole else under)
        if self.is_file(start):
            return [start]
        new = [path for path in self._written if self._dry_run and (not start or path.startswith(f"{start}/"))]
        if not new and not os.path.isdir(self.root / start):
            raise Refused(f"{under} does not exist. List the files with map or glob")
        return sorted({*list_files(self.root, start), *new})

    def is_file(self, path: str) -> bool:
        return (self._dry_run and path in self._written) or os.path.isfile(self.root / path)

    def scan(self, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """The bytes of listed files, for searching. Files that are huge or unreadable are left out."""
        for path in paths:
            with suppress(Refused):
                if (data := self._load(path)) is not None:
                    yield path, data

    def read(self, path: str | Path, *, glance: bool = False) -> str:
        """A file's text with LF line ends. A later write is refused if the file has changed since.

        A `glance` shows the model too little to count as having seen someone else's change.
        """
        path = self.relative(path)
        data = self._load(path)
        if not (glance and path in self._seen):
            self._seen[path] = data
        if data is None:
            raise Mistake(self._missing(path))
        return decode(path, data)

    def reread(self, path: str | Path) -> str:
        """Like `read`, but refuses a file that has changed since it was last read."""
        self._unchanged(self.relative(path))
        return self.read(path)

    def prepare(self, path: str | Path, text: str, *, guarded: bool = True) -> Change:
        """Check a write against every rule, changing nothing. Only a person may take the guard off."""
        if str(path).endswith(("/", "\\")):
            raise Refused(f"{path} is not a file. Name a file in that folder")
        path = self.relative(path)
        before = self._unchanged(path)
        old = None if before is None else decode(path, before)
        after = encode(path, text, before)
        new = decode(path, after)
        if new == old:
            raise Redundant(f"That leaves {path} as it is. The new text must differ from the old")
        if len(after) > MAX_FILE_BYTES:
            raise Refused(f"{path} would be over {MAX_FILE_BYTES // 10**6} MB. Split it into smaller files")
        if os.path.isfile(self.root / path) and not (self.root / path).stat().st_mode & 0o222:
            raise Refused(f"{path} is read-only. Ask the user, or change another file")
        _check_text(path, new, old, guarded=guarded)
        return Change(path, before, after, unified_diff(path, old, new), shrinks=3 * len(new) < 2 * len(old or ""))

    def contents(self, path: str) -> bytes | None:
        """The bytes of a file that may be written, or None if there is none yet."""
        if self.relative(path) != path:
            raise Refused(f"{path} is behind a link")
        return self._load(path)

    def prepare_bytes(self, path: str, before: bytes | None, after: bytes | None, *, check_text: bool) -> Change:
        """Check what a command made of a file's `contents`. Unlike a model's write, it may be binary or a removal."""
        if before is not None and not (self.root / path).stat().st_mode & 0o222:
            raise Refused(f"{path} is read-only")
        old, new = _text(path, before), _text(path, after)
        if check_text and after is not None and (after or before):
            if new is None and is_python(path):
                decode(path, after)
            if new is not None:
                _check_text(path, new, old)
        shrinks = after is not None and 3 * len(after) < 2 * len(before or b"")
        return Change(path, before, after, file_diff(path, before, after), shrinks)

    def commit(self, *changes: Change, made: Sequence[str] = (), removed: Sequence[str] = ()) -> None:
        """Back up and write, unless a file changed while the user was deciding. `made` and `removed` are folders."""
        for change in changes:
            if self.relative(change.path) != change.path or self._load(change.path) != change.before:
                raise Refused(_stale(change.path))
        self._write(changes, [folder.rstrip("/") for folder in made], [folder.rstrip("/") for folder in removed])

    @property
    def edits(self) -> Edits:
        """For each file that this run has changed, its contents before the run and now."""
        pairs = {path: (self._original[path], self._written[path]) for path in sorted(self._written)}
        return {path: pair for path, pair in pairs.items() if pair[0] != pair[1]}

    @property
    def seen(self) -> list[str]:
        """The files that this run has read or written."""
        return [path for path, data in self._seen.items() if data is not None]

    @property
    def changed(self) -> list[str]:
        return list(self.edits)

    def sources(self, path: str) -> tuple[str, str]:
        """A changed Python file's text before the run and now. Nothing for other files."""
        with suppress(Refused):
            if is_python(path):
                return decode(path, self._original[path] or b""), decode(path, self._written[path] or b"")
        return "", ""

    def diff(self) -> str:
        return "".join(file_diff(path, *pair) for path, pair in self.edits.items())

    def revert(self) -> list[str]:
        """Take back this run's changes. Returns the files left alone because someone else has changed them."""
        kept = self._history.rewind().kept
        self._seen, self._original, self._written = {}, {}, {}
        return kept

    def reapply(self, edits: Edits) -> bool:
        """Make reverted edits again, if the files are still as those edits found them."""
        if any(self.relative(path) != path or self._load(path) != before for path, (before, _) in edits.items()):
            return False
        self._write([Change(path, before, after, "", False) for path, (before, after) in edits.items()])
        return True

    def _write(self, changes: Sequence[Change], made: Sequence[str] = (), removed: Sequence[str] = ()) -> None:
        if not self._dry_run:
            writes = (Write(each.path, each.before, each.after, _mode(self.root / each.path)) for each in changes)
            made = [folder for folder in made if not os.path.lexists(self.root / folder)]
            self._history.record(*writes, made=made, removed=removed)
        # Removals come last, so that a move which fails halfway loses nothing.
        for change in sorted(changes, key=lambda change: change.after is None):
            try:
                if not self._dry_run:
                    put(self.root / change.path, change.after, change.mode)
            except OSError as error:
                # No other action could mend this, and a model that went on might call half a change done.
                if error.errno in DISK_FULL:
                    raise
                raise Refused(f"{change.path} cannot be written: {error.strerror}. Choose another path") from None
            self._original.setdefault(change.path, change.before)
            self._written[change.path] = change.after
            # A command may have changed a file on top of someone else's edit, which the model has still not seen.
            if self._seen.get(change.path, change.before) == change.before:
                self._seen[change.path] = change.after
        if not self._dry_run:
            for folder in made:
                with suppress(OSError):
                    (self.root / folder).mkdir(parents=True)
            for folder in sorted(removed, reverse=True):
                remove_if_empty(self.root / folder)

    def _unchanged(self, path: str) -> bytes | None:
        data = self._load(path)
        if self._seen.get(path, data) != data:
            raise Refused(_stale(path))
        return data

    def _load(self, path: str) -> bytes | None:
        if self._dry_run and path in self._written:
            return self._written[path]
        file = f"{self.root}/{path}"
        try:
            status = os.stat(file)
            if not stat.S_ISREG(status.st_mode):
                raise Refused(f"{path or '.'} is not a file. List a folder with map or glob")
            if status.st_size > MAX_FILE_BYTES:
                raise Refused(f"{path} is over {MAX_FILE_BYTES // 10**6} MB")
            with open(file, "rb", buffering=0) as opened:
                return opened.readall()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise Refused(f"{path} cannot be read: {error.strerror}") from None

    def _missing(self, path: str) -> str:
        from difflib import get_close_matches

        by_name = {file.rpartition("/")[2].lower(): file for file in reversed(self.files())}
        close = get_close_matches(path.rpartition("/")[2].lower(), by_name, n=1, cutoff=0.8)
        return f"{path} does not exist" + (
            f". Did you mean {by_name[close[0]]}?" if close else ". Find files with glob, or create one with edit"
        )

    def _name(self, path: Path) -> str:
        return "/".join(path.relative_to(self.root).parts)


def _check_text(path: str, new: str, old: str | None, *, guarded: bool = True) -> None:
    if guarded and (violations := guard.check(new, before=old or "", path=path, in_tests=rules.serves_tests(path))):
        raise Blocked("; ".join(f"{violation.code} {violation.message}" for violation in violations))
    if error := rules.new_syntax_error(path, new, old):
        raise Mistake(f"{path} would not parse: {error}. Nothing was written. Correct the change and send it again")


def _text(path: str, data: bytes | None) -> str | None:
    with suppress(Refused):
        return None if data is None else decode(path, data)
    return None


def _mode(file: Path) -> int | None:
    return stat.S_IMODE(file.stat().st_mode) if file.is_file() else None


def _stale(path: str) -> str:
    return f"{path} was changed by someone else since it was read. Read it again"


def file_diff(path: str, before: bytes | None, after: bytes | None) -> str:
    try:
        return unified_diff(path, *(None if data is None else decode(path, data) for data in (before, after)))
    except Refused:
        return f"Binary file {path} differs\n"
