"""mini-swe-agent: chat messages in which each reply holds one shell command."""

import re
from collections.abc import Iterator
from typing import Any

from training.collect.folders import Places, settings_folder
from training.collect.log import Log
from training.collect.markup import without_reasoning
from training.collect.session import INJECTED, UNKNOWN, Session, instance_in, with_exit_code
from training.collect.values import Record, between, dig, objects, parse, string, text_of

NAME = "mini-swe-agent"
_FENCE = re.compile(r"```(?:mswea_bash_command|bash)[ \t]*\n")
_RETURN_CODE = re.compile(r"<returncode>(-?\d{1,10})</returncode>\s*")
_FORMAT_ERROR = ("Please always provide EXACTLY ONE", "Format error", "Tool call error")


def places() -> Places:
    # On Windows the name is there twice.
    return [(settings_folder(roaming=False), f"{folder}/*.traj.json") for folder in (NAME, f"{NAME}/{NAME}")]


def recognises(record: Record) -> bool:
    return "trajectory_format" in record or any(
        message.get("role") == "user" and _RETURN_CODE.match(text_of(message.get("content")))
        for message in objects(record, "messages")
    )


def read(log: Log) -> Iterator[Session]:
    for run in log.records():
        config = dig(run, "info", "config")
        session = Session(log, NAME, project=string(config, "environment", "cwd"))
        session.outcome = string(run, "info", "exit_status")
        session.instance = string(run, "instance_id") or instance_in(log)
        session.note(model=dig(config, "model", "model_name"))
        for message in objects(run, "messages"):
            if not session.started and "extra" in message:
                session.note(time=dig(message, "extra", "timestamp"))
            _message(session, message)
        yield session


def _message(session: Session, message: Record) -> None:
    role, text = message.get("role"), text_of(message.get("content"))
    if role == "system":
        session.system(text)
    elif role == "assistant":
        _reply(session, message, text)
    elif role is None and "output" in message and message.get("type") != "function_call_output":
        _response(session, objects(message, "output"))
    elif role == "tool" or session.waiting or "call_id" in message or _RETURN_CODE.match(text):
        text = text or text_of(message.get("output"))
        code, output = _output(text)
        failed = bool(code) or text.startswith((*_FORMAT_ERROR, "Command not executed", "The last command <command>"))
        session.result(
            message.get("tool_call_id") or message.get("call_id"), with_exit_code(code, output), failed=failed
        )
    elif role == "exit" or text.startswith(_FORMAT_ERROR):
        session.log.skip(INJECTED)
    elif role == "user":
        session.prompt(text)
    else:
        session.log.skip(UNKNOWN)


def _response(session: Session, items: list[Record]) -> None:
    """A reply in the shape of the Responses API."""
    session.reply("\n".join(text_of(item.get("content")) for item in items if item.get("type") == "message"))
    for item in items:
        if item.get("type") == "function_call":
            session.call(item.get("call_id"), item.get("name"), item.get("arguments"))
        elif item.get("type") not in ("message", "reasoning"):
            session.log.skip(UNKNOWN)


def _reply(session: Session, message: Record, text: str) -> None:
    calls = objects(message, "tool_calls")
    commands = [string(action, "command") for action in objects(message, "extra", "actions")]
    # A command that was only drafted while thinking is not the one that ran.
    if (said := without_reasoning(text)) is not text and _FENCE.search(said):
        text = said
    if not calls and (fence := _FENCE.search(text)):
        fenced, closed, _ = text[fence.end() :].partition("\n```")
        if closed:
            text, commands = text[: fence.start()].strip(), commands or [fenced.strip()]
    session.reply(text)
    session.openai_calls(calls)
    for command in [] if calls else commands:
        session.call("", "bash", {"command": command})


def _output(text: str) -> tuple[int, str]:
    if found := _RETURN_CODE.match(text):
        rest = text[found.end() :]
        return int(found[1]), between(rest, "<output>\n", "</output>") if rest.startswith("<output>\n") else rest
    report: Any = parse(text) if text.startswith("{") else None
    code = dig(report, "returncode")
    return (code, string(report, "output") if "output" in report else text) if isinstance(code, int) else (0, text)
