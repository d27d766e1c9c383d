"""Cursor: agent transcripts as JSON Lines or text, and the editor's database."""

import re
import sqlite3
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from training.collect.folders import Places, settings_folder
from training.collect.log import Log
from training.collect.session import UNKNOWN, Session
from training.collect.sources.blocks import add_calls, add_results
from training.collect.values import Record, between, blocks, dig, folder_of, objects, parse, string, text_of, without

NAME = "cursor"
_TEXT_MARK = re.compile(r"^(user:$|assistant:$|\[Thinking\]|\[Tool call\]|\[Tool result\])(.*)\n?", re.MULTILINE)
_TEXT_ARGUMENT = re.compile(r"^ {1,4}(\w+): ?", re.MULTILINE)
_UNINDENTED = re.compile(r"^(?=\S)", re.MULTILINE)


def places() -> Places:
    transcripts = [(Path.home(), f".cursor/projects/*/agent-transcripts/**/*.{ending}") for ending in ("jsonl", "txt")]
    return [*transcripts, (settings_folder(), "Cursor/User/globalStorage/state.vscdb")]


def recognises(record: Record) -> bool:
    return record.get("role") in ("user", "assistant") and dig(record, "message", "content") is not None


def read(log: Log) -> Iterator[Session]:
    """These transcripts hold calls, but no results."""
    session = _transcript_session(log)
    for record in log.records():
        content = blocks(dig(record, "message", "content"))
        if record.get("role") == "user":
            add_results(session, content)
            session.prompt(_query(text_of(content)))
        elif record.get("role") == "assistant":
            session.reply(text_of(content).removesuffix("[REDACTED]").rstrip())
            add_calls(session, content)
            session.openai_calls(objects(record, "message", "tool_calls"))
        elif record.get("type") != "turn_ended":
            log.skip(UNKNOWN)
    yield session


def _transcript_session(log: Log) -> Session:
    """Only its place says which session and project a transcript belongs to."""
    parts = log.path.absolute().with_suffix("").parts
    if "agent-transcripts" not in parts[:-1]:
        return Session(log, NAME)
    at = parts.index("agent-transcripts")
    session = Session(log, NAME, parts[-1], parent=parts[at + 1], project="-" + parts[at - 1].lstrip("-"))
    session.caller = session.parent if "subagents" in parts[at:] else ""
    return session


def _query(text: str) -> str:
    return (between(text, "<user_query>", "</user_query>") or without(text, "timestamp")).strip()


def recognises_text(head: str) -> bool:
    lines = head.lstrip().splitlines()
    return lines[:1] == ["user:"] and ("assistant:" in lines or "<user_query>" in head)


def read_text(log: Log) -> Iterator[Session]:
    session = _transcript_session(log)
    _, *pieces = _TEXT_MARK.split(log.text())
    for mark, rest, body in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        if mark == "user:":
            session.prompt(_query(body))
            continue
        block, *prose = ["", body] if mark == "assistant:" else _UNINDENTED.split(body, 1)
        if mark == "[Tool call]":
            _, *fields = _TEXT_ARGUMENT.split(block)
            session.call("", rest.strip(), dict(zip(fields[::2], map(str.rstrip, fields[1::2]), strict=True)))
        elif mark == "[Tool result]":
            session.result("", textwrap.dedent(block).strip("\n"))
        if "".join(prose).strip():
            session.reply(prose[0].strip())
    yield session


def recognises_database(tables: set[str]) -> bool:
    return "cursorDiskKV" in tables


def read_database(log: Log) -> Iterator[Session]:
    """Only conversations are selected: the same file holds sign-in tokens."""
    with log.database() as database:
        query = "SELECT key, value FROM cursorDiskKV WHERE key > 'composerData:' AND key < 'composerData;' ORDER BY key"
        for key, value in database.execute(query):
            composer = parse(value)
            session = Session(log, NAME, string(key).partition(":")[2])
            session.note(time=dig(composer, "createdAt"), model=dig(composer, "modelConfig", "modelName"))
            for bubble in _bubbles(database, session.key, composer):
                if isinstance(bubble, dict):
                    _bubble(session, bubble)
                else:
                    log.skip("missing or broken row")
            yield session


def _bubbles(database: sqlite3.Connection, id: str, composer: Any) -> Iterator[Any]:
    headers = objects(composer, "fullConversationHeadersOnly")
    if not headers:
        yield from objects(composer, "conversation")
    for header in headers:
        key = f"bubbleId:{id}:{header.get('bubbleId')}"
        row = database.execute("SELECT value FROM cursorDiskKV WHERE key = ?", [key]).fetchone()
        yield row and parse(row[0])


def _bubble(session: Session, bubble: Record) -> None:
    for uri in blocks(bubble.get("workspaceUris")):
        session.note(project=folder_of(string(uri, "text")))
    session.note(time=bubble.get("createdAt"), model=dig(bubble, "modelInfo", "modelName"))
    if bubble.get("type") == 1:
        session.prompt(string(bubble, "text"))
        return
    tool = bubble.get("toolFormerData")
    if string(bubble, "text"):
        session.reply(string(bubble, "text"))
    if string(tool, "name"):
        result = dig(tool, "result") or dig(tool, "error")
        details = parse(result)
        failed = (
            dig(tool, "status") in ("error", "cancelled", "rejected")
            or dig(tool, "userDecision") == "rejected"
            or any(dig(details, flag) for flag in ("rejected", "exitCode", "exitCodeV2"))
        )
        arguments = parse(dig(tool, "rawArgs")) or dig(tool, "params") or dig(tool, "rawArgs")
        session.call(dig(tool, "toolCallId"), dig(tool, "name"), arguments)
        if result is not None or failed:
            session.result(dig(tool, "toolCallId"), result, failed=failed)
    elif dig(tool, "toolCallId") or dig(tool, "rawArgs") or bubble.get("toolResults") or bubble.get("type") != 2:
        session.log.skip(UNKNOWN)
