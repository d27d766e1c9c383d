"""A dataset folder's rows as examples to train and validate on."""

import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from python_vibe.errors import UserError
from training.examples import Example, read_examples
from training.recipe import Recipe


@dataclass(frozen=True)
class Examples:
    train: list[Example]
    valid: list[Example]
    too_long: int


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
