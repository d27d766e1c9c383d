"""A checkpoint: one file with all that a run needs to go on, the same for both back ends.

There is no random state to keep: the plan follows from the seed, and nothing else in a run is drawn.
"""

from dataclasses import dataclass
from pathlib import Path

import msgspec
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from python_vibe.errors import UserError
from python_vibe.files import write_atomic
from training.adapter import Tensors
from training.manifest import Manifest

VERSION = 1
PARTS = ("weights", "means", "squares", "best")


class Progress(msgspec.Struct):
    manifest: Manifest
    recent_losses: list[float] = []
    # The length of metrics.jsonl, so that steps taken again are not logged twice.
    metrics_bytes: int = 0


@dataclass(frozen=True)
class Checkpoint:
    progress: Progress
    weights: Tensors
    means: Tensors
    squares: Tensors
    # Empty until the first validation.
    best: Tensors


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    tensors = {f"{part}/{name}": tensor for part in PARTS for name, tensor in getattr(checkpoint, part).items()}
    notes = {"version": str(VERSION), "progress": msgspec.json.encode(checkpoint.progress).decode()}
    write_atomic(path, save(tensors, notes))


def read_checkpoint(path: Path) -> Checkpoint:
    parts: dict[str, Tensors] = {part: {} for part in PARTS}
    try:
        with safe_open(path, "np") as file:
            notes = file.metadata() or {}
            if int(notes["version"]) > VERSION:
                raise UserError(f"{path} has checkpoint version {notes['version']}. Upgrade python-vibe to resume it.")
            for key in file.keys():  # noqa: SIM118
                part, _, name = key.partition("/")
                parts[part][name] = file.get_tensor(key)
        return Checkpoint(msgspec.json.decode(notes["progress"], type=Progress), **parts)
    except (SafetensorError, KeyError, ValueError):
        raise UserError(f"{path} is damaged. Delete it to train from the start.") from None
