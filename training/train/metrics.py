"""Where a run's figures go: metrics.jsonl, and the trackers named in train.report_to."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from python_vibe.errors import UserError
from training.recipe import Recipe


@dataclass(frozen=True)
class Metrics:
    file: BinaryIO
    trackers: list[Any]

    def log(self, step: int, **figures: float) -> None:
        self.file.write(json.dumps({"step": step, **figures}).encode() + b"\n")
        self.file.flush()
        for tracker in self.trackers:
            tracker.log(figures, step=step)


def tracker_classes(recipe: Recipe) -> list[Any]:
    if not recipe.train.report_to:
        return []
    from accelerate.tracking import LOGGER_TYPE_TO_CLASS, get_available_trackers

    for name in recipe.train.report_to:
        if name not in map(str, get_available_trackers()):
            raise UserError(f"train.report_to names {name}, which is not installed. Run: pip install {name}")
    return [LOGGER_TYPE_TO_CLASS[name] for name in dict.fromkeys(recipe.train.report_to)]


@contextmanager
def open_metrics(path: Path, keep_bytes: int, recipe: Recipe, tracker_folder: Path) -> Iterator[Metrics]:
    with path.open("ab") as file, ExitStack() as stack:
        file.truncate(min(keep_bytes, file.tell()))
        file.seek(0, 2)
        trackers = []
        for kind in tracker_classes(recipe):
            from accelerate import PartialState

            PartialState()  # the trackers' loggers refuse to work without it
            tracker = kind(recipe.name, str(tracker_folder)) if kind.requires_logging_directory else kind(recipe.name)
            tracker.start()
            stack.callback(tracker.finish)
            trackers.append(tracker)
        yield Metrics(file, trackers)
