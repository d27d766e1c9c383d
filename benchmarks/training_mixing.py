"""Held-out loss with our batch plan and with plain shuffling: python -m benchmarks.training_mixing DATASET

Each conversation becomes one row for each assistant turn, the case in which the plan keeps most rows together.
"""

import random
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.measure import print_table
from python_vibe.console import Parser, exit_status, positive, say
from python_vibe.formats.trace import read_jsonl
from tests.support.tiny import save_tiny
from training.base_model import fetch, load_tokenizer
from training.examples import Example, Row, encode, read_examples
from training.recipe import Recipe, Train
from training.train.backend import count_supervised, start_afresh, steps_of
from training.train.group import Group
from training.train.hardware import detect
from training.train.plan import plan_steps, prefix_tree
from training.train.torch_backend import TorchBackend

SETTINGS = Train(learning_rate=2e-3, final_rate=0.05)


def turns(path: Path, tokenizer: Any) -> Iterator[Example]:
    for _, row in read_jsonl(path, Row, "a row of messages"):
        context = [message | {"weight": 0} for message in row["messages"]]
        for index, message in enumerate(row["messages"]):
            if message["role"] == "assistant" and message.get("weight") != 0:
                yield encode({**row, "messages": [*context[:index], message]}, tokenizer)


def shuffled(examples: list[Example], batch_size: int, epochs: float, seed: int) -> list[list[int]]:
    order = random.Random(seed).sample(range(len(examples)), round(len(examples) * epochs))
    return [order[start : start + batch_size] for start in range(0, len(order), batch_size)]


def compare(recipe: Recipe, data: Path, seeds: int) -> None:
    base = fetch(recipe.base_model)
    tokenizer = load_tokenizer(base)
    train, valid = list(turns(data / "train.jsonl", tokenizer)), read_examples(data / "valid.jsonl", tokenizer)
    backend = TorchBackend(recipe, base, tokenizer, detect(recipe), Group())
    table = []
    for name, planner in (("ours", plan_steps), ("plain shuffling", shuffled)):
        losses, computed = [], []
        for seed in range(seeds):
            steps = steps_of(planner(train, recipe.train.batch_size, 1, seed), train, recipe.train)
            start_afresh(backend, seed)
            before = backend.loss(valid) / count_supervised(valid)
            backend.train(steps, lambda loss, norm: True)
            losses.append(backend.loss(valid) / count_supervised(valid))
            computed.append(sum(len(prefix_tree(step.examples).tokens) for step in steps))
            say(f"{name}, seed {seed}: {before:.4f} -> {losses[-1]:.4f} in {len(steps)} steps")
        figures = statistics.fmean(losses), min(losses), max(losses)
        table.append((name, *(f"{loss:.4f}" for loss in figures), f"{statistics.fmean(computed):,.0f}"))
    print_table(("Plan", "Held-out loss, mean", "Lowest", "Highest", "Tokens computed"), table)


def main() -> None:
    parser = Parser(description=__doc__, example="python -m benchmarks.training_mixing data/demo")
    parser.add_argument("data", type=Path, metavar="DATASET", help="a folder with train.jsonl and valid.jsonl")
    parser.add_argument("--model", help="a base model (default: a tiny random qwen2)")
    parser.add_argument("--seeds", type=positive, default=5, help="runs of one epoch for each plan")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        model = args.model or save_tiny(Path(scratch))
        compare(Recipe(name="mixing", base_model=str(model), train=SETTINGS), args.data, args.seeds)


if __name__ == "__main__":
    sys.exit(exit_status(main))
