"""The rows and models that the training benchmarks run on."""

import json
import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from training.examples import Row, encode


@dataclass(frozen=True)
class Shape:
    """Tokens in a row. Its own part varies evenly by `spread` to either side, and includes the supervised part."""

    shared: int
    own: int
    spread: int
    supervised: int
    rows_a_step: int


SHAPES = {
    "shared": Shape(shared=300, own=300, spread=150, supervised=66, rows_a_step=8),
    "unshared": Shape(shared=0, own=300, spread=150, supervised=66, rows_a_step=8),
    "long": Shape(shared=300, own=3796, spread=0, supervised=800, rows_a_step=2),
}


def make_rows(shape: Shape, count: int, tokenizer: Any) -> list[Row]:
    """Chats of random one-token words. With nothing shared, only the chat template's first tokens are common."""
    generator = random.Random(0)
    texts = (tokenizer.decode([index]) for index in range(min(len(tokenizer), 5000)))
    words = [text for text in texts if re.fullmatch(" [a-z]+", text) and len(tokenizer.tokenize(text)) == 1]

    def row(system: str, user: str, assistant: str) -> Row:
        turns = {"system": system, "user": user, "assistant": assistant}
        return {"messages": [{"role": role, "content": content} for role, content in turns.items()]}

    def text(length: int) -> str:
        return "".join(generator.choices(words, k=length))

    frame = encode(row(text(1), text(1), text(1)), tokenizer).ids
    before_user = len(
        tokenizer.tokenize(tokenizer.apply_chat_template(row("", "", "")["messages"][:1], tokenize=False))
    )
    opening = text(shape.shared - before_user - len(tokenizer.tokenize("<|im_start|>user\n")))
    rows = []
    for _ in range(count):
        length = shape.shared + shape.own + generator.randint(-shape.spread, shape.spread)
        system, answer = opening or text(10), text(shape.supervised - 1)
        used = len(frame) - 3 + len(tokenizer.tokenize(system + answer))
        rows.append(row(system, text(length - used), answer))
    return rows


def first_layers(model: Path, layers: int, out: Path) -> Path:
    """A model of the same width with fewer layers, which shares the original's files."""
    out.mkdir()
    for path in model.iterdir():
        if path.name != "config.json":
            (out / path.name).symlink_to(path.resolve())
    config = json.loads((model / "config.json").read_text())
    config["num_hidden_layers"] = min(layers, config["num_hidden_layers"])
    config.pop("layer_types", None)
    (out / "config.json").write_text(json.dumps(config))
    return out
