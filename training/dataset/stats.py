"""What a build kept and dropped. It is printed, and stored with the rows as dataset.json."""

from collections import Counter
from pathlib import Path

import msgspec

from python_vibe.files import recover_dir
from training.records import read_record

VERSION = 1
FILE = "dataset.json"
SPLITS = ("train", "valid", "test")


class Size(msgspec.Struct):
    rows: int = 0
    tokens: int = 0
    supervised_tokens: int = 0


class Source(msgspec.Struct):
    traces: int = 0
    kept: int = 0
    train_rows: int = 0
    train_supervised_tokens: int = 0
    calls: int = 0
    # The calls that became actions which can be learned.
    translated: int = 0
    # The same two counts for calls to file tools and shells alone.
    core_calls: int = 0
    core_translated: int = 0
    # The traces that the file of outcomes names.
    with_outcome: int = 0


class Stats(msgspec.Struct, kw_only=True):
    version: int = VERSION
    # A hash of what the user gave, and two marks of the release that made rows of it. See `freshness`.
    inputs: str = ""
    edition: int = 0
    harness: str = ""
    style: str = "protocol"
    protocol: int = 0
    max_length: int = 0
    split_by: str = ""
    # The names of the user's redaction rules and forgets that its traces carry.
    rules: list[str] = []
    splits: dict[str, Size] = {}
    sources: dict[str, Source] = {}
    # Counts by reason: whole traces, assistant turns that carry no loss, and calls that give no action to learn.
    dropped: dict[str, int] = msgspec.field(default_factory=Counter)
    no_loss: dict[str, int] = msgspec.field(default_factory=Counter)
    untranslated: dict[str, int] = msgspec.field(default_factory=Counter)

    def source(self, name: str) -> Source:
        return self.sources.setdefault(name, Source())


class Unusable(Exception):
    """A trace gives no row. The message is the reason that it is counted under."""


def read_stats(folder: Path) -> Stats | None:
    recover_dir(folder)
    return read_record(folder / FILE, Stats, VERSION)
