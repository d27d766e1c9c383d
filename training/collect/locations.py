"""Where logs are: the agents' usual folders, or the files below a path."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from python_vibe.errors import UserError
from training.collect.sources import FORMATS, is_session_folder, opencode

# Starts the name of the folder in which a run keeps its unfinished work.
SPOOL_PREFIX = ".collecting-"
_NO_LOGS_INSIDE = (".git", ".hg", ".venv", "node_modules", "site-packages", "__pycache__", "tool-results")


def usual_logs() -> Iterator[Path]:
    for format in FORMATS:
        for root, pattern in format.places():
            yield from (path for path in sorted(root.glob(pattern)) if path.is_file() or is_session_folder(path))


def logs_below(paths: Iterable[Path], on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """Every file, and every folder that is one session, in a stable order."""
    for path in paths:
        if path.is_file():
            yield path
        elif path.is_dir():
            yield from _walk(path.absolute(), on_error)
        else:
            cause = "is not a file or folder" if path.exists() else "does not exist"
            raise UserError(f"{path} {cause}. Name a session log or a folder of them.")


def _walk(top: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    for name, folders, files in os.walk(top, onerror=on_error):
        folder = Path(name)
        if is_session_folder(folder):
            folders.clear()
            yield folder
            continue
        folders[:] = sorted(inner for inner in folders if _may_hold_logs(folder / inner))
        yield from filter(Path.is_file, (folder / file for file in sorted(files)))


def _may_hold_logs(folder: Path) -> bool:
    return not (folder.name in _NO_LOGS_INSIDE or folder.name.startswith(SPOOL_PREFIX) or opencode.holds_parts(folder))
