"""A trace's calls with their arguments decoded, whichever agent made them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from python_vibe.formats.trace import ToolCall, Trace

COMMAND_KEYS = ("command", "commands", "cmd", "argv", "Argv", "keystrokes")
_decode = msgspec.json.Decoder(dict).decode


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any]


def decoded(call: ToolCall) -> Call:
    """Arguments that are no JSON object are kept as one text."""
    try:
        return Call(call.name, _decode(call.function.arguments))
    except (msgspec.DecodeError, RecursionError):
        return Call(call.name, {"arguments": call.function.arguments})


def calls_of(trace: Trace) -> list[Call]:
    return [decoded(call) for message in trace.messages for call in message.tool_calls]


def leaves(arguments: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Every value at any depth as text, in order, with the nearest key above it."""
    waiting = list(reversed(arguments.items()))
    while waiting:
        key, value = waiting.pop()
        if isinstance(value, str):
            yield key, value
        elif isinstance(value, dict):
            waiting += reversed(value.items())
        elif isinstance(value, list):
            waiting += ((key, item) for item in reversed(value))
        else:
            yield key, msgspec.json.encode(value).decode()
