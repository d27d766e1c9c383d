"""Each run's trace, kept in the user's private state folder for `training.collect`."""

import re
from pathlib import Path

from python_vibe.files import state_dir
from python_vibe.formats.trace import Trace, write_traces


def save(trace: Trace) -> Path:
    folder = state_dir() / "runs"
    folder.mkdir(mode=0o700, exist_ok=True)
    name = re.sub(r"[^\w-]", "", f"{trace.started}-{trace.id}")
    write_traces(path := folder / f"{name}.jsonl", [trace])
    return path
