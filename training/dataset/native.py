"""The native style: each agent's own tools, in the base model's own tool-call template.

The context policy reads only roles and text. So each message goes through it as a stand-in whose text has the
message's length, and is rebuilt from what comes out.
"""

import json
from collections import Counter
from collections.abc import Callable
from typing import Any, cast

import msgspec

from python_vibe.errors import UserError
from python_vibe.formats import prompt
from python_vibe.formats.context import CountTokens, clip
from python_vibe.formats.prompt import Turn
from python_vibe.formats.trace import Trace
from training.dataset import recorded, selection
from training.dataset.exchanges import Call, exchanges
from training.dataset.windows import is_target
from training.examples import Row, RowError, encode, render

_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
# The context policy knows a request by this opening.
_REQUEST = prompt.opening("", question=False)


def check_template(tokenizer: Any) -> None:
    call = {"name": "probe_tool", "arguments": {"key": "probe_argument"}}
    messages = [{"role": "user", "content": "?"}, *_call_messages("", call, "probe_result", 0)]
    row: Row = {
        "messages": [*messages, {"role": "assistant", "content": "."}],
        "tools": _schemas([Call("probe_tool", {"key": ""})]),
    }
    try:
        encode(row, tokenizer)
        text = render(row, tokenizer)
    except RowError:
        text = ""
    if not all(word in text for word in ("probe_tool", "probe_argument", "probe_result")):
        raise UserError(
            "the base model's chat template leaves out tool calls, so the native style cannot train it. "
            'Set data.style to "protocol", or base_model to one with tool calls, such as Qwen2.5-Coder-Instruct.'
        )


def stand_ins(trace: Trace, max_length: int, count: CountTokens, no_loss: Counter[str]) -> list[Turn]:
    system = next((message.content for message in trace.messages if message.role == "system"), "")
    turns = [prompt.turn("system", clip(system, max_length // 4, count))] if system else []
    number = 0
    requests = exchanges(trace)
    for exchange, following in zip(requests, [*requests[1:], None], strict=False):
        if not exchange.request:
            continue
        start = len(turns)
        turns.append(prompt.turn("user", _REQUEST + exchange.request))
        answer = exchange.answer
        for call in exchange.calls:
            if call.result is None and trace.source in recorded.SOURCES:
                answer = call.arguments.get("Summary", "")
            elif call.result is None:
                no_loss["no result was recorded"] += 1
            else:
                number += 1
                turns += _call_stand_ins(call, number)
                no_loss.update(["failed or rejected"] * call.failed)
        if answer:
            turns.append(prompt.turn("assistant", answer))
        if trace.source not in recorded.SOURCES and (reason := selection.why_unwanted(exchange, following, ["all"])):
            for turn in filter(is_target, turns[start:]):
                turn["weight"] = 0
                no_loss[reason] += 1
    return turns


def row_maker(trace: Trace, count: CountTokens) -> Callable[[list[Turn]], Row]:
    tools = _schemas([call for exchange in exchanges(trace) for call in exchange.calls if call.result is not None])
    return lambda turns: {"messages": [_message(turn, count) for turn in turns], "tools": tools}


def _call_stand_ins(call: Call, number: int) -> list[Turn]:
    # Ollama's templates write arguments with sorted keys, and the served prompt must equal the trained one.
    arguments = msgspec.to_builtins(call.arguments, order="sorted")
    function = _strings_mapped({"name": call.name, "arguments": arguments}, prompt.neutralise)
    made, result = _call_messages(
        prompt.neutralise(call.remark), function, prompt.neutralise(call.result or ""), number
    )
    stand_in = {**made, "content": _call_text(made), "message": made} | ({"weight": 0} if call.failed else {})
    return cast(list[Turn], [stand_in, result])


def _call_messages(remark: str, function: dict[str, Any], result: str, number: int) -> list[dict[str, Any]]:
    id = f"call{number:05}"  # Mistral's templates demand nine letters and digits.
    return [
        {"role": "assistant", "content": remark, "tool_calls": [{"id": id, "type": "function", "function": function}]},
        {"role": "tool", "content": result, "tool_call_id": id, "name": function["name"]},
    ]


def _call_text(message: dict[str, Any]) -> str:
    return f"{message['content']}\n{json.dumps(message['tool_calls'][0]['function'], ensure_ascii=False)}"


def _message(stand_in: Turn, count: CountTokens) -> dict[str, Any]:
    message = dict[str, Any](stand_in)
    if original := message.pop("message", None):
        message["content"] = original["content"]
        if stand_in["content"] != _call_text(original):
            message |= _shortened(original, count(stand_in["content"]), count)
    if message["role"] == "user":
        message["content"] = message["content"].removeprefix(_REQUEST)
    return {**message, "weight": message.get("weight", 1)} if message["role"] == "assistant" else message


def _shortened(message: dict[str, Any], tokens: int, count: CountTokens) -> dict[str, Any]:
    """An earlier call, now context, with its longest values cut until it takes about `tokens`."""
    call, each = message["tool_calls"][0], tokens
    while True:
        arguments = _strings_mapped(call["function"]["arguments"], lambda text: clip(text, each, count))  # noqa: B023
        short = {"content": "", "tool_calls": [{**call, "function": {**call["function"], "arguments": arguments}}]}
        if each < 16 or count(_call_text(short)) <= tokens:
            return short
        each //= 2


def _strings_mapped(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {prompt.neutralise(key): _strings_mapped(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_strings_mapped(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _schemas(calls: list[Call]) -> list[dict[str, Any]]:
    """Logs hold no schemas. An argument is taken as required if every call of that tool gives it."""
    uses: dict[str, list[dict[str, Any]]] = {}
    for call in calls:
        uses.setdefault(call.name, []).append(call.arguments)
    return _strings_mapped([_schema(name, uses[name]) for name in sorted(uses)], prompt.neutralise)


def _schema(name: str, uses: list[dict[str, Any]]) -> dict[str, Any]:
    types = {key: _TYPES[type(value)] for use in reversed(uses) for key, value in use.items() if value is not None}
    parameters = {
        "type": "object",
        "properties": {key: {"type": types[key]} for key in sorted(types)},
        "required": [key for key in sorted(types) if all(key in use for use in uses)],
    }
    return {"type": "function", "function": {"name": name, "description": "", "parameters": parameters}}
