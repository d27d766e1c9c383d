"""Cline and Roo Code: Claude-style messages. Older tasks write their calls as XML and their results as text."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from training.collect.folders import Places, settings_folder
from training.collect.log import Log
from training.collect.markup import after_reasoning
from training.collect.session import INJECTED, UNKNOWN, Session, looks_failed
from training.collect.sources.blocks import CALLS, add_calls, count_unknown
from training.collect.values import Record, between, blocks, dig, objects, output_of, parse, string, text_of, without

NAME = "cline"
ROO = "roo"
_EXTENSIONS = ("saoudrizwan.claude-dev", "rooveterinaryinc.roo-cline")
_TOOLS = (
    "read_file|write_to_file|replace_in_file|apply_diff|insert_content|search_and_replace|execute_command|search_files"
    "|list_files|list_code_definition_names|codebase_search|browser_action|use_mcp_tool|access_mcp_resource|web_fetch"
    "|ask_followup_question|attempt_completion|plan_mode_respond|new_task|switch_mode|update_todo_list|fetch_instructions"
)
_XML_CALL = re.compile(f"<({_TOOLS})>")
_XML_ARGUMENT = re.compile(r"<(\w{1,40})>")
_RESULT_HEADER = re.compile(r"\[\w+(?:\]| .{0,4000}?\]) Result:\s?", re.DOTALL)
_CWD = re.compile(r"# Current (?:Working|Workspace) Directory \((.{1,1000})\) Files")
_PROMPT_TAGS = ("task", "user_message", "feedback", "answer")
_ADVICE = (
    "[TASK RESUMPTION]",
    "[ERROR]",
    "# task_progress",
    "# TODO LIST",
    "# TASK PROGRESS",
    "<explicit_instructions",
)
_FAILURE = re.compile(r"^(?:<error>|Exit code: [1-9]|Command failed with exit code)", re.MULTILINE)


def places() -> Places:
    tasks = "tasks/*/api_conversation_history.json"
    editors = [(settings_folder(), "*"), (Path.home(), ".*-server/data")]
    return [
        *((root, f"{editor}/User/globalStorage/{name}/{tasks}") for root, editor in editors for name in _EXTENSIONS),
        (Path.home(), ".cline/data/sessions/*/*.messages.json"),
        (Path.home(), f".cline/data/{tasks}"),
    ]


def recognises(record: Record) -> bool:
    if record.keys() >= {"sessionId", "agent", "messages"}:
        return True
    content = [block for message in objects(record, "messages") for block in blocks(message.get("content"))]
    return "bare" in record and any(
        block.get("type") == "tool_use" or "<environment_details>" in string(block, "text") for block in content
    )


def read(log: Log) -> Iterator[Session]:
    folder = log.path.absolute().parent
    task = folder.name if folder.parent.name == "tasks" else ""
    for record in log.records():
        messages = objects(record, "messages")
        is_roo = "roo-cline" in str(folder) or any(map(_written_by_roo, messages[:1]))
        session = Session(log, ROO if is_roo else NAME, string(record, "sessionId") or task)
        if string(record, "agent") not in ("", "lead"):
            session.parent = session.caller = session.key
            session.key = f"{session.key}/{record['agent']}/{log.path.name}"
        for message in messages:
            session.note(time=message.get("ts"), model=dig(message, "modelInfo", "id") or message.get("model"))
            if message.get("isSummary") or message.get("isTruncationMarker"):
                log.skip(INJECTED)
            elif message.get("role") == "assistant":
                _reply(session, blocks(message.get("content")))
                session.openai_calls(objects(message, "tool_calls"))
            elif message.get("role") == "user":
                _user(session, blocks(message.get("content")))
            elif message.get("role") == "tool" and "tool_call_id" in message:
                _result(session, message["tool_call_id"], message.get("content"), False)
            elif message.get("type") != "reasoning":
                log.skip(UNKNOWN)
        # Cline names a task after the time at which it began.
        session.note(time=task.isdecimal() and len(task) == 13 and int(task), project=_manifest_cwd(log))
        yield session


def _written_by_roo(message: Record) -> bool:
    text = text_of(message.get("content"))
    return text.startswith("<user_message>") or "<slug>" in text


def _manifest_cwd(log: Log) -> str:
    name = log.path.name
    return (
        string(log.beside(log.path.with_name(name.replace(".messages.", "."))), "cwd") if ".messages." in name else ""
    )


def _reply(session: Session, content: list[Record]) -> None:
    text = after_reasoning(text_of(content))
    prose, written = (text, []) if any(block.get("type") in CALLS for block in content) else _xml_calls(text)
    session.reply(prose.strip())
    add_calls(session, [*content, *written])


def _xml_calls(text: str) -> tuple[str, list[Record]]:
    """Nothing is escaped, so a value may hold any tag. One call is run for each reply: the first."""
    for opening in _XML_CALL.finditer(text):
        if _XML_ARGUMENT.match(text[opening.end() : opening.end() + 100].lstrip()):
            closing = f"</{opening[1]}>"
            end = text.rfind(closing) if opening[1] in ("write_to_file", "replace_in_file", "apply_diff") else -1
            end = end if end > 0 else text.find(closing, opening.end())
            if end < opening.end():
                break
            call = {"type": "tool_use", "name": opening[1], "input": _xml_arguments(text[opening.end() : end])}
            return text[: opening.start()], [call]
    return text, []


def _xml_arguments(body: str) -> dict[str, str]:
    arguments, position = {}, 0
    while opening := _XML_ARGUMENT.search(body, position):
        name, closing = opening[1], f"</{opening[1]}>"
        is_code = name in ("content", "diff")
        end = (body.rfind if is_code else body.find)(closing, opening.end())
        if end < 0:
            break
        value = body[opening.end() : end]
        arguments[name] = value.removeprefix("\n") if is_code else value.strip()
        position = end + len(closing)
    return arguments


def _user(session: Session, content: list[Record]) -> None:
    count_unknown(session, content)
    pieces = []
    for block in content:
        if block.get("type") == "tool_result":
            _result(session, block.get("tool_use_id"), block.get("content"), bool(block.get("is_error")))
        elif text := string(block, "text"):
            if found := _CWD.search(text.partition("<environment_details>")[2]):
                session.note(project=found[1])
            text = without(text, "environment_details")
            if text and not text.lstrip().startswith(_ADVICE):
                pieces.append(text)
            elif typed := _typed(text):
                pieces.append(f"<user_message>{typed}</user_message>")
            else:
                session.log.skip(INJECTED)
    _texts(session, pieces)


def _texts(session: Session, pieces: list[str]) -> None:
    """A result's text can follow its header in a block of its own. What comes before any header was typed."""
    groups: list[list[str]] = [[]]
    for piece in pieces:
        if _RESULT_HEADER.match(piece):
            groups.append([])
        groups[-1].append(piece)
    for group in groups[1:]:
        _result(session, "", "\n".join(group), False)
    text = "\n".join(groups[0])
    session.prompt(_typed(text) or text)


def _result(session: Session, id: Any, content: Any, failed: bool) -> None:
    text = output_of(content)
    if header := _RESULT_HEADER.match(text):
        text = text[header.end() :]
    batch = parse(content) if text.startswith(("{", "[")) else None
    failed = failed or any(item.get("success") is False for item in blocks(batch))
    session.result(id, text, failed=failed or looks_failed(text) or bool(_FAILURE.search(text[:400])))
    # What the user types in reply to a call arrives inside its result.
    if text.lstrip().startswith(("The user ", "<user_message>", "<answer>", "<feedback>")):
        session.prompt(_typed(text))


def _typed(text: str) -> str:
    return next(filter(None, (between(text, f"<{tag}>", f"</{tag}>").strip() for tag in _PROMPT_TAGS)), "")
