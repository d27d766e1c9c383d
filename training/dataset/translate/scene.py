"""What translation knows of a session so far: its root, its current folder, and the lines that it has seen."""

import posixpath
import re
from dataclasses import dataclass, field

from python_vibe.formats.edits import UNKNOWN_SHAPE, NoTranslation
from python_vibe.formats.protocol import Action
from python_vibe.project.rules import is_private

_ABSOLUTE = re.compile(r"[/~$%]|[A-Za-z]:/")


@dataclass
class Step:
    action: Action
    # None if the log does not say what happened.
    result: str | None
    failed: bool = False
    # Why this step only stands in for a call, as context.
    untranslated: str = ""
    # It comes from a command that reads, writes, lists or searches files, or runs tests.
    core: bool = False


@dataclass
class Scene:
    root: str
    folder: str = ""
    # From the root.
    open_file: str = ""
    plan: str = ""
    # By path and line number.
    seen: dict[str, dict[int, str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        spelt = re.split(r"[/\\]+", self.root.rstrip("/\\"))
        self.root = self.folder = _normal(self.root) if is_absolute(self.root) and len(spelt) > 1 else "/.project"
        anywhere = r"[/\\]+".join(map(re.escape, self.root.split("/")))
        self._root_in_text = re.compile(rf"(?<![\w./\\-]){anywhere}(?:[/\\]+(?=[\w.*])|[/\\]?(?![\w-]|\.\w)())", re.I)

    def absolute(self, path: str) -> str:
        return _normal(path if is_absolute(path) else f"{self.folder}/{path}")

    def relative(self, path: str) -> str:
        """The path from the root, which is itself "."."""
        whole = self.absolute(path)
        if whole != self.root and not whole.startswith(self.root + "/"):
            raise NoTranslation("outside the project")
        return whole[len(self.root) + 1 :] or "."

    def target(self, path: str, *, failed: bool = False) -> str:
        """The same, for a path that an action names. A call that failed may name any, as it would fail here too."""
        if not path or "\0" in path or "\n" in path:
            raise NoTranslation(UNKNOWN_SHAPE)
        if failed and not self.absolute(path).startswith(self.root):
            return path
        if is_private(relative := self.relative(path)) and not failed:
            raise NoTranslation("a file that the runner keeps closed")
        return relative

    def shorten(self, text: str) -> str:
        """Make the paths in prose or in a program's output relative."""
        return self._root_in_text.sub(lambda match: "" if match[1] is None else ".", text)


def is_absolute(path: str) -> bool:
    return bool(_ABSOLUTE.match(path.replace("\\", "/")))


def _normal(path: str) -> str:
    path = posixpath.normpath(path.replace("\\", "/"))
    return path[0].upper() + path[1:] if path[1:2] == ":" else path
