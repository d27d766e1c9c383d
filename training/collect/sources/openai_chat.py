"""OpenAI chat messages: one conversation on each line, or a bare list."""

from collections.abc import Iterator

from training.collect.log import Log
from training.collect.session import UNKNOWN, Session
from training.collect.values import Record, objects, string, text_of

NAME = "openai-chat"


def recognises(record: Record) -> bool:
    return any("role" in message for message in objects(record, "messages"))


def read(log: Log) -> Iterator[Session]:
    for record in log.records():
        if not recognises(record):
            log.skip(UNKNOWN)
            continue
        session = Session(log, NAME)
        session.note(model=record.get("model"))
        for message in objects(record, "messages"):
            _message(session, message)
        yield session


def _message(session: Session, message: Record) -> None:
    role, content = string(message, "role").strip().lower(), message.get("content")
    if role in ("system", "developer"):
        session.system(text_of(content))
    elif role == "user":
        session.prompt(text_of(content))
    elif role == "assistant":
        session.reply(text_of(content), failed=message.get("weight") == 0)
        session.openai_calls(objects(message, "tool_calls") or objects([message.get("function_call")]))
    elif role in ("tool", "function"):
        session.result(message.get("tool_call_id"), content)
    else:
        session.log.skip(UNKNOWN)
