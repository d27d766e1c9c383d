"""What a dataset's rows hold, counted in one pass."""

import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from python_vibe.console import progress
from python_vibe.formats.trace import read_jsonl
from training.dataset.report import own_share
from training.dataset.stats import SPLITS, Stats, read_stats
from training.redact.placeholders import PLACEHOLDER

SAMPLES_PER_SOURCE = 3
MAX_SAMPLES = 60
_EDGES = [0, *(step * 10**power for power in range(1, 9) for step in (10, 15, 20, 30, 50, 70))]
_ACTION = re.compile(r"Action: (\w+)")


class Message(msgspec.Struct):
    role: str
    content: Any = ""
    tool_calls: Any = None
    weight: float | None = None

    @property
    def text(self) -> str:
        parts = filter(None, (self.content, self.tool_calls))
        return "\n".join(part if isinstance(part, str) else msgspec.json.encode(part).decode() for part in parts)


class Row(msgspec.Struct):
    messages: list[Message]
    source: Any = None


@dataclass
class Dataset:
    # None for a folder that training.dataset did not build.
    stats: Stats | None
    rows: Counter[str] = field(default_factory=Counter)
    sources: Counter[str] = field(default_factory=Counter)
    actions: Counter[str] = field(default_factory=Counter)
    # By kind of placeholder: how often it stands in the rows, and in how many of them.
    redactions: Counter[str] = field(default_factory=Counter)
    redacted_rows: Counter[str] = field(default_factory=Counter)
    samples: list[tuple[str, list[Message]]] = field(default_factory=list)
    _bins: Counter[int] = field(default_factory=Counter)

    @property
    def own_share(self) -> str:
        return own_share(self.stats) if self.stats else ""

    @property
    def lengths(self) -> dict[str, int]:
        """Rows by their length in characters."""
        bins = range(min(self._bins, default=0), max(self._bins, default=-1) + 1)
        return {f"{_EDGES[index]:,} to {_EDGES[index + 1] - 1:,}": self._bins[index] for index in bins}

    def add(self, split: str, row: Row) -> int:
        """Returns the row's length."""
        source, text = str(row.source or "unnamed"), "\n".join(message.text for message in row.messages)
        self.rows[split] += 1
        self.sources[source] += 1
        self._bins[bisect_right(_EDGES, len(text)) - 1] += 1
        taught = (message for message in row.messages if message.role == "assistant" and message.weight != 0)
        self.actions.update(found[1] for message in taught if (found := _ACTION.match(message.text)))
        kinds = [kind.lower() for kind, _ in re.findall(PLACEHOLDER, text)]
        self.redactions.update(kinds)
        self.redacted_rows.update(set(kinds))
        if self.sources[source] <= SAMPLES_PER_SOURCE and len(self.samples) < MAX_SAMPLES:
            self.samples.append((source, row.messages))
        return len(text)


def describe(folder: Path) -> Dataset:
    dataset = Dataset(read_stats(folder))
    files = {split: path for split in SPLITS if (path := folder / f"{split}.jsonl").is_file()}
    with progress("reading rows", sum(path.stat().st_size for path in files.values())) as advance:
        for split, path in files.items():
            for _, row in read_jsonl(path, Row, "a row of messages"):
                advance(dataset.add(split, row))
    return dataset
