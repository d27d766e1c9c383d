"""What each route answers."""

import secrets
import time
from collections.abc import Callable
from typing import Any

import msgspec

from python_vibe.drafting import Blocked, code_of, guarded_draft, script_turns
from python_vibe.engines import weights_of
from python_vibe.engines.base import Engine, Reply
from python_vibe.engines.limits import NOTES_KEY, PROTOCOL_KEY, RESAMPLE_KEY
from python_vibe.formats import protocol
from python_vibe.server.bodies import ChatBody, DraftBody, engine_request, read_body
from python_vibe.server.errors import ApiError
from python_vibe.server.output import Output

Json = dict[str, Any]
Emit = Callable[[Json], None]


def models(engine: Engine) -> Json:
    card = {"id": engine.name, "object": "model", "created": 0, "owned_by": "python-vibe"}
    card["weights"] = weights_of(engine)
    card |= {"context_length": engine.context_size} | (
        {PROTOCOL_KEY: protocol.VERSION, RESAMPLE_KEY: engine.resample, NOTES_KEY: engine.notes} if engine.tuned else {}
    )
    return {"object": "list", "data": [card]}


def chat(engine: Engine, data: bytes, emit: Emit) -> Json | None:
    """The whole completion or, if the client asked for a stream, None once every chunk has gone to `emit`."""
    body = read_body(data, ChatBody)
    request = engine_request(body, engine)
    head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": engine.name}
    chunks = _Chunks(head, emit if body.stream else lambda _: None)
    output = Output(request.tools, lambda text: chunks.delta({"content": text}) if text else None)
    reply = engine.generate(request, output.add)
    text, found = output.finish(reply)
    calls = msgspec.to_builtins(found)
    reason = "length" if reply.cut_off else "tool_calls" if calls else "stop"
    if not body.stream:
        message: Json = {"role": "assistant", "content": text}
        if calls:
            message |= {"content": text or None, "tool_calls": calls}
        choice = {"index": 0, "message": message, "finish_reason": reason}
        return head | {"object": "chat.completion", "choices": [choice], "usage": _usage(reply)}
    for index, call in enumerate(calls):
        chunks.delta({"tool_calls": [call | {"index": index}]})
    chunks.delta({}, reason)
    if body.stream_options and body.stream_options.include_usage:
        chunks.send({"choices": [], "usage": _usage(reply)})
    return None


def draft(engine: Engine, data: bytes) -> Json:
    """One script from one prompt. Nothing is sent until the guard has passed all of it."""
    try:
        reply = guarded_draft(engine, script_turns(read_body(data, DraftBody).prompt), script=True)
    except Blocked as error:
        raise ApiError(422, "blocked", str(error)) from None
    return {"model": engine.name, "text": reply.text, "code": code_of(reply.text), "usage": _usage(reply)}


class _Chunks:
    def __init__(self, head: Json, emit: Emit) -> None:
        self._head = head | {"object": "chat.completion.chunk"}
        self._emit = emit
        self._role = {"role": "assistant"}

    def delta(self, delta: Json, reason: str | None = None) -> None:
        self.send({"choices": [{"index": 0, "delta": self._role | delta, "finish_reason": reason}]})
        self._role = {}

    def send(self, fields: Json) -> None:
        self._emit(self._head | fields)


def _usage(reply: Reply) -> Json:
    read, written = reply.prompt_tokens, reply.output_tokens
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
