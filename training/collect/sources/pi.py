"""pi: a header, then entries that form a tree, or a list in the oldest files."""

from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from training.collect.folders import Places
from training.collect.log import Log
from training.collect.session import INJECTED, UNKNOWN, Session
from training.collect.sources.blocks import add_reply
from training.collect.tree import live_records
from training.collect.values import Record, dig, string, text_of

NAME = "pi"
_KNOWN = (
    *("session", "message", "model_change", "thinking_level_change", "compaction", "branch_summary", "custom"),
    *("custom_message", "label", "session_info"),
)


def places() -> Places:
    return [(Path.home(), ".pi/agent/sessions/**/*.jsonl")]


def recognises(record: Record) -> bool:
    kind = record.get("type")
    return (kind == "session" and "cwd" in record) or (kind == "message" and bool(dig(record, "message", "role")))


def read(log: Log) -> Iterator[Session]:
    session = Session(log, NAME)
    records = list(log.records())
    log.skip(UNKNOWN, sum(record.get("type") not in _KNOWN for record in records))
    header: Record = next((record for record in records if record.get("type") == "session"), {})
    session.key = string(header, "id")
    session.parent = PureWindowsPath(string(header, "parentSession")).stem.rpartition("_")[2]
    session.note(time=header.get("timestamp"), project=header.get("cwd"))
    for record in live_records(log, records, "id", "parentId", _may_rewind):
        if record.get("type") == "message":
            # Entry ids are short, so the time makes them unique. A fork keeps both.
            session.origin = string(record, "id") and f"{record['id']}/{record.get('timestamp')}"
            _message(session, record.get("message"))
    yield session


def _may_rewind(record: Record) -> bool:
    """The user can go back to any entry. What an extension writes is not the user's doing."""
    is_root = record.get("parentId") is None
    return "message" in record if is_root else record.get("type") not in ("custom", "custom_message")


def _message(session: Session, message: Any) -> None:
    role, content = dig(message, "role"), dig(message, "content")
    if role == "user":
        session.prompt(text_of(content))
    elif role == "assistant":
        session.note(model=message.get("model"))
        add_reply(session, content, failed=message.get("stopReason") in ("aborted", "error"))
    elif role == "toolResult":
        session.result(message.get("toolCallId"), content, failed=bool(message.get("isError")))
    else:
        session.log.skip(INJECTED if role in ("bashExecution", "custom", "hookMessage") else UNKNOWN)
