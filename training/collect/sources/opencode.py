"""OpenCode: messages made of parts, in a database, an export or a tree of small files.

Version 2 keeps each message whole, in other tables. Those messages are put into the older shape.
"""

import math
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from training.collect.folders import Places, moved
from training.collect.log import Log
from training.collect.session import CLIENT_COMMAND, INJECTED, REWOUND, UNKNOWN, Session
from training.collect.values import Record, blocks, dig, objects, output_of, parse, string, timestamp

NAME = "opencode"
_BOOKKEEPING = (
    *("reasoning", "file", "step-start", "step-finish", "patch", "snapshot", "compaction", "agent", "subtask", "retry"),
)
_V2_BOOKKEEPING = ("agent-switched", "model-switched", "location-switched", "idle")
_V1_TABLES, _V2_TABLES = {"session", "message", "part"}, {"session_v2", "session_message"}
Messages = list[tuple[Any, list[Record]]]


def places() -> Places:
    folder = moved("XDG_DATA_HOME", Path.home() / ".local/share") / "opencode"
    return [(folder, "opencode*.db"), (folder, "storage/message/*")]


def recognises(record: Record) -> bool:
    return "info" in record and any(
        "parts" in message or (message.get("type") == "assistant" and "time" in message)
        for message in objects(record, "messages")
    )


def read(log: Log) -> Iterator[Session]:
    for export in log.records():
        messages = [
            (item["info"], objects(item, "parts")) if "info" in item else _from_v2(item)
            for item in objects(export, "messages")
        ]
        yield _session(log, export.get("info"), messages)


def recognises_database(tables: set[str]) -> bool:
    return tables >= _V1_TABLES or tables >= _V2_TABLES


def read_database(log: Log) -> Iterator[Session]:
    """An upgraded database keeps the old tables, with or without copies of their sessions in the new ones."""
    with log.database() as database:
        database.row_factory = sqlite3.Row
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        old, new = (
            {row["id"]: row for row in map(dict, database.execute(f"SELECT * FROM {table} ORDER BY id"))}
            if table in tables and "id" in _columns(database, table)
            else {}
            for table in ("session", "session_v2")
        )
        order = "seq" if "seq" in _columns(database, "session_message") else "time_created, id"
        for id, row in (old | new).items():
            v1 = _v1_messages(log, database, id) if id in old and tables >= _V1_TABLES else []
            rows = _rows(log, database, "session_message", "type", id, order) if "session_message" in tables else ()
            v2 = [_from_v2({**message, "type": kind}) for kind, message in rows]
            if id in new:
                start = min(_times(v2), default=math.inf)
                messages = [pair for pair in v1 if _created(pair[0]) < start] + v2
            else:
                end = max(_times(v1), default=-1)
                known = {dig(message, "id") for message, _ in v1}
                messages = v1 + [pair for pair in v2 if _created(pair[0]) > end and pair[0]["id"] not in known]
            yield _session(log, {**row, "parentID": row.get("parent_id"), "revert": parse(row.get("revert"))}, messages)


def _columns(database: sqlite3.Connection, table: str) -> list[str]:
    return [column["name"] for column in database.execute(f"PRAGMA table_info({table})")]


def _created(message: Any) -> float:
    time = dig(message, "time", "created")
    return time if isinstance(time, (int, float)) else 0


def _times(messages: Messages) -> list[float]:
    return [_created(message) for message, _ in messages if dig(message, "role") in ("user", "assistant")]


def _v1_messages(log: Log, database: sqlite3.Connection, session: str) -> Messages:
    parts: dict[str, list[Record]] = {}
    for message_id, part in _rows(log, database, "part", "message_id", session):
        parts.setdefault(message_id, []).append(part)
    return [(message, parts.get(id, [])) for id, message in _rows(log, database, "message", "id", session)]


def _from_v2(message: Record) -> tuple[Record, list[Record]]:
    kind = message.get("type")
    info = {"id": message.get("id"), "role": kind, "time": message.get("time"), "modelID": dig(message, "model", "id")}
    if kind == "assistant":
        return info, [_v2_tool(part) if part.get("type") == "tool" else part for part in objects(message, "content")]
    info["summary"] = kind == "compaction"
    return info, [{"type": "text", "text": message.get("summary" if kind == "compaction" else "text")}]


def _v2_tool(part: Record) -> Record:
    state = part["state"] if isinstance(part.get("state"), dict) else {}
    output = state.get("output")
    if "content" in state and state.get("status") == "completed":
        # A file's address can hold the whole file.
        output = output_of(
            [{"text": "[file]"} if item.get("type") == "file" else item for item in blocks(state["content"])]
        )
    state = {
        **state,
        "output": output,
        "error": dig(state, "error", "message") or state.get("error"),
        "metadata": state.get("metadata") or state.get("structured"),
    }
    return {"type": "tool", "callID": part.get("id"), "tool": part.get("name"), "state": state}


def _rows(
    log: Log, database: sqlite3.Connection, table: str, column: str, session: str, order: str = "time_created, id"
) -> Iterator[tuple[str, Record]]:
    query = f"SELECT id, {column}, data FROM {table} WHERE session_id = ? ORDER BY {order}"
    for id, value, data in database.execute(query, [session]):
        if isinstance(record := parse(data), dict):
            yield value, {**record, "id": id}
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
    session.caller = session.parent
    session.note(project=dig(info, "location", "directory"))
    session.origin_is_guessable = True
    # A fork copies messages under new ids, with their times. Subagents are not forks, and can start at one moment.
    scope = session.key if session.caller else ""
    for message, parts in _not_reverted(log, messages, dig(info, "revert")):
        role, created = dig(message, "role"), _created(message)
        session.origin = f"{scope}/{created}" if created else ""
        session.note(time=dig(message, "time", "created"), project=dig(message, "path", "cwd"))
        log.skip(UNKNOWN, sum(part.get("type") not in ("text", "tool", *_BOOKKEEPING) for part in parts))
        if role == "user":
            said = [part for part in parts if part.get("type") == "text"]
            typed = [string(part, "text") for part in said if not (part.get("synthetic") or part.get("ignored"))]
            log.skip(INJECTED, len(said) - len(typed))
            session.prompt(*typed)
        elif dig(message, "summary") is True:
            session.system("\n".join(string(part, "text") for part in parts if part.get("type") == "text"))
        elif role in ("synthetic", "system", "skill"):
            log.skip(INJECTED)
        elif role == "shell":
            log.skip(CLIENT_COMMAND)
        elif role in ("assistant", None):
            session.note(model=dig(message, "modelID"))
            _reply(session, parts)
        elif role not in _V2_BOOKKEEPING:
            log.skip(UNKNOWN)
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
