"""Committing a list of edits and nothing else.

The edits are replayed onto HEAD in an index of their own. What the user has staged or changed, even in the same file,
stays staged or changed.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple, TypeVar

from python_vibe.errors import UserError
from python_vibe.project.workspace import Edits

_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
_HOOKS = (
    "pre-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
    "post-index-change",
    "reference-transaction",
    "pre-auto-gc",
)
# A file at one time: its contents, or their id.
State = TypeVar("State")


class Entry(NamedTuple):
    mode: str
    # A blob's id, or empty for no file.
    blob: str


class Pending(NamedTuple):
    path: str
    committed: Entry
    staged: Entry


class _Conflict(Exception):
    pass


class Repository:
    def __init__(self, root: Path) -> None:
        if not shutil.which("git"):
            raise UserError("git is not installed. Install it to commit.")
        self._top = root
        self._top = Path(self._text("rev-parse", "--show-toplevel"))
        self._prefix = root.relative_to(self._top.resolve())
        if any(self._own(name).exists() for name in _UNFINISHED):
            raise UserError("git is in the middle of a merge or the like. Finish that first.")
        self._base = self._text("rev-parse", "-q", "--verify", "HEAD", allow=1) or self._text("mktree")

    def has_hooks(self) -> bool:
        return any(os.access(self._own("hooks") / name, os.X_OK) for name in _HOOKS)

    def replay(self, runs: list[Edits]) -> list[Pending]:
        """What each file should be in the commit and in the user's index, for the edits that are still in effect."""
        pending = []
        for name in sorted({name for edits in runs for name in edits}):
            path = (self._prefix / name).as_posix()
            try:
                pending.append(self._replay(path, [edits[name] for edits in runs if name in edits]))
            except _Conflict:
                raise UserError(
                    f"the change to {name} depends on uncommitted work of yours there. Commit that file yourself."
                ) from None
        return list(filter(None, pending))

    def diff(self, pending: list[Pending]) -> str:
        with tempfile.TemporaryDirectory() as folder:
            index = self._index_with(pending, folder)
            return self._text("diff-index", "--cached", "-p", "--no-color", self._base, index=index)

    def commit(self, pending: list[Pending], message: str) -> str:
        if (self._text("rev-parse", "-q", "--verify", "HEAD", allow=1) or self._base) != self._base:
            raise UserError("HEAD has moved meanwhile. Type commit: again.")
        if self._own("index.lock").exists():
            raise UserError("another git command is running here. Type commit: again when it has finished.")
        with tempfile.TemporaryDirectory() as folder:
            self._git("commit", "-q", "-F", "-", data=message.encode(), index=self._index_with(pending, folder))
        self._update_index({item.path: item.staged for item in pending})
        return self._text("log", "-1", "--format=%h %s")

    def _replay(self, path: str, steps: list[tuple[bytes | None, bytes | None]]) -> Pending | None:
        file = self._top / path
        head = _entry(self._text("ls-tree", self._base, "--", path), blob_at=2)
        staged = _entry(self._text("ls-files", "--stage", "--", path), blob_at=1)
        if not head.blob and not staged.blob and self._text("check-ignore", "--", f"./{path}", allow=1):
            return None
        now = self._store(path, file.read_bytes() if file.is_file() else None)
        blob = head.blob
        for before, after in in_effect([(self._store(path, old), self._store(path, new)) for old, new in steps], now):
            if not self._is_reverted(now, before, after):
                blob = self._merge(blob, before, after)
        if blob == head.blob:
            return None
        mode = head.mode or ("100755" if os.name == "posix" and os.access(file, os.X_OK) else "100644")
        return Pending(path, Entry(mode, blob), Entry(staged.mode or mode, self._merge(staged.blob, head.blob, blob)))

    def _is_reverted(self, now: str, before: str, after: str) -> bool:
        """Whether the file lacks this change, and could simply take it again."""
        try:
            return self._merge(now, before, after) != now
        except _Conflict:
            return False

    def _merge(self, blob: str, before: str, after: str) -> str:
        """`blob` with the change from `before` to `after`."""
        if blob in (before, after):
            return after
        if not (blob and before and after):
            raise _Conflict
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, name) for name in ("ours", "base", "theirs")]
            for file, content in zip(files, (blob, before, after), strict=True):
                file.write_bytes(self._git("cat-file", "blob", content))
            try:
                merged = self._git("merge-file", "-p", *map(str, files))
            except UserError:
                raise _Conflict from None
        return self._text("hash-object", "-w", "--stdin", data=merged)

    def _store(self, path: str, data: bytes | None) -> str:
        """As `git add` would store it, with its line ends converted."""
        return "" if data is None else self._text("hash-object", "-w", "--stdin", f"--path={path}", data=data)

    def _index_with(self, pending: list[Pending], folder: str) -> str:
        index = os.path.join(folder, "index")
        self._git("read-tree", self._base, index=index)
        self._update_index({item.path: item.committed for item in pending}, index)
        return index

    def _update_index(self, entries: dict[str, Entry], index: str = "") -> None:
        gone = "0 " + "0" * len(self._base)
        lines = [f"{f'{mode} {blob}' if blob else gone}\t{path}\0" for path, (mode, blob) in entries.items()]
        self._git("update-index", "-z", "--index-info", data=os.fsencode("".join(lines)), index=index)

    def _own(self, name: str) -> Path:
        return self._top / self._text("rev-parse", "--git-path", name)

    def _text(self, *arguments: str, data: bytes = b"", index: str = "", allow: int = 0) -> str:
        return self._git(*arguments, data=data, index=index, allow=allow).decode(errors="replace").rstrip("\n")

    def _git(self, *arguments: str, data: bytes = b"", index: str = "", allow: int = 0) -> bytes:
        options = ["--literal-pathspecs"] if arguments[0].startswith("ls-") else []
        # Hooks can live in the project, so none may run before the user has agreed.
        options += [] if arguments[0] in ("commit", "rev-parse") else ["-c", f"core.hooksPath={os.devnull}"]
        environment = os.environ | ({"GIT_INDEX_FILE": index} if index else {})
        done = subprocess.run(
            ["git", *options, *arguments], input=data, capture_output=True, cwd=self._top, env=environment
        )
        if done.returncode not in (0, allow):
            said = " ".join((done.stderr + done.stdout).decode(errors="replace").split())
            raise UserError(f"git {arguments[0]} failed: {said[-400:]}")
        return done.stdout


def _entry(listing: str, blob_at: int) -> Entry:
    words = listing.split()
    return Entry(words[0], words[blob_at]) if words else Entry("", "")


def in_effect(steps: list[tuple[State, State]], now: State) -> list[tuple[State, State]]:
    """Steps that follow on from each other joined into one, without those that were undone."""
    chains: list[list[State]] = []
    for before, after in [*steps, (now, now)]:
        at = next((i for i in reversed(range(len(chains))) if before in chains[i]), None)
        if at is None:
            chains.append([before, after])
        else:
            chains[at:] = [[*chains[at][: chains[at].index(before) + 1], after]]
    return [(chain[0], chain[-1]) for chain in chains if chain[0] != chain[-1]]
