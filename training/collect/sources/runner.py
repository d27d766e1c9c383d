"""The runner's own logs, and any other file of traces."""

from collections.abc import Iterator

import msgspec

from python_vibe.files import state_dir
from python_vibe.formats.trace import VERSION, Trace
from training.collect.folders import Places
from training.collect.log import Log
from training.collect.session import UNKNOWN
from training.collect.values import Record, parse, timestamp

NAME = "python-vibe"


def places() -> Places:
    return [(state_dir(), "runs/*.jsonl")]


def recognises(record: Record) -> bool:
    return record.keys() >= {"version", "id", "source", "messages"} and _as_trace(record) is not None


def read(log: Log) -> Iterator[Trace]:
    for record in log.records():
        trace = _as_trace(record)
        if trace is None:
            log.skip(UNKNOWN)
        elif trace.version > VERSION:
            log.skip("trace from a later release")
        else:
            trace.started = timestamp(trace.started)
            yield trace


def _as_trace(record: Record) -> Trace | None:
    try:
        trace = msgspec.convert(record, Trace)
    except msgspec.ValidationError:
        return None
    calls = (call for message in trace.messages for call in message.tool_calls)
    return trace if all(isinstance(parse(call.function.arguments), dict) for call in calls) else None
