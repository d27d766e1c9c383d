"""OpenCode: messages made of parts, in a database, an export or a tree of small files."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from training.collect.folders import Places, moved
from training.collect.log import Log
from training.collect.session import INJECTED, REWOUND, UNKNOWN, Session
from training.collect.values import Record, dig, objects, parse, string, timestamp

NAME = "opencode"
_BOOKKEEPING = (
    *("reasoning", "file", "step-start", "step-finish", "patch", "snapshot", "compaction", "agent", "subtask", "retry"),
)
Messages = list[tuple[Any, list[Record]]]


def places() -> Places:
    folder = moved("XDG_DATA_HOME", Path.home() / ".local/share") / "opencode"
    return [(folder, "opencode*.db"), (folder, "storage/message/*")]


def recognises(record: Record) -> bool:
    return "info" in record and any("parts" in message for message in objects(record, "messages"))


def read(log: Log) -> Iterator[Session]:
    for export in log.records():
        messages = [(item["info"], objects(item, "parts")) for item in objects(export, "messages") if "info" in item]
        yield _session(log, export.get("info"), messages)


def recognises_database(tables: set[str]) -> bool:
    return tables >= {"session", "message", "part"}


def read_database(log: Log) -> Iterator[Session]:
    with log.database() as database:
        database.row_factory = sqlite3.Row
        for row in map(dict, database.execute("SELECT * FROM session ORDER BY id")):
            info = {**row, "parentID": row.get("parent_id"), "revert": parse(row.get("revert"))}
            parts: dict[str, list[Record]] = {}
            for message_id, part in _rows(log, database, "part", "message_id", row["id"]):
                parts.setdefault(message_id, []).append(part)
            messages = _rows(log, database, "message", "id", row["id"])
            yield _session(log, info, [(message, parts.get(id, [])) for id, message in messages])


def _rows(
    log: Log, database: sqlite3.Connection, table: str, column: str, session: str
) -> Iterator[tuple[str, Record]]:
    query = f"SELECT id, {column}, data FROM {table} WHERE session_id = ? ORDER BY time_created, id"
    for id, message_id, data in database.execute(query, [session]):
        if isinstance(record := parse(data), dict):
            yield message_id, {**record, "id": id}
        else:
            log.skip("missing or broken row")


def recognises_folder(folder: Path) -> bool:
    """storage/message/<session>"""
    return folder.parent.name == "message" and holds_parts(folder.parent.with_name("part"))


def holds_parts(folder: Path) -> bool:
    return folder.name == "part" and folder.is_dir() and folder.with_name("message").is_dir()


def read_folder(log: Log) -> Iterator[Session]:
    storage, id = log.path.parent.parent, log.path.name
    info = {"id": id}
    for project in storage.glob("session/*"):
        info |= log.beside(project / f"{id}.json")
    messages = [
        (log.beside(file), [log.beside(part) for part in sorted((storage / "part" / file.stem).glob("*.json"))])
        for file in sorted(log.path.glob("*.json"))
    ]
    yield _session(log, info, sorted(messages, key=lambda pair: timestamp(dig(pair[0], "time", "created"))))


def _session(log: Log, info: Any, messages: Messages) -> Session:
    session = Session(log, NAME, string(info, "id"), parent=string(info, "parentID"), project=string(info, "directory"))
    for message, parts in _not_reverted(log, messages, dig(info, "revert")):
        session.note(time=dig(message, "time", "created"), project=dig(message, "path", "cwd"))
        log.skip(UNKNOWN, sum(part.get("type") not in ("text", "tool", *_BOOKKEEPING) for part in parts))
        if dig(message, "role") == "user":
            said = [part for part in parts if part.get("type") == "text"]
            typed = [string(part, "text") for part in said if not (part.get("synthetic") or part.get("ignored"))]
            log.skip(INJECTED, len(said) - len(typed))
            session.prompt("\n".join(typed))
        elif dig(message, "summary") is True:
            session.system("\n".join(string(part, "text") for part in parts if part.get("type") == "text"))
        else:
            session.note(model=dig(message, "modelID"))
            _reply(session, parts)
    return session


def _not_reverted(log: Log, messages: Messages, revert: Any) -> Messages:
    for position, (message, parts) in enumerate(messages):
        if revert and dig(message, "id") == dig(revert, "messageID"):
            ids = [part.get("id") for part in parts]
            part = string(revert, "partID")
            log.skip(REWOUND, len(messages) - position)
            return [*messages[:position], (message, parts[: ids.index(part)] if part in ids else [])]
    return messages


def _reply(session: Session, parts: list[Record]) -> None:
    session.reply()
    for part in parts:
        kind, state = part.get("type"), part.get("state")
        if kind == "step-start":
            session.reply()
        elif kind == "text" and string(part, "text") and not (part.get("synthetic") or part.get("ignored")):
            session.reply(part["text"])
        elif kind == "tool":
            status = dig(state, "status")
            failed = status == "error" or bool(dig(state, "metadata", "exit")) or part.get("tool") == "invalid"
            output = dig(state, "error" if status == "error" else "output")
            session.answered_call(part.get("callID"), part.get("tool"), dig(state, "input"), output, failed=failed)
