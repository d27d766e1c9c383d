"""The files of a project: not ignored by git, not private, and not behind a link."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from python_vibe.project.rules import Refused, is_private

MAX_IGNORE_BYTES = 1_000_000
_TOOL_FOLDERS = frozenset(
    {".git", ".hg", ".svn", ".tox", ".nox", ".venv", "node_modules", "__pycache__"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis", ".ipynb_checkpoints"}
)
# The verdict of one .gitignore on a path from the root: ignored, kept, or no rule.
_Ignores = Callable[[str], bool | None]


def list_files(root: Path, under: str = "", *, ignored: bool = False) -> list[str]:
    """Sorted paths from `root`. `under` is a folder within it, and is listed even if git ignores it.

    With `ignored`, what git ignores and virtual environments under unusual names are listed too.
    """
    prefix = f"{under}/" if under else ""
    inherited = [] if ignored else [rules for rules in _inherited(root, under) if not rules(prefix)]
    return sorted(_walk(str(root), prefix, inherited, ignored))


def _walk(root: str, prefix: str, ignores: list[_Ignores], ignored: bool) -> Iterator[str]:
    pending = [(prefix, ignores)]
    while pending:
        folder, ignores = pending.pop()
        entries = _entries(os.path.join(root, folder))
        if "pyvenv.cfg" in entries and folder != prefix and not ignored:
            continue
        if ".gitignore" in entries and not ignored:
            ignores = [*_load(Path(root, folder, ".gitignore"), strip=folder), *ignores]
        for name, entry in entries.items():
            path = folder + name
            if entry.is_dir(follow_symlinks=False):
                if name.lower() not in _TOOL_FOLDERS and not _ignored(f"{path}/", ignores):
                    pending.append((f"{path}/", ignores))
            elif entry.is_file(follow_symlinks=False) and not _ignored(path, ignores) and not is_private(path):
                yield path


def _entries(folder: str) -> dict[str, os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return {entry.name: entry for entry in entries if entry.name.isprintable()}
    return {}


def _ignored(path: str, ignores: list[_Ignores]) -> bool:
    for rules in ignores:
        if (verdict := rules(path)) is not None:
            return verdict
    return False


def _inherited(root: Path, under: str) -> Iterator[_Ignores]:
    """The rules of the folders above `under`, nearest first, up to the top of the repository, and then its own."""
    start = root / under
    top = next((folder for folder in (root, *root.parents) if os.path.lexists(folder / ".git")), root)
    above = [(folder, ".gitignore") for folder in start.parents[: len(start.parts) - len(top.parts)]]
    for folder, name in [*above, (top, ".git/info/exclude")]:
        if root.is_relative_to(folder):
            yield from _load(folder / name, add="".join(f"{part}/" for part in root.relative_to(folder).parts))
        else:
            yield from _load(folder / name, strip=f"{folder.relative_to(root).as_posix()}/")


def _load(file: Path, *, strip: str = "", add: str = "") -> list[_Ignores]:
    if not os.access(file, os.R_OK) or file.is_symlink() or not file.is_file():
        return []
    if file.stat().st_size > MAX_IGNORE_BYTES:
        raise Refused(f"{file} is over {MAX_IGNORE_BYTES // 10**6} MB. Shorten it")
    from pathspec import GitIgnoreSpec

    lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    spec = GitIgnoreSpec.from_lines(filter(_is_pattern, lines))
    return [lambda path: spec.check_file(add + path[len(strip) :]).include] if spec.patterns else []


def _is_pattern(line: str) -> bool:
    """Git skips a malformed line where pathspec would reject the whole file."""
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    try:
        return GitIgnoreSpecPattern(line).include is not None
    except (ValueError, re.error):
        return False
