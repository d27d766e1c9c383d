"""A trace as turns that a person can read: commands as they were typed, and edits as diffs."""

import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from python_vibe.formats.trace import Trace
from training.redact.recurrence import shared_start
from training.traces.calls import COMMAND_KEYS, Call, decoded, leaves

# The arguments that hold an edit's text before and after, as the agents name them.
_EDIT_KEYS = {
    "old_string": "new_string",
    "old_str": "new_str",
    "old_text": "new_text",
    "oldString": "newString",
    "oldText": "newText",
    "search": "replace",
    "Find": "Replace",
}
_SHELLS = ("sh", "bash", "zsh")
_MAX_DEPTH = 8
INDENT = "    "


class Turn(NamedTuple):
    """What one party said, or one call. Those of one message share its number, which counts from 1."""

    number: int
    who: str
    text: str
    by_model: bool


def turns(trace: Trace) -> Iterator[Turn]:
    for number, who, said in parts(trace):
        text = (
            said
            if isinstance(said, str)
            else "\n".join(_argument_lines(said.arguments, "edit" not in said.name.lower()))
        )
        yield Turn(number, who, text, trace.messages[number - 1].role == "assistant")


def parts(trace: Trace) -> Iterator[tuple[int, str, str | Call]]:
    """Each text and call, with its message's number and whose it is."""
    tools: dict[str, str] = {}
    for number, message in enumerate(trace.messages, 1):
        mark = ", failed" if message.failed else ""
        if message.role == "tool":
            yield number, f"{tools.get(message.tool_call_id, 'tool')} result{mark}", message.content
        elif message.content or not message.tool_calls:
            yield number, message.role + mark, message.content
        for call in message.tool_calls:
            tools[call.id] = call.name
            yield number, f"{call.name} call{mark}", decoded(call)


def _argument_lines(arguments: dict[str, Any], runs: bool, depth: int = 0) -> Iterator[str]:
    """Every argument, with any edit last. `runs` is false for an editor, whose `command` is no shell command."""
    edits = [pair for pair in _EDIT_KEYS.items() if all(isinstance(arguments.get(key), str) for key in pair)]
    for key, value in arguments.items():
        if any(key in pair for pair in edits):
            continue
        if runs and key in COMMAND_KEYS and (commands := _commands(key, value)):
            yield from ("$ " + command.replace("\n", "\n  ") for command in commands)
        else:
            yield from _value_lines(key, value, runs, depth)
    for old, new in edits:
        yield from _diff(arguments[old], arguments[new])


def _commands(key: str, value: object) -> list[str]:
    match value:
        case str():
            return [value]
        case list() if all(isinstance(word, str) for word in value):
            if key == "commands":
                return value
            if len(value) == 3 and value[0].rpartition("/")[2] in _SHELLS and value[1] in ("-c", "-lc"):
                return value[2:]
            return [shlex.join(value)]
    return []


def _value_lines(key: str, value: object, runs: bool, depth: int) -> Iterator[str]:
    if isinstance(value, str):
        yield f"{key}:\n{indented(value)}" if "\n" in value else f"{key}: {value}"
    elif depth == _MAX_DEPTH:
        yield from (f"{name}: {text}" for name, text in leaves({key: value}))
    elif value and isinstance(value, dict):
        yield f"{key}:"
        yield from map(indented, _argument_lines(value, runs, depth + 1))
    elif isinstance(value, list) and any(isinstance(item, str | list | dict) for item in value):
        for number, item in enumerate(value, 1):
            yield from _value_lines(f"{key} {number}", item, runs, depth + 1)
    else:
        yield f"{key}: {msgspec.json.encode(value).decode()}"


def _diff(old: str, new: str) -> Iterator[str]:
    """The lines that both start and end with are context. All between is one change, which takes linear time."""
    before, after = (text.split("\n") if text else [] for text in (old, new))
    head = shared_start(before, after)
    tail = shared_start(before[head:][::-1], after[head:][::-1])
    yield from (f"  {line}" for line in before[:head])
    yield from (f"- {line}" for line in before[head : len(before) - tail])
    yield from (f"+ {line}" for line in after[head : len(after) - tail])
    yield from (f"  {line}" for line in before[len(before) - tail :])


def indented(text: str) -> str:
    return "\n".join(INDENT + line if line else line for line in text.rstrip("\r\n").split("\n"))
