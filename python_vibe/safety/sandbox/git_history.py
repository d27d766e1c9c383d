"""A stand-in for a project's `.git`, from which git can read all but what is hidden.

It is a new repository with the same recent commits, branches, tags and index. The contents of hidden files are not in
it in any form, and git is told to show a placeholder for them. Nor are the real one's settings, hooks, stashes and
unreachable objects. The real repository is only asked for names, so no program that its settings name is run.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

MAX_COMMITS = 1000
PLACEHOLDER = b"[hidden]\n"
_SECONDS = 120
_DAY = 24 * 3600
# The settings that decide whether a file counts as changed.
_SETTINGS = r"^core\.(autocrlf|eol|filemode|ignorecase|precomposeunicode|symlinks)$"
_RAW_CHANGE = re.compile(rb":\d+ \d+ (\w+) (\w+) \w+\0([^\0]+)\0")


class GitHistory:
    def __init__(self, top: Path, folder: Path) -> None:
        """`top` is the real work tree, and `folder` is where the stand-in is kept."""
        self.top, self.folder = top, folder
        self._made_from: object = None

    def update(self, work_tree: Path, is_hidden: Callable[[str], bool], is_lent: Callable[[str], bool]) -> None:
        """Follow the real repository. Paths are from its top. Raises OSError or SubprocessError if git cannot."""
        asked = ("--show-object-format", "--git-path", "objects", "--git-path", "index", "--git-path", "info/exclude")
        hashing, *places = os.fsdecode(self._real("rev-parse", *asked)).splitlines()
        objects, index, exclude = (self.top / place for place in places)
        self._objects = objects
        head = self._real("rev-parse", "-q", "--verify", "HEAD", check=False).strip()
        branch = self._real("symbolic-ref", "-q", "HEAD", check=False).strip()
        refs = self._real("show-ref", "--dereference", check=False)
        state = head, branch, refs, index.read_bytes() if index.is_file() else b""
        if state != self._made_from:
            self._made_from = None
            self._create(hashing, index)
            (self.folder / "HEAD").write_bytes((b"ref: " + branch if branch else head) + b"\n")
            self._fill(head, refs, is_hidden)
            self._made_from = state
        self._own("config", "core.worktree", str(work_tree))
        # What is absent or lent would otherwise be reported as changed, or read at length.
        tracked = self._own("ls-files", "-z").split(b"\0")[:-1]
        unseen = [path for path in tracked if is_hidden(name := os.fsdecode(path)) or is_lent(name)]
        self._own("update-index", "-z", "--skip-worktree", "--stdin", given=_joined(unseen, b"\0"))
        if index.is_file():
            # Git reads a file whose entry is no older than the index. An edit in the same second needs that to be seen.
            os.utime(self.folder / "index", (index.stat().st_atime, max(1, index.stat().st_mtime - _DAY)))
        self._excluded = exclude.read_bytes() if exclude.is_file() and not exclude.is_symlink() else b""

    def exclude(self, paths: Iterable[str]) -> None:
        """Keep these out of the untracked files: a rule for a folder does not match the link that stands for it."""
        rules = [b"/" + re.sub(rb"([^\w/])", rb"\\\1", os.fsencode(path.rstrip("/"))) for path in paths]
        (self.folder / "info/exclude").write_bytes(_joined([self._excluded, *rules]))

    def _create(self, hashing: str, index: Path) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        for name in ("objects/pack", "refs", "info"):
            (self.folder / name).mkdir(parents=True)
        found = self._real("config", "--get-regexp", _SETTINGS, check=False).decode(errors="replace")
        settings = [f"{key} = {value}" for key, value in re.findall(r"(?m)^core\.(\w+) (\w+)$", found)]
        # A copy has its original's size and date, so git need not read it to know that it is unchanged.
        lines = ["[core]", "repositoryformatversion = 1", "checkStat = minimal", "trustctime = false", *settings]
        (self.folder / "config").write_text("\n".join([*lines, "[extensions]", f"objectformat = {hashing}", ""]))
        for file in (index, *index.parent.glob("sharedindex.*")):
            if file.is_file():
                shutil.copy2(file, self.folder / file.name)

    def _fill(self, head: bytes, refs: bytes, is_hidden: Callable[[str], bool]) -> None:
        parents: dict[bytes, list[bytes]] = {}
        for tips in (["HEAD"] * bool(head), ["--branches", "--remotes"]):
            listed = self._real("rev-list", "--parents", f"--max-count={MAX_COMMITS}", *tips, "--") if tips else b""
            parents |= {commit: rest for commit, *rest in map(bytes.split, listed.splitlines())}
        shallow = self.top / os.fsdecode(self._real("rev-parse", "--git-path", "shallow").rstrip(b"\r\n"))
        cut = {commit for commit, rest in parents.items() if any(parent not in parents for parent in rest)}
        cut |= parents.keys() & (shallow.read_bytes().split() if shallow.is_file() else ())
        if cut:
            (self.folder / "shallow").write_bytes(_joined(cut))
        named = {name: target for target, name in map(bytes.split, refs.splitlines())}
        lines = [
            b"%s %s" % (target, name)
            for name, target in named.items()
            if re.fullmatch(rb"refs/(?:heads|remotes|tags)/[^^]+", name) and named.get(name + b"^{}", target) in parents
        ]
        (self.folder / "packed-refs").write_bytes(_joined(lines))
        # What the index remembers of resolved conflicts may be from a stash, which is not searched.
        self._own("update-index", "--clear-resolve-undo", borrow=True)
        secret = self._secret_blobs(is_hidden, has_commits=bool(parents))
        reachable = ("rev-list", "--objects", "--all", "--indexed-objects", "--missing=allow-any")
        kept = [line for line in self._own(*reachable, borrow=True).splitlines() if line.split(b" ")[0] not in secret]
        pack = str(self.folder / "objects/pack/pack")
        self._own("pack-objects", "-q", "--window=0", "--compression=1", pack, given=_joined(kept), borrow=True)
        placeholder = self._own("hash-object", "-w", "--stdin", given=PLACEHOLDER).strip()
        lines += [b"%s refs/replace/%s" % (placeholder, blob) for blob in secret - {placeholder}]
        (self.folder / "packed-refs").write_bytes(_joined(lines))

    def _secret_blobs(self, is_hidden: Callable[[str], bool], *, has_commits: bool) -> set[bytes]:
        """Every version of every hidden file, unless a visible file has the very same contents now."""
        options = ("--all", "--raw", "-m", "--root", "--no-renames", "--no-abbrev", "-z", "--format=")
        log = self._own("log", *options, borrow=True) if has_commits else b""
        versions = [(blob, path) for *blobs, path in _RAW_CHANGE.findall(log) for blob in blobs if blob.strip(b"0")]
        staged = re.findall(rb"\d+ (\w+) \d\t([^\0]+)\0", self._own("ls-files", "-sz", borrow=True))
        hidden = {path for path in {path for _, path in (*versions, *staged)} if is_hidden(os.fsdecode(path))}
        visible = {blob for blob, path in staged if path not in hidden}
        return {blob for blob, path in (*versions, *staged) if path in hidden} - visible

    def _real(self, *arguments: str, check: bool = True) -> bytes:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        return _git(["--no-replace-objects", *arguments], self.top, environment, check=check)

    def _own(self, *arguments: str, given: bytes = b"", borrow: bool = False) -> bytes:
        """Run git on the stand-in, with nobody's settings. With `borrow`, it can read the real one's objects."""
        environment = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        environment |= {"GIT_DIR": str(self.folder), "GIT_CONFIG_NOSYSTEM": "1", "GIT_WORK_TREE": str(self.folder)}
        if borrow:
            quoted = str(self._objects).replace("\\", "\\\\").replace('"', '\\"')
            environment["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = f'"{quoted}"'
        return _git(list(arguments), self.folder, environment, given=given)


def _git(
    arguments: list[str], folder: Path, environment: dict[str, str], *, given: bytes = b"", check: bool = True
) -> bytes:
    # A partial clone would fetch what it lacks, by whatever program its settings name.
    environment = environment | {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
    return subprocess.run(
        ["git", *arguments],
        cwd=folder,
        env=environment,
        input=given,
        capture_output=True,
        check=check,
        timeout=_SECONDS,
    ).stdout


def _joined(lines: Iterable[bytes], end: bytes = b"\n") -> bytes:
    return b"".join(line + end for line in lines)
