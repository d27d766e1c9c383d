"""GitHub Copilot CLI: a log of events, with those of subagents among them. A rewind cuts the file itself."""

from collections.abc import Iterator
from pathlib import Path

from training.collect.folders import Places, moved
from training.collect.log import Log
from training.collect.session import CLIENT_COMMAND, INJECTED, UNKNOWN, Session, looks_failed
from training.collect.values import Record, dig, objects, output_of, string

NAME = "copilot-cli"
_SIGNS = ("session.start", "user.message", "assistant.message", "tool.execution_complete")
_BOOKKEEPING = (
    *("session.", "assistant.turn_", "assistant.reasoning", "assistant.intent", "assistant.usage", "subagent."),
    *("permission.", "hook.", "skill.", "abort", "tool.execution_p", "tool.user_requested"),
)


def places() -> Places:
    folder = moved("COPILOT_HOME", Path.home() / ".copilot")
    return [(folder, "session-state/*/events.jsonl"), (folder, "session-state/*.jsonl")]


def recognises(record: Record) -> bool:
    return record.get("type") in _SIGNS and isinstance(record.get("data"), dict)


def read(log: Log) -> Iterator[Session]:
    main = Session(log, NAME)
    sessions = [main]
    subagents: dict[str, Session] = {}
    for event in log.records():
        kind = string(event, "type")
        data = event["data"] if isinstance(event.get("data"), dict) else {}
        if kind == "session.start" and main.key != string(data, "sessionId"):
            if main.key:
                main, subagents = Session(log, NAME), {}
                sessions.append(main)
            main.key = string(data, "sessionId")
        session = main
        if agent := string(event, "agentId") or string(data, "parentToolCallId"):
            if agent not in subagents:
                key = main.key and f"{main.key}/{agent}"
                subagents[agent] = Session(log, NAME, key, parent=main.key, project=main.project)
                subagents[agent].caller = main.key
                sessions.append(subagents[agent])
            session = subagents[agent]
        session.note(time=event.get("timestamp"), project=dig(data, "context", "cwd"))
        session.origin = string(event, "id")
        _event(session, kind, data)
    yield from sessions


def _event(session: Session, kind: str, data: Record) -> None:
    id = data.get("toolCallId")
    if kind == "user.message":
        # `transformedContent` is the prompt with the client's additions. Skills and hooks name themselves as source.
        source = string(data, "source")
        if source in ("", "user") or (session.caller and source.startswith("agent")):
            session.prompt(string(data, "content"))
        else:
            session.log.skip(INJECTED)
    elif kind == "assistant.message":
        session.note(model=data.get("model"))
        session.reply(string(data, "content"))
        for call in objects(data, "toolRequests"):
            session.call(call.get("toolCallId"), call.get("name"), call.get("arguments"))
    elif kind == "tool.execution_start":
        if not session.is_open(id):
            session.call(id, data.get("toolName"), data.get("arguments"))
    elif kind == "tool.execution_complete" and data.get("isUserRequested"):
        session.log.skip(CLIENT_COMMAND)
    elif kind == "tool.execution_complete":
        error = dig(data, "error", "message") or data.get("error")
        result = data.get("result")
        text = output_of(error or (result.get("content", result) if isinstance(result, dict) else result))
        # A command that fails is still reported as a success.
        exited = text.endswith(">") and looks_failed(text[text.rfind("<") :])
        session.result(id, text, failed=data.get("success") is False or exited)
    elif kind.startswith("system."):
        session.log.skip(INJECTED)
    elif not kind.startswith(_BOOKKEEPING):
        session.log.skip(UNKNOWN)
