"""What translation knows of a session so far: its root, its current folder, and the lines that it has seen."""

import posixpath
import re
from dataclasses import dataclass, field

from python_vibe.formats.edits import UNKNOWN_SHAPE, NoTranslation
from python_vibe.formats.protocol import Action
from python_vibe.project.rules import is_private
from training.dataset.translate.known_lines import KnownLines

OUTSIDE = "outside the project"
PRIVATE = "a file that the runner keeps closed"
FAILED = "failed or rejected"
NO_RESULT = "no result was recorded"
_ABSOLUTE = re.compile(r"[/~$%]|[A-Za-z]:/")
_MAX_WORKTREES = 20


@dataclass(eq=False)
class Step:
    """An action of the runner's, with its result."""

    action: Action
    result: str
    # Why it is context only.
    no_loss: str = ""
    # What the agent said before it.
    note: str = ""
    # The text of a file that it replaces, and a step that shows that text as the file was just then.
    quotes: str = ""
    read_again: "Step | None" = None
    # The files that it changes, and those whose uncommitted changes it throws away.
    changes: tuple[str, ...] = ()
    reverts: tuple[str, ...] = ()
    # For a command: the steps that wrote the scripts by which it changes files.
    scripts: tuple["Step", ...] = ()
    # For a command that tries the code: "test" or "program", and whether that went wrong.
    check: str = ""
    red: bool = False


@dataclass
class Scene:
    root: str
    folder: str = ""
    # From the root.
    open_file: str = ""
    plan: str = ""
    known: KnownLines = field(default_factory=KnownLines)
    # The step that last wrote each file whole, and the files whose writing had to be left out.
    written: dict[str, Step] = field(default_factory=dict)
    unwritten: set[str] = field(default_factory=set)
    # The steps that changed files since the last commit.
    uncommitted: list[Step] = field(default_factory=list)
    # How many times work was committed or merged.
    commits: int = 0

    def __post_init__(self) -> None:
        spelt = re.split(r"[/\\]+", self.root.rstrip("/\\"))
        self.root = self.folder = _normal(self.root) if is_absolute(self.root) and len(spelt) > 1 else "/.project"
        self._roots: list[str] = []
        self.add_worktree(self.root)

    def add_worktree(self, path: str) -> None:
        """Take another checkout of the project for the root as well."""
        others = [root for root in self._roots if root not in (self.root, self.absolute(path))][-_MAX_WORKTREES:]
        self._roots = [*others, self.absolute(path), self.root]
        spellings = (r"[/\\]+".join(map(re.escape, root.split("/"))) for root in sorted(set(self._roots), reverse=True))
        anywhere = rf"(?:{'|'.join(spellings)})(?:[/\\]\.(?:claude[/\\])?worktrees[/\\][\w.+-]+)?"
        self._root_in_text = re.compile(rf"(?<![\w./\\-]){anywhere}(?:[/\\]+(?=[\w.*])|[/\\]?(?![\w-]|\.\w)())", re.I)
        self._root_in_path = re.compile(rf"{anywhere}(?:/|$)")
        self._names = {root.rpartition("/")[2].lower() for root in self._roots}

    def absolute(self, path: str) -> str:
        return _normal(path if is_absolute(path) else f"{self.folder}/{path}")

    def holds(self, path: str) -> bool:
        return bool(self._root_in_path.match(self.absolute(path)))

    def inside(self, paths: list[str]) -> list[str]:
        """Those that are in the project, each once and from the root."""
        return list(dict.fromkeys(self.relative(path) for path in paths if self.holds(path)))

    def relative(self, path: str) -> str:
        """The path from the root, which is itself "."."""
        whole = self.absolute(path)
        if not (root := self._root_in_path.match(whole)):
            raise NoTranslation(OUTSIDE)
        return whole[root.end() :] or "."

    def target(self, path: str) -> str:
        """The same, for a path that an action names."""
        if not path or "\0" in path or "\n" in path:
            raise NoTranslation(UNKNOWN_SHAPE)
        if is_private(relative := self.relative(path)):
            raise NoTranslation(PRIVATE)
        return relative

    def shorten(self, text: str, folder: str = ".") -> str:
        """Make the paths in prose, a command or its output relative to a folder of the project."""
        lower = text.lower()
        if not any(name in lower for name in self._names):
            return text
        up = "" if folder == "." else "../" * (folder.count("/") + 1)
        return self._root_in_text.sub(lambda match: up if match[1] is None else up[:-1] or ".", text)


def is_absolute(path: str) -> bool:
    return bool(_ABSOLUTE.match(path.replace("\\", "/")))


def _normal(path: str) -> str:
    path = posixpath.normpath(path.replace("\\", "/"))
    return path[0].upper() + path[1:] if path[1:2] == ":" else path
