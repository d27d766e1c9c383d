"""Reviews as a table, JSON Lines or Markdown."""

import re
import sys
from collections.abc import Callable, Iterator

import msgspec
from rich.console import Console
from rich.table import Table
from rich.text import Text

from python_vibe.commands.printable import printable
from python_vibe.commands.review.findings import Review
from python_vibe.console import print_json


def summary(reviews: list[Review]) -> str:
    statuses = [review.status for review in reviews]
    findings = sum(len(review.findings) for review in reviews)
    counts = [
        f"{statuses.count(status)} {status}" for status in ("clean", "empty", "not reviewed") if status in statuses
    ]
    flagged = f"{statuses.count('findings')} with findings"
    return f"Files: {', '.join([flagged, *counts])}. Findings: {findings}."


def _rows(reviews: list[Review]) -> Iterator[tuple[str, str]]:
    for review in reviews:
        for finding in review.findings:
            yield printable(f"{review.path}:{finding.line}"), printable(finding.message)
        if review.reason:
            yield printable(review.path), printable(f"NOT REVIEWED: {review.reason}")


def _table(reviews: list[Review]) -> None:
    table = Table(box=None, pad_edge=False)
    table.add_column("Place", style="cyan", overflow="fold")
    table.add_column("Finding", overflow="fold")
    for place, message in _rows(reviews):
        table.add_row(Text(place), Text(message))
    if table.row_count:
        Console(width=None if sys.stdout.isatty() else 200).print(table)
    print(summary(reviews))


def _jsonl(reviews: list[Review]) -> None:
    for review in reviews:
        print_json(msgspec.to_builtins(review))


def _markdown(reviews: list[Review]) -> None:
    print(f"# Review\n\n{summary(reviews)}")
    if rows := list(_rows(reviews)):
        print("\n| Place | Finding |\n|---|---|")
    for row in rows:
        print("| {} | {} |".format(*(re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(cell.split())) for cell in row)))


FORMATS: dict[str, Callable[[list[Review]], None]] = {"table": _table, "jsonl": _jsonl, "markdown": _markdown}
