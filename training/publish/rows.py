"""Rows and traces as publishing sees them: counted by source, with no source named that is the user's own word."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from python_vibe.formats.trace import read_jsonl
from training.collect.sources import SOURCES

SYNTHETIC = "synthetic"


class SourcedRow(msgspec.Struct):
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]] | None = None
    source: Any = ""


def read_rows(path: Path) -> Iterator[tuple[int, SourcedRow]]:
    return read_jsonl(path, SourcedRow, "a row of messages")


def is_known(source: object) -> bool:
    return source == SYNTHETIC or source in SOURCES


def by_source(counts: Iterable[tuple[object, int]]) -> dict[str, int]:
    """The largest first."""
    totals: Counter[str] = Counter()
    for source, count in counts:
        totals[str(source) if is_known(source) else "other"] += count
    return dict(totals.most_common())
