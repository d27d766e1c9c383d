"""undo: take back the latest run."""

from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from python_vibe.agent import log
from python_vibe.commands.printable import printable
from python_vibe.console import print_json, say, working
from python_vibe.errors import UserError
from python_vibe.project.history import Undone, undo


def main(args: Namespace) -> int:
    with working("undoing"):
        undone = undo_latest(args.root)
    if args.json:
        print_json(asdict(undone))
    else:
        print(printable(describe(undone)))
    return 1 if undone.kept else 0


def undo_latest(root: Path) -> Undone:
    """Take back the latest run, and mark its log. The files are back by then, so a bad log hides no result."""
    undone = undo(root)
    try:
        if undone.trace:
            log.mark_undone(undone.trace)
    except (UserError, OSError) as error:
        say(printable(f"The run's log was not marked as undone: {error}"))
    return undone


def describe(undone: Undone) -> str:
    lines = [f"Restored {path}" for path in undone.restored]
    for path in undone.kept:
        backup = f" Its text from before the run is in {undone.backups[path]}" if path in undone.backups else ""
        lines.append(f"Left {path} alone: it has changed since the run.{backup}")
    return "\n".join(lines) or "The files were already as they were before that run."
