"""Reading a dataset folder for training."""

import hashlib
import random
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from python_vibe.errors import UserError
from python_vibe.formats.prompt import SYSTEM
from python_vibe.formats.trace import read_jsonl
from training.examples import Example, Row, read_examples
from training.recipe import Recipe
from training.train.preflight import Workload

BYTES_PER_TOKEN = 3.8


class _Sourced(Row, total=False):
    source: Any


@dataclass(frozen=True)
class Survey:
    # Of the rows themselves, so a file saved again with other line ends or spacing keeps its hash.
    hash: str
    workload: Workload
    sources: dict[str, int]
    # The runner's system prompt if some training row has it, else the one that they all share, else nothing.
    system: str


@dataclass(frozen=True)
class Examples:
    train: list[Example]
    valid: list[Example]
    too_long: int


def survey(folder: Path) -> Survey:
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
            for _, row in read_jsonl(path, _Sourced, "a row of messages"):
                source = row.pop("source", None)
                sources[split][source if isinstance(source, str) else ""] += 1
                digest.update(text := msgspec.json.encode(row, order="sorted"))
                sizes[split].append(len(text))
                if split == "train":
                    systems.add(_system_of(row))
    if not sizes["train"]:
        raise UserError(f"{folder / 'train.jsonl'} has no rows. Collect or synthesise traces, and build it again.")
    tokens, longest = sum(sizes["train"]) / BYTES_PER_TOKEN, max(sizes["train"]) / BYTES_PER_TOKEN
    system = SYSTEM if SYSTEM in systems else systems.pop() if len(systems) == 1 else ""
    return Survey(digest.hexdigest(), Workload(tokens, longest), dict(sources["train"]), system)


def _system_of(row: Row) -> str:
    return next((str(first.get("content")) for first in row["messages"][:1] if first.get("role") == "system"), "")


def load_examples(folder: Path, tokenizer: Any, recipe: Recipe) -> Examples:
    """A row over max_length is dropped whole: cutting it would teach a broken reply, or one without its task."""
    train = read_examples(folder / "train.jsonl", tokenizer)
    valid = read_examples(folder / "valid.jsonl", tokenizer) if (folder / "valid.jsonl").is_file() else []
    kept_train, kept_valid = ([e for e in split if len(e.ids) <= recipe.max_length] for split in (train, valid))
    if not kept_train:
        raise UserError(
            f"all {len(train)} rows of {folder / 'train.jsonl'} are longer than max_length ({recipe.max_length}); "
            f"the shortest has {min(len(e.ids) for e in train)} tokens. Raise it with --set max_length=N."
        )
    too_long = len(train) + len(valid) - len(kept_train) - len(kept_valid)
    chosen = random.Random(0).sample(kept_valid, min(len(kept_valid), recipe.train.valid_rows))
    # In sorted order, neighbours share the most.
    return Examples(kept_train, sorted(chosen, key=lambda example: example.ids), too_long)
