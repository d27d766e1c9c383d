"""Qwen Code: a tree of lines like Claude Code's, holding Gemini's parts."""

from collections.abc import Iterator
from pathlib import Path

from training.collect.folders import Places
from training.collect.log import Log
from training.collect.session import UNKNOWN, Session
from training.collect.sources.gemini_cli import add_calls, add_prompt, add_responses
from training.collect.tree import live_records
from training.collect.values import Record, dig, string, text_of

NAME = "qwen-code"


def places() -> Places:
    return [(Path.home(), ".qwen/*/*/chats/**/*.json*")]


def recognises(record: Record) -> bool:
    return "parentUuid" in record and dig(record, "message", "parts") is not None


def read(log: Log) -> Iterator[Session]:
    session = Session(log, NAME)
    records = list(log.records())
    for record in records:
        session.key = string(record, "sessionId") or session.key
        session.note(time=record.get("timestamp"), project=record.get("cwd"))
        log.skip(UNKNOWN, record.get("type") not in ("user", "assistant", "tool_result", "system"))
    for record in live_records(log, records, "uuid", "parentUuid", _may_rewind):
        kind, parts = record.get("type"), dig(record, "message", "parts")
        session.origin = string(record, "forkedFrom", "messageUuid") or string(record, "uuid")
        if kind == "assistant":
            session.note(model=record.get("model"))
            session.reply(text_of(parts), id=session.origin)
            add_calls(session, parts)
        elif kind in ("user", "tool_result"):
            add_responses(session, parts, dig(record, "toolCallResult", "status") in ("error", "cancelled"))
            if kind == "user":
                add_prompt(session, parts)
    yield session


def _may_rewind(record: Record) -> bool:
    """Results, telemetry and hooks can be written late, under an old parent."""
    return record.get("type") in ("user", "assistant") or record.get("subtype") == "rewind"
