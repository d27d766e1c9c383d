"""Gemini CLI: one document, or a log of updates to one."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from training.collect.folders import Places, moved
from training.collect.log import Log
from training.collect.session import REWOUND, UNKNOWN, Session
from training.collect.values import Record, blocks, dig, objects, output_of, string, text_of, texts

NAME = "gemini-cli"
_INJECTED = ("<session_context>", "<state_snapshot>", "<system-reminder>", "This is the Gemini CLI.", "System: Please")
_ATTACHED_FILES = "--- Content from referenced files ---"
_WORKSPACE = re.compile(r"\*\*Workspace Directories:\*\*\n +- (.+)|working in the directory: (.+)")
_EXIT_CODE = re.compile(r"^Exit Code: -?[1-9]", re.MULTILINE)


def places() -> Places:
    return [(moved("GEMINI_CLI_HOME", Path.home()), ".gemini/tmp/*/chats/**/*.json*")]


def recognises(record: Record) -> bool:
    is_message = record.get("type") == "gemini" and "content" in record
    return record.keys() >= {"sessionId", "projectHash"} or is_message


def read(log: Log) -> Iterator[Session]:
    path = log.path.absolute()
    # Early Qwen Code wrote the same format.
    session = Session(log, "qwen-code" if ".qwen" in path.parts else NAME, project=_registered_project(log))
    if path.parent.parent.name == "chats":
        session.parent = path.parent.name
    messages = _replay(session)
    embedded = {
        string(call, "id") for message in messages for call in objects(message, "toolCalls") if call.get("result")
    }
    for message in messages:
        if message.get("type") == "user":
            add_responses(session, [part for part in blocks(message.get("content")) if _id(part) not in embedded])
            add_prompt(session, message.get("content"))
        elif message.get("type") in ("gemini", "qwen"):
            _reply(session, message)
        elif message.get("type") not in ("info", "error", "warning"):
            log.skip(UNKNOWN)
    yield session


def _replay(session: Session) -> list[Record]:
    messages: dict[str, Record] = {}
    for number, record in enumerate(session.log.records()):
        update = record["$set"] if isinstance(record.get("$set"), dict) else record
        session.key = session.key or string(update, "sessionId")
        session.note(time=update.get("startTime"))
        if "messages" in update:
            restated = objects(update, "messages")
            for message in restated:
                _note_workspace(session, message)
            messages = {string(item, "id") or f"{number}.{n}": item for n, item in enumerate(restated)}
        elif string(record, "$rewindTo") in messages:
            while record["$rewindTo"] in messages:
                messages.popitem()
                session.log.skip(REWOUND)
        elif "type" in record:
            _note_workspace(session, record)
            messages[string(record, "id") or str(number)] = record
        elif not record.keys() & {"$set", "$rewindTo", "sessionId"}:
            session.log.skip(UNKNOWN)
    return list(messages.values())


def _note_workspace(session: Session, message: Record) -> None:
    text = "" if session.project else text_of(message.get("content"))
    if text.startswith(_INJECTED) and (found := _WORKSPACE.search(text)):
        session.note(project=found[1] or found[2])


def _registered_project(log: Log) -> str:
    for chats in log.path.absolute().parents[:2]:
        if chats.name == "chats":
            folder = chats.parent
            if (folder / ".project_root").is_file():
                return Log(folder / ".project_root").text().strip()
            names = log.beside(folder.parent.parent / "projects.json").get("projects")
            if isinstance(names, dict):
                return next((path for path, name in names.items() if name == folder.name), "")
    return ""


def _reply(session: Session, message: Record) -> None:
    session.note(time=message.get("timestamp"), model=message.get("model"))
    session.reply(text_of(message.get("content")))
    calls = objects(message, "toolCalls")
    if not calls:
        add_calls(session, message.get("content"))
    for call in calls:
        session.call(call.get("id"), call.get("name"), call.get("args"))
    for call in calls:
        failed = call.get("status") in ("error", "cancelled")
        responses = [part["functionResponse"] for part in blocks(call.get("result")) if "functionResponse" in part]
        if responses:
            _respond(session, call.get("id"), responses[0], failed)
        elif call.get("result") or failed:
            session.result(call.get("id"), text_of(call.get("result")), failed=failed)


def _id(part: Record) -> str:
    return string(part, "functionResponse", "id")


def add_prompt(session: Session, parts: Any) -> None:
    pieces = []
    for text in texts(parts):
        typed, attached, _ = text.partition(_ATTACHED_FILES)
        pieces.append(typed.rstrip() if attached else typed)
        if attached:
            break
    session.typed(pieces, _INJECTED)


def add_calls(session: Session, parts: Any) -> None:
    for part in blocks(parts):
        if call := part.get("functionCall"):
            session.call(dig(call, "id"), dig(call, "name"), dig(call, "args"))


def add_responses(session: Session, parts: Any, failed: bool = False) -> None:
    for part in blocks(parts):
        if "functionResponse" in part:
            _respond(session, _id(part), part["functionResponse"], failed)


def _respond(session: Session, id: Any, answer: Any, failed: bool) -> None:
    response = dig(answer, "response")
    error, output = dig(response, "error"), dig(response, "output")
    text = output_of(error or (response if output is None else output))
    # A command that fails is still reported as a success.
    exited = dig(answer, "name") == "run_shell_command" and _EXIT_CODE.search(text[-400:])
    session.result(id, text, failed=bool(failed or error or exited))
