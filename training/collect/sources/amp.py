"""Amp: a thread as one document of Claude-style messages, whose results are records of a run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from training.collect.folders import Places, moved, settings_folder
from training.collect.log import Log
from training.collect.session import CLIENT_COMMAND, INJECTED, UNKNOWN, Session, with_exit_code
from training.collect.sources.blocks import add_reply, add_results
from training.collect.values import Record, blocks, dig, folder_of, objects, output_of, string, texts

NAME = "amp"
_FAILURES = ("error", "cancelled", "rejected-by-user")


def places() -> Places:
    return [
        (moved("XDG_DATA_HOME", Path.home() / ".local/share"), "amp/threads/T-*.json"),
        (settings_folder(), "*/User/globalStorage/sourcegraph.amp/threads3/T-*.json"),
    ]


def recognises(record: Record) -> bool:
    messages = objects(record, "messages")
    is_thread = bool(messages) and string(record, "id").startswith("T-") and bool(record.keys() & {"v", "created"})
    return is_thread or any("toolUseID" in block for message in messages for block in objects(message, "content"))


def read(log: Log) -> Iterator[Session]:
    for thread in log.records():
        caller = string(thread, "mainThreadID")
        session = Session(log, NAME, string(thread, "id"), parent=caller)
        session.caller = caller
        session.note(time=thread.get("created"))
        for tree in objects(thread, "env", "initial", "trees"):
            session.note(project=folder_of(string(tree, "uri")))
        for message in objects(thread, "messages"):
            _message(session, message)
        yield session


def _message(session: Session, message: Record) -> None:
    role, content = message.get("role"), blocks(message.get("content"))
    if role == "assistant":
        session.note(model=dig(message, "usage", "model"))
        add_reply(session, content, failed=dig(message, "state", "type") in ("cancelled", "error"))
    elif role == "user":
        for block in content:
            if "toolUseID" in block:
                _result(session, block["toolUseID"], block.get("run"))
        add_results(session, [block for block in content if "toolUseID" not in block])
        session.prompt(*texts(content))
    elif role == "info":
        is_command = any(block.get("type") == "manual_bash_invocation" for block in content)
        session.log.skip(CLIENT_COMMAND if is_command else INJECTED)
    else:
        session.log.skip(UNKNOWN)


def _result(session: Session, id: Any, run: Any) -> None:
    status, result = dig(run, "status"), dig(run, "result")
    if status in _FAILURES:
        reason = dig(run, "error", "message") or dig(run, "error") or dig(run, "reason") or result
        session.result(id, reason or status, failed=True)
    elif status == "done" or result is not None:
        shown = (dig(result, key) for key in ("output", "content", "diff"))
        text = output_of(next((text for text in shown if isinstance(text, str)), result))
        code = dig(result, "exitCode")
        code = code if isinstance(code, int) else 0
        session.result(id, with_exit_code(code, text), failed=bool(code) or dig(result, "success") is False)
