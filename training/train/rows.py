"""A dataset folder's rows as examples to train and validate on."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from python_vibe.errors import UserError
from python_vibe.formats.trace import read_jsonl
from training.examples import Example, read_examples
from training.recipe import Recipe
from training.survey import Sourced

# Rows of your own may each name another source. Those past the commonest are scored together.
MAX_SOURCES = 16


@dataclass(frozen=True)
class Examples:
    train: list[Example]
    valid: dict[str, list[Example]]  # by source
    too_long: int


def load_examples(folder: Path, tokenizer: Any, recipe: Recipe, *, every_source: bool = True) -> Examples:
    """A row over max_length is dropped whole: cutting it would teach a broken reply, or one without its task."""
    train = read_examples(folder / "train.jsonl", tokenizer)
    valid = _with_sources(folder / "valid.jsonl", tokenizer)
    kept_train = [example for example in train if len(example.ids) <= recipe.max_length]
    kept_valid = [(source, example) for source, example in valid if len(example.ids) <= recipe.max_length]
    if not kept_train:
        raise UserError(
            f"all {len(train)} rows of {folder / 'train.jsonl'} are longer than max_length ({recipe.max_length}); "
            f"the shortest has {min(len(e.ids) for e in train)} tokens. Raise it with --set max_length=N."
        )
    too_long = len(train) + len(valid) - len(kept_train) - len(kept_valid)
    chosen = defaultdict(list)
    for at in sample([source for source, _ in kept_valid], recipe.train.valid_rows, every_source=every_source):
        chosen[kept_valid[at][0]].append(kept_valid[at][1])
    # In sorted order, neighbours share the most.
    by_source = {source: sorted(chosen[source], key=lambda example: example.ids) for source in sorted(chosen)}
    return Examples(kept_train, by_source, too_long)


def sample(sources: list[str], most: int, *, every_source: bool = True) -> list[int]:
    """The places of the rows to score, always the same ones.

    Half of `most` is shared evenly between the sources, and each has a row even if that takes more than `most`.
    """
    generator = random.Random(0)
    drawn = generator.sample(range(len(sources)), min(len(sources), most))
    if not (drawn and every_source):
        return drawn
    others = sorted(set(range(len(sources))) - set(drawn))
    generator.shuffle(others)
    least, taken = max(1, most // (2 * len(set(sources)))), Counter[str]()
    assured, rest = list[int](), list[int]()
    for at in drawn + others:
        taken[sources[at]] += 1
        (assured if taken[sources[at]] <= least else rest).append(at)
    return assured + rest[: max(0, most - len(assured))]


def _with_sources(path: Path, tokenizer: Any) -> list[tuple[str, Example]]:
    if not path.is_file():
        return []
    examples = read_examples(path, tokenizer)
    given = (row.get("source") for _, row in read_jsonl(path, Sourced, "a row of messages"))
    names = [name if name and isinstance(name, str) else "unnamed" for name in given]
    common = dict(Counter(names).most_common(MAX_SOURCES))
    return [(name if name in common else "other", example) for name, example in zip(names, examples, strict=True)]
