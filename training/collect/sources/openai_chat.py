"""OpenAI chat messages: one conversation on each line, or a bare list. Claude-style blocks are read too."""

import re
from collections.abc import Iterator

from training.collect.log import Log
from training.collect.session import UNKNOWN, Session
from training.collect.sources.blocks import CALLS, add_reply, add_results, is_known
from training.collect.values import Record, blocks, objects, parse, string, text_of

NAME = "openai-chat"
UNKNOWN_CALLS = "conversation whose calls are in an unknown format"
_CALL_WORDS = re.compile(r"tool|call|function|(?<![a-z])action|invocation|command|^parts$|^steps$", re.IGNORECASE)
# Keys that are read, and keys that only describe the tools or repeat a name.
_HARMLESS = re.compile(r"tool_calls|function_call|tool_call_ids?|tool_name|tools|functions|tool_choice")
_EMPTY: tuple[object, ...] = (None, "", [], {}, "[]", "null")


def recognises(record: Record) -> bool:
    return any("role" in message for message in objects(record, "messages"))


def read(log: Log) -> Iterator[Session]:
    for record in log.records():
        messages = objects(record, "messages")
        if not recognises(record):
            log.skip(UNKNOWN)
        elif any(map(hides_calls, messages)) or objects(record, "tool_calls") or objects(record, "toolCalls"):
            log.skip(UNKNOWN_CALLS)
        else:
            session = Session(log, NAME)
            session.note(model=record.get("model"))
            for message in messages:
                _message(session, message)
            yield session


def hides_calls(message: Record) -> bool:
    """Whether a message seems to hold calls or results that would not be read. Many agents' logs look like chats."""
    content = blocks(message.get("content"))
    role = string(message, "role").strip().lower()
    names = []
    if role not in ("tool", "function"):
        names += [role, string(message, "type")]
        for block in content:
            names += [] if is_known(block) else [string(block, "type"), *block]
        if not (calls_of(message) or any(block.get("type") in CALLS for block in content)):
            names += [key for key, value in message.items() if value and not _HARMLESS.fullmatch(key)]
            names += [key for key in ("tool_calls", "function_call") if message.get(key) not in _EMPTY]
    is_unnamed = any(not string(call.get("function") or call, "name") for call in calls_of(message))
    is_unpaired = any(block.get("type") == "tool_result" and "tool_use_id" not in block for block in content)
    return is_unnamed or is_unpaired or any(map(_CALL_WORDS.search, names))


def calls_of(message: Record) -> list[Record]:
    """Tables that were saved as JSON hold the list as a string."""
    return objects(parse(message.get("tool_calls"))) or objects([parse(message.get("function_call"))])


def _message(session: Session, message: Record) -> None:
    role, content = string(message, "role").strip().lower(), message.get("content")
    if role in ("system", "developer"):
        session.system(text_of(content))
    elif role == "user":
        add_results(session, content)
        session.prompt(text_of(content))
    elif role == "assistant":
        add_reply(session, content, failed=message.get("weight") == 0)
        session.openai_calls(calls_of(message))
    elif role in ("tool", "function"):
        id = message.get("tool_call_id") or text_of(blocks(message.get("tool_call_ids"))[:1])
        session.result(id, content)
    else:
        session.log.skip(UNKNOWN)
