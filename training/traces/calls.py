"""A trace's calls with their arguments decoded, whichever agent made them."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from python_vibe.formats.trace import Message, ToolCall, Trace

COMMAND_KEYS = ("command", "commands", "cmd", "argv", "keystrokes")
_ACTION = re.compile(r"Action: (\w+)")
_ACTION_FIELD = re.compile(r"^(Path|Command|Argv): (.*)", re.MULTILINE)
_decode = msgspec.json.Decoder(dict).decode


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any]
    id: str = ""


def decoded(call: ToolCall) -> Call:
    """Arguments that are no JSON object are kept as one text."""
    try:
        return Call(call.name, _decode(call.function.arguments), call.id)
    except (msgspec.DecodeError, RecursionError):
        return Call(call.name, {"arguments": call.function.arguments}, call.id)


def calls_in(message: Message) -> list[Call]:
    """A message's tool calls, or the action that it holds as text, as the runner's and synthetic traces do."""
    if message.tool_calls:
        return list(map(decoded, message.tool_calls))
    if message.role == "assistant" and (action := _ACTION.match(message.content)):
        return [Call(action[1], {key.lower(): value for key, value in _ACTION_FIELD.findall(message.content)})]
    return []


def calls_of(trace: Trace) -> list[Call]:
    return [call for message in trace.messages if message.role == "assistant" for call in calls_in(message)]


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
