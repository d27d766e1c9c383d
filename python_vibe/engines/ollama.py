"""A model served by Ollama, through its own API: only there can the context size be pinned."""

import math
import os
import re
import shlex
from contextlib import closing
from functools import cached_property
from typing import Any

from msgspec import Struct, field

from python_vibe.engines.base import OnText, Reply, Request
from python_vibe.engines.endpoint import Endpoint, Rejected
from python_vibe.engines.limits import (
    CONFIDENCE_KEY,
    NOTES_KEY,
    PROTOCOL_KEY,
    RESAMPLE_KEY,
    check_protocol,
    context_for,
    estimate_tokens,
    min_confidence,
    reply_room,
    wants_resampling,
    writes_notes,
)
from python_vibe.engines.messages import call_id, messages
from python_vibe.engines.stream import Stream
from python_vibe.errors import UserError
from python_vibe.formats.context import size
from python_vibe.formats.trace import ToolCall

# Ollama's defaults penalise repeats, and so corrupt the text that a patch copies.
NEUTRAL = {"repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0, "top_k": 0, "min_p": 0}
# Thinking counts against a reply's length, so it gets this much more.
THINKING_TOKENS = 4096
# Ollama gives up once a token has come over 30 times running. Some releases say so, and others just end the stream.
REPEAT_LIMIT = "token repeat limit"
_REPEATS = re.compile(r"(?:(\S{1,16}?)(?:\s*\1){24}\s*|\s{24})\Z")


class _Function(Struct):
    name: str
    arguments: dict[str, Any] | None = None


class _Call(Struct):
    function: _Function
    id: str = ""


class _Message(Struct):
    content: str = ""
    thinking: str = ""
    tool_calls: list[_Call] = []


class _Token(Struct):
    logprob: float = 0.0


class _Event(Struct):
    message: _Message = field(default_factory=_Message)
    logprobs: list[_Token] = []
    done: bool = False
    done_reason: str = ""
    prompt_eval_count: int = 0
    eval_count: int = 0


class _Shown(Struct):
    parameters: str = ""
    capabilities: list[str] | None = None
    model_info: dict[str, Any] | None = None


class _Installed(Struct):
    name: str
    digest: str = ""


class _Tags(Struct):
    models: list[_Installed] | None = None


def address(setting: str) -> str:
    """The URL that Ollama's own client makes of OLLAMA_HOST."""
    scheme, _, rest = setting.strip().strip("\"'").rpartition("://")
    host, slash, path = rest.partition("/")
    if host.count(":") > 1 and "[" not in host:
        host = f"[{host}]"
    if not scheme and not re.search(r":\d+$", host):
        host += ":11434"
    host = re.sub(r"^(0\.0\.0\.0|\[::\]|)(?=:\d+$|$)", "127.0.0.1", host)
    return f"{scheme or 'http'}://{host}{slash}{path}"


class OllamaEngine:
    count_tokens = staticmethod(estimate_tokens)

    def __init__(self, model: str, url: str | None = None, context_size: int | None = None) -> None:
        self.name = f"ollama:{model}"
        self._model = model
        self._server = Endpoint(
            url or address(os.environ.get("OLLAMA_HOST", "")),
            hint="Start Ollama with `ollama serve`, set OLLAMA_HOST, or choose another --model.",
        )
        shown = self._show()
        info = shown.model_info or {}
        self.tuned = check_protocol(self.name, info.get(PROTOCOL_KEY))
        self.resample = wants_resampling(info.get(RESAMPLE_KEY), tuned=self.tuned)
        self.notes = writes_notes(info.get(NOTES_KEY))
        self._min_confidence = min_confidence(self.name, info.get(CONFIDENCE_KEY))
        most = info.get(f"{info.get('general.architecture')}.context_length")
        if not context_size and (own := re.search(r"^num_ctx\s+(\d+)$", shown.parameters, re.MULTILINE)):
            context_size = min(int(own[1]), most or int(own[1]))
        self.context_size = context_for(self.name, context_size, most, tuned=self.tuned)
        self._thinks = "thinking" in (shown.capabilities or ()) and not self.tuned

    @cached_property
    def weights(self) -> str:
        """The digest of the model's manifest, which changes when it is pulled or created anew."""
        names = (self._model.lower(), f"{self._model.lower()}:latest")
        return next((model.digest for model in self._installed() if model.name.lower() in names), "")

    def generate(self, request: Request, on_text: OnText | None = None) -> Reply:
        stream = Stream(request, on_text)
        calls: list[ToolCall] = []
        unsure, reasoning, count = False, "", 0
        last = _Event()
        try:
            # If we hang up while Ollama is passing a token on, it can block every later request until it is restarted.
            with closing(self._server.events("/api/chat", self._body(request), _Event, linger=True)) as events:
                for last in events:
                    count += 1
                    calls += map(_tool_call, last.message.tool_calls)
                    reasoning += last.message.thinking
                    unsure |= any(math.exp(token.logprob) < self._min_confidence for token in last.logprobs)
                    if stream.add(last.message.content) or last.done:
                        break
                else:
                    if not _REPEATS.search((stream.finish() or reasoning)[-600:]):
                        raise self._server.broke_off()
        except Rejected as error:
            if REPEAT_LIMIT not in str(error):
                raise
        if stream.ended or not last.done:
            read, cut_off = size(request.turns, estimate_tokens), stream.looped or not stream.ended
        else:
            read, count, cut_off = last.prompt_eval_count, last.eval_count, last.done_reason == "length"
            # A release too old to know `truncate` trims the prompt until it just fills the context.
            reply_room(request, read, self.context_size)
        return Reply(stream.finish(), read, count, cut_off, tuple(calls), unsure, reasoning)

    def close(self) -> None:
        """Ollama unloads an idle model by itself."""

    def _body(self, request: Request) -> dict[str, Any]:
        sampling = {"temperature": request.temperature, "top_p": request.top_p, "seed": request.seed}
        # Told not to think, some models do all the same, and Ollama then leaves their reasoning in the text.
        think = self._thinks and request.action
        length = request.max_tokens + THINKING_TOKENS * think
        return {
            "model": self._model,
            "messages": messages(request),
            "tools": request.tools,
            "think": think,
            "truncate": False,
            "shift": False,
            "logprobs": bool(self._min_confidence),
            "options": NEUTRAL | sampling | {"num_ctx": self.context_size, "num_predict": length},
        }

    def _installed(self) -> list[_Installed]:
        return self._server.ask("/api/tags", shape=_Tags).models or []

    def _show(self) -> _Shown:
        try:
            return self._server.ask("/api/show", {"model": self._model}, _Shown)
        except Rejected as error:
            if error.code != 404:
                raise
        installed = ", ".join(model.name for model in self._installed())
        raise UserError(
            f"Ollama has no model {self._model} (installed: {installed or 'none'}). "
            f"Get it with `ollama pull {shlex.quote(self._model)}`, or choose another with --model ollama:NAME."
        )


def _tool_call(call: _Call) -> ToolCall:
    return ToolCall.of(call.id or call_id(), call.function.name, call.function.arguments or {})
