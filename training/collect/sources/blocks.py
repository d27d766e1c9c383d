"""Messages whose content is a list of typed blocks, as several formats have it. Unknown blocks are counted."""

from typing import Any

from training.collect.session import UNKNOWN_BLOCK, Session
from training.collect.values import Record, blocks, string, text_of

CALLS = ("tool_use", "toolCall")
# Text, and what is left out on purpose: reasoning and attachments.
PLAIN = frozenset(
    {"text", "input_text", "output_text", "refusal", "thinking", "redacted_thinking", "reasoning", "image"}
    | {"image_url", "input_image", "audio", "input_audio", "video", "video_url", "file", "input_file", "document"}
)


def is_known(block: Record) -> bool:
    kind = string(block, "type") or ("text" if "text" in block else "")
    return kind in PLAIN or kind in CALLS or kind == "tool_result"


def count_unknown(session: Session, content: Any) -> None:
    if not isinstance(content, str):
        session.log.skip(UNKNOWN_BLOCK, sum(not is_known(block) for block in blocks(content)))


def add_calls(session: Session, content: Any) -> None:
    count_unknown(session, content)
    for block in blocks(content):
        if block.get("type") in CALLS:
            session.call(block.get("id"), block.get("name"), block.get("input", block.get("arguments")))


def add_results(session: Session, content: Any) -> None:
    count_unknown(session, content)
    for block in blocks(content):
        if block.get("type") == "tool_result":
            failed = bool(block["is_error"]) if "is_error" in block else None
            session.result(block.get("tool_use_id"), block.get("content"), failed=failed)


def add_reply(session: Session, content: Any, *, failed: bool = False) -> None:
    session.reply(text_of(content), failed=failed)
    add_calls(session, content)
