"""python -m training.redact: filter a file, or check that nothing private is left in it."""

import argparse
import os
import sys
from contextlib import nullcontext
from io import UnsupportedOperation
from pathlib import Path
from stat import S_ISREG
from typing import BinaryIO

from python_vibe.console import Parser, exit_status, print_json, say, working
from python_vibe.errors import UsageError
from training.redact import Redactor, add_rule_options, rules_from
from training.redact.streams import Place, redact_file


def main(argv: list[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    redactor = Redactor(rules_from(args))
    name = "stdin" if args.file == "-" else args.file
    # A spinner would be drawn over text that is typed or printed.
    in_view = (args.file == "-" and sys.stdin.isatty()) or (sys.stdout.isatty() and not args.check)
    with (
        nullcontext(sys.stdin.buffer) if args.file == "-" else Path(args.file).open("rb") as file,
        nullcontext() if in_view else working("redacting"),
    ):
        if _is_standard_output(file):
            raise UsageError(f"{name} is both the input and the output. Send the output to another file.")
        parts = redact_file(file, redactor, name)
        if args.check:
            places = [place for _, found in parts for place in found]
        elif args.json:
            text = b"".join(part for part, _ in parts).decode(errors="replace")
            print_json({"text": text, "counts": redactor.counts})
            return 0
        else:
            sys.stdout.buffer.writelines(part for part, _ in parts)
            sys.stdout.flush()
    if args.check:
        return _check(places, redactor, name, as_json=args.json)
    say(f"redacted: {_summary(redactor)}")
    return 0


def _is_standard_output(file: BinaryIO) -> bool:
    """Traces appended to their own file would be read again, until the disk is full."""
    try:
        given = os.fstat(file.fileno())
        return S_ISREG(given.st_mode) and os.path.samestat(given, os.fstat(sys.stdout.fileno()))
    except UnsupportedOperation:
        return False


def _check(places: list[Place], redactor: Redactor, name: str, *, as_json: bool) -> int:
    if as_json:
        print_json({"file": name, "findings": [place._asdict() for place in places], "counts": redactor.counts})
    else:
        for place in places:
            print(f"{name}:{place.line}: {place.rule}")
        say(f"found: {_summary(redactor)}")
    return 1 if redactor.counts else 0


def _summary(redactor: Redactor) -> str:
    return ", ".join(f"{rule} {count}" for rule, count in redactor.counts.most_common()) or "nothing"


def _parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="python -m training.redact",
        description="Print a text, JSON or trace file without its secrets and personal data.",
        example="python -m training.redact --term Acme notes.txt > clean.txt",
    )
    parser.add_argument("file", nargs="?", default="-", metavar="FILE", help="default: standard input")
    parser.add_argument("--check", action="store_true", help="list each finding's line and rule; exit 1 if any")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    add_rule_options(parser)
    return parser


if __name__ == "__main__":
    sys.exit(exit_status(main))
