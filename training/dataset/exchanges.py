"""A trace as a list of requests, each with its calls in order, their results, and the closing answer."""

import re
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import Any

import msgspec

from python_vibe.formats.calls import kind_of
from python_vibe.formats.trace import Message, Trace
from training.dataset.stats import Unusable

MAX_NESTING = 64
# Chat formats have no flag for a failed call. These are how common tools open a complaint.
_COMPLAINT = re.compile(
    r"(?:Error|ERROR)(?::| executing )|<tool_use_error>|Invalid `\w+` parameter|Ran into \[Errno"
    r"|No replacement was performed|Exit code [1-9]"
)


@dataclass
class Call:
    name: str
    arguments: dict[str, Any]
    # What the model said before it.
    remark: str = ""
    result: str | None = None
    failed: bool = False


@dataclass
class Exchange:
    request: str
    calls: list[Call] = field(default_factory=list)
    answer: str = ""


def check_calls(trace: Trace) -> None:
    """Refuse a trace whose arguments cannot be walked safely."""
    try:
        level: list[Any] = [call.arguments() for message in trace.messages for call in message.tool_calls]
    except (msgspec.DecodeError, RecursionError):
        raise Unusable("a call's arguments are not a JSON object") from None
    for _ in range(MAX_NESTING):
        holders = [value for value in level if isinstance(value, dict | list)]
        level = [item for holder in holders for item in (holder.values() if isinstance(holder, dict) else holder)]
    if level:
        raise Unusable(f"a call's arguments nest more than {MAX_NESTING} deep")


def exchanges(trace: Trace) -> list[Exchange]:
    """Prompts with no reply between them count as one. Calls before the first prompt have an empty request."""
    found = [Exchange("")]
    waiting: defaultdict[str, deque[Call]] = defaultdict(deque)
    for message in trace.messages:
        if message.role == "user" and message.content.strip():
            if found[-1].calls or found[-1].answer:
                found.append(Exchange(""))
            found[-1].request += f"\n\n{message.content.strip()}"
        elif message.role == "assistant":
            _add_reply(found[-1], message, waiting)
        elif message.role == "tool" and waiting[message.tool_call_id]:
            call = waiting[message.tool_call_id].popleft()
            call.result = message.content
            # A program that ran may well print "Error:" first.
            printed = message.content.startswith(("Error:", "ERROR:")) and kind_of(call.name) == "shell"
            call.failed |= message.failed or (bool(_COMPLAINT.match(message.content)) and not printed)
    return [Exchange(each.request.lstrip(), each.calls, each.answer) for each in found if each.request or each.calls]


def _add_reply(exchange: Exchange, message: Message, waiting: defaultdict[str, deque[Call]]) -> None:
    text = message.content.strip()
    if not message.tool_calls:
        exchange.answer = "" if message.failed else text or exchange.answer
        return
    remark, exchange.answer = text or exchange.answer, ""
    # Some agents reuse ids, so a result belongs to the latest reply that has its id.
    for made in message.tool_calls:
        waiting[made.id].clear()
    for made in message.tool_calls:
        call = Call(made.name, made.arguments(), remark, failed=message.failed)
        exchange.calls.append(call)
        waiting[made.id].append(call)
        remark = ""
