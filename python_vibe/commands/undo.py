"""undo: take back the latest run."""

from argparse import Namespace
from dataclasses import asdict

from python_vibe.commands.printable import printable
from python_vibe.console import print_json, working
from python_vibe.project.history import Undone, undo


def main(args: Namespace) -> int:
    with working("undoing"):
        undone = undo(args.root)
    if args.json:
        print_json(asdict(undone))
    else:
        print(printable(describe(undone)))
    return 1 if undone.kept else 0


def describe(undone: Undone) -> str:
    lines = [f"Restored {path}" for path in undone.restored]
    for path in undone.kept:
        backup = f" Its text from before the run is in {undone.backups[path]}" if path in undone.backups else ""
        lines.append(f"Left {path} alone: it has changed since the run.{backup}")
    return "\n".join(lines) or "The files were already as they were before that run."
