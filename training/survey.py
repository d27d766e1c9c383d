"""What a dataset folder holds, found without a tokenizer."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from python_vibe.errors import UserError
from python_vibe.files import recover_dir
from python_vibe.formats.prompt import SYSTEM, SYSTEM_WITH_NOTES
from python_vibe.formats.trace import read_jsonl
from training.examples import Row

BYTES_PER_TOKEN = 3.8


class Sourced(Row, total=False):
    source: Any


@dataclass(frozen=True)
class Workload:
    """One epoch, guessed from file sizes so that no tokenizer is needed."""

    tokens: float
    longest: float


@dataclass(frozen=True)
class Survey:
    # Of the rows themselves, so a file saved again with other line ends or spacing keeps its hash.
    hash: str
    workload: Workload
    sources: dict[str, int]
    # The runner's system prompt if some training row has it, else the one that they all share, else nothing.
    system: str


def survey(folder: Path) -> Survey:
    recover_dir(folder)
    if not (folder / "train.jsonl").is_file():
        raise UserError(
            f"{folder} is not a folder with a train.jsonl. Build one: python -m training.dataset TRACES --out DIR"
        )
    digest = hashlib.sha256()
    sizes: dict[str, list[int]] = {"train": [], "valid": []}
    sources = {split: Counter[str]() for split in sizes}
    systems = set()
    for split in sizes:
        digest.update(split.encode())
        if (path := folder / f"{split}.jsonl").is_file():
            for _, row in read_jsonl(path, Sourced, "a row of messages"):
                source = row.pop("source", None)
                sources[split][source if isinstance(source, str) else ""] += 1
                digest.update(text := msgspec.json.encode(row, order="sorted"))
                sizes[split].append(len(text))
                if split == "train":
                    systems.add(_system_of(row))
    if not sizes["train"]:
        raise UserError(f"{folder / 'train.jsonl'} has no rows. Collect or synthesise traces, and build it again.")
    tokens, longest = sum(sizes["train"]) / BYTES_PER_TOKEN, max(sizes["train"]) / BYTES_PER_TOKEN
    own = [system for system in (SYSTEM_WITH_NOTES, SYSTEM) if system in systems]
    system = own[0] if own else systems.pop() if len(systems) == 1 else ""
    return Survey(digest.hexdigest(), Workload(tokens, longest), dict(sources["train"]), system)


def _system_of(row: Row) -> str:
    return next((str(first.get("content")) for first in row["messages"][:1] if first.get("role") == "system"), "")
