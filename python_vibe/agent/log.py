"""Each run's trace, kept in the user's private state folder for `training.collect`."""

import glob
import re
import uuid
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from python_vibe.files import state_dir
from python_vibe.formats.trace import Message, Trace, read_traces, write_traces


def new_trace(root: Path, model: str, *messages: Message) -> Trace:
    """Its outcome stays "unverified" unless something checks it."""
    name = uuid.uuid4().hex
    return Trace(
        id=name,
        source="python-vibe",
        session=name,
        project=str(root),
        model=model,
        started=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        outcome="unverified",
        messages=list(messages),
    )


def save(trace: Trace) -> Path:
    folder = state_dir() / "runs"
    folder.mkdir(mode=0o700, exist_ok=True)
    name = re.sub(r"[^\w-]", "", f"{trace.started}-{trace.id}")
    write_traces(path := folder / f"{name}.jsonl", [trace])
    return path


def mark_undone(trace_id: str) -> None:
    """Record in a run's log, if it still has one, that the user took the run back, so that no model learns from it."""
    for path in state_dir().glob(f"runs/*-{glob.escape(trace_id)}.jsonl"):
        write_traces(path, [replace(trace, outcome="undone") for trace in read_traces(path)])
