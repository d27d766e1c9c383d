"""The files of a project: not ignored by git, not private, and not behind a link."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from python_vibe.errors import UserError
from python_vibe.project.rules import Refused, is_private
from python_vibe.safety.gitignore import CACHES, ENVIRONMENTS, HISTORIES, Ignores

_TOOL_FOLDERS = CACHES | ENVIRONMENTS | HISTORIES


def list_files(root: Path, under: str = "") -> list[str]:
    """Sorted paths from `root`. `under` is a folder within it, and is listed even if git ignores it."""
    try:
        return sorted(_walk(str(root), f"{under}/" if under else "", Ignores(root, under)))
    except UserError as error:
        raise Refused(str(error)) from None


def _walk(root: str, prefix: str, ignores: Ignores) -> Iterator[str]:
    pending = [prefix]
    while pending:
        folder = pending.pop()
        entries = _entries(os.path.join(root, folder))
        if "pyvenv.cfg" in entries and folder != prefix:
            continue
        for name, entry in entries.items():
            path = folder + name
            if entry.is_dir(follow_symlinks=False):
                if name.lower() not in _TOOL_FOLDERS and not ignores.matches(f"{path}/"):
                    pending.append(f"{path}/")
            elif entry.is_file(follow_symlinks=False) and not ignores.matches(path) and not is_private(path):
                yield path


def _entries(folder: str) -> dict[str, os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return {entry.name: entry for entry in entries if entry.name.isprintable()}
    return {}
