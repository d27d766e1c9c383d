"""Small training runs, driven through the command."""

import json
import subprocess
import sys
from functools import partial

import numpy as np
from safetensors.numpy import load_file

from python_vibe.console import exit_status
from tests.support.real import REPO
from training.train.__main__ import main

SETTINGS = """
[lora]
rank = 4
alpha = 6

[train]
batch_size = 3
learning_rate = 0.01
weight_decay = 0.1
max_grad_norm = 0.5
validate_every = 2
"""


def chat(number, answer=None):
    """Two assistant turns after an opening that all rows share, and answers of uneven length."""
    turns = [
        ("system", "You edit Python projects, one action at a time."),
        ("user", f"Where is item_{number} defined?"),
        ("assistant", f"Action: grep\nQuery: item_{number}"),
        ("user", f"items.py:{number}"),
        ("assistant", answer or "Action: done\nSummary: In items.py" + ", yes" * (number % 4)),
    ]
    return {"messages": [{"role": role, "content": content} for role, content in turns]}


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


class Run:
    """A recipe and a dataset of 16 rows: five steps of three and one of a single row."""

    def __init__(self, folder, base):
        self.recipe, self.data, self.out = folder / "tiny.toml", folder / "rows", folder / "adapter"
        write_rows(self.data / "train.jsonl", map(chat, range(16)))
        write_rows(self.data / "valid.jsonl", map(chat, range(16, 20)))
        self.recipe.write_text(f"base_model = {json.dumps(str(base))}\n{SETTINGS}")

    def argv(self, *extra):
        return [str(self.recipe), "--data", str(self.data), "--out", str(self.out), *extra]

    def __call__(self, *extra):
        return exit_status(partial(main, self.argv(*extra)))

    def spawn(self, launcher, *extra):
        argv = [sys.executable, *launcher, *self.argv(*extra)]
        return subprocess.run(argv, cwd=REPO, capture_output=True, text=True, timeout=240, check=False)

    def weights(self):
        return load_file(self.out / "adapter_model.safetensors")

    def metrics(self, key):
        lines = map(json.loads, (self.out / "metrics.jsonl").read_text().splitlines())
        return [(line["step"], line[key]) for line in lines if key in line]


def plain_loss(model, examples):
    """Plain training's loss: every row by itself, with full logits, over all the supervised tokens."""
    import torch

    total = 0
    for example in examples:
        ids, mask = torch.tensor(example.ids), torch.tensor(example.mask)
        logits = model(input_ids=ids[None]).logits[0]
        total += torch.nn.functional.cross_entropy(logits[:-1][mask[1:]], ids[mask], reduction="sum")
    return total / sum(sum(example.mask) for example in examples)


def relative_error(found, expected):
    assert found.keys() == expected.keys()
    return max(np.linalg.norm(found[name] - expected[name]) / np.linalg.norm(expected[name]) for name in expected)


def before_step(monkeypatch, number, action):
    """Call `action` when step `number` has been computed and not yet recorded."""
    from training.train.monitor import Monitor

    original = Monitor._after_step

    def hooked(self, *figures):
        if self.manifest.steps + 1 == number:
            action()
        return original(self, *figures)

    monkeypatch.setattr(Monitor, "_after_step", hooked)


def one_error(capsys):
    """The last line of standard error, which must be the only error."""
    lines = capsys.readouterr().err.splitlines()
    assert [line for line in lines if line.startswith("error: ")] == lines[-1:]
    return lines[-1]
