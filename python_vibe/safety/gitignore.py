"""Which paths git ignores, worked out without running git."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from python_vibe.errors import UserError

MAX_IGNORE_BYTES = 1_000_000
# Folders that tools keep, which are no part of a project whether or not git is told so.
CACHES = frozenset({"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis", ".ipynb_checkpoints"})
ENVIRONMENTS = frozenset({".tox", ".nox", ".venv", "node_modules"})
HISTORIES = frozenset({".git", ".hg", ".svn"})
# The verdict of one .gitignore on a path from the root: ignored, kept, or no rule. A folder's path ends in a slash.
Rules = Callable[[str], bool | None]


class Ignores:
    """The rules for the paths in the folder `under`, which counts as not ignored whatever git says of it."""

    def __init__(self, root: Path, under: str = "") -> None:
        self._root = root
        self._top = f"{under}/" if under else ""
        self._rules: dict[str, list[Rules]] = {}

    def matches(self, path: str) -> bool:
        """Whether a rule names this very path. Enough for a walk that does not enter ignored folders."""
        for rules in self._rules_in(_folder_of(path)):
            if (verdict := rules(path)) is not None:
                return verdict and not self._top.startswith(path if path.endswith("/") else f"{path}/")
        return False

    def outermost(self, path: str) -> str | None:
        """The ignored folder that holds `path`, or `path` if it is ignored itself."""
        ends = [at + 1 for at, letter in enumerate(path) if letter == "/"]
        return next((path[:end] for end in (*ends, len(path)) if self.matches(path[:end])), None)

    def _rules_in(self, folder: str) -> list[Rules]:
        if folder not in self._rules:
            above = self._rules_in(_folder_of(folder)) if folder else list(_inherited(self._root))
            if folder == self._top:
                above = [rules for rules in above if not rules(folder)]
            self._rules[folder] = [*_load(f"{self._root}/{folder}.gitignore", strip=folder), *above]
        return self._rules[folder]


def repository_top(root: Path) -> Path | None:
    return next((folder for folder in (root, *root.parents) if os.path.lexists(folder / ".git")), None)


def _folder_of(path: str) -> str:
    return path[: path.rfind("/", 0, -1) + 1]


def _inherited(root: Path) -> Iterator[Rules]:
    """The rules of the folders above the root, nearest first, up to the top of the repository, and then its own."""
    top = repository_top(root) or root
    above = [(folder, ".gitignore") for folder in root.parents[: len(root.parts) - len(top.parts)]]
    for folder, name in [*above, (top, ".git/info/exclude")]:
        yield from _load(str(folder / name), add="".join(f"{part}/" for part in root.relative_to(folder).parts))


def _load(name: str, *, strip: str = "", add: str = "") -> list[Rules]:
    if not os.access(name, os.R_OK) or (file := Path(name)).is_symlink() or not file.is_file():
        return []
    if file.stat().st_size > MAX_IGNORE_BYTES:
        raise UserError(f"{file} is over {MAX_IGNORE_BYTES // 10**6} MB. Shorten it")
    from pathspec import GitIgnoreSpec

    lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    spec = GitIgnoreSpec.from_lines(filter(_is_pattern, lines))

    def verdict(path: str) -> bool | None:
        return spec.check_file((add + path[len(strip) :]).encode(errors="replace").decode()).include

    return [verdict] if spec.patterns else []


def _is_pattern(line: str) -> bool:
    """Git skips a malformed line where pathspec would reject the whole file."""
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    try:
        return GitIgnoreSpecPattern(line).include is not None
    except (ValueError, re.error):
        return False
