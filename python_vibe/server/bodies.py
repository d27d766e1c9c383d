"""The bodies that clients send, checked, and turned into a request for an engine."""

import secrets
from itertools import chain
from typing import Annotated, Any, Literal, TypeVar, cast

import msgspec
from msgspec import Meta, Struct

from python_vibe.engines.base import Engine, Request
from python_vibe.formats.context import size
from python_vibe.formats.prompt import Turn, neutralise, turn
from python_vibe.formats.trace import ToolCall
from python_vibe.server.errors import invalid
from python_vibe.server.escapes import with_strings

# Templates and JSON encoders recurse, and would run out of stack on what the decoder still takes.
MAX_DEPTH = 100

Body = TypeVar("Body")
Count = Annotated[int, Meta(gt=0, lt=2**31)]
Stop = Annotated[str, Meta(max_length=256)]


class Part(Struct):
    type: Literal["text"]
    text: str


class Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Part] | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None


class Named(Struct):
    name: str


class Choice(Struct):
    function: Named


class Format(Struct):
    type: Literal["text"]


class StreamOptions(Struct):
    include_usage: bool | None = None


class ChatBody(Struct):
    """Other fields, such as `model` and the penalties, are accepted and have no effect."""

    messages: Annotated[list[Message], Meta(min_length=1)]
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_tokens: Count | None = None
    max_completion_tokens: Count | None = None
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    top_p: Annotated[float, Meta(ge=0, le=1)] | None = None
    seed: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | None = None
    stop: Stop | Annotated[list[Stop], Meta(max_length=32)] | None = None
    tools: list[dict[str, Any]] | None = None
    tool_choice: Literal["auto", "none", "required"] | Choice | None = None
    n: Literal[1] | None = None
    response_format: Format | None = None


class DraftBody(Struct):
    prompt: Annotated[str, Meta(pattern=r"\S")]


def read_body(data: bytes, shape: type[Body]) -> Body:
    try:
        return msgspec.json.decode(data.decode("utf-8-sig"), type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise invalid(f"The body is not a request that this server supports: {error}") from None


def engine_request(body: ChatBody, engine: Engine) -> Request:
    turns = list(map(_turn, body.messages))
    stops = [body.stop] if isinstance(body.stop, str) else body.stop or []
    # The count may be an estimate on the high side, so only the engine can say that no room is left.
    room = max(engine.context_size - size(turns, engine.count_tokens), 256)
    return Request(
        turns,
        max_tokens=body.max_completion_tokens or body.max_tokens or room,
        temperature=body.temperature or 0.0,
        top_p=1.0 if body.top_p is None else body.top_p,
        seed=secrets.randbits(31) if body.seed is None else body.seed,
        stop=tuple(filter(None, stops)),
        tools=_tools(body),
    )


def _turn(message: Message) -> Turn:
    content = message.content or ""
    text = content if isinstance(content, str) else "\n".join(part.text for part in content)
    fields: dict[str, Any] = dict(turn("system" if message.role == "developer" else message.role, text))
    if message.tool_calls:
        fields["tool_calls"] = list(map(_past_call, message.tool_calls))
    if message.tool_call_id:
        fields["tool_call_id"] = message.tool_call_id
    return cast(Turn, fields)


def _past_call(call: ToolCall) -> dict[str, Any]:
    _check_depth(read_body((call.function.arguments or "{}").encode(), dict))
    return msgspec.to_builtins(with_strings(call, neutralise))


def _check_depth(value: object) -> None:
    level = [value]
    for _ in range(MAX_DEPTH):
        members = (item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list))
        level = list(chain.from_iterable(members))
    if level:
        raise invalid(f"A tool or a call's arguments are nested over {MAX_DEPTH} levels deep.")


def _tools(body: ChatBody) -> list[dict[str, Any]]:
    _check_depth(tools := body.tools or [])
    try:
        names = [tool.function.name for tool in msgspec.convert(tools, list[Choice])]
    except msgspec.ValidationError as error:
        raise invalid(f"Each tool must be a function with a name: {error}") from None
    if not isinstance(body.tool_choice, Choice):
        return [] if body.tool_choice == "none" else tools
    if body.tool_choice.function.name not in names:
        raise invalid("tool_choice names a function that is not among the tools.")
    return [tools[names.index(body.tool_choice.function.name)]]
