"""A model behind any OpenAI-compatible server."""

import json
import os
import re
from collections.abc import Generator
from contextlib import closing, suppress
from typing import Any

from python_vibe.engines.base import Engine, OnText, Reply, Request
from python_vibe.engines.endpoint import Endpoint, Rejected, ServerError
from python_vibe.engines.grammar import action_grammar
from python_vibe.engines.limits import (
    NOTES_KEY,
    PROTOCOL_KEY,
    RESAMPLE_KEY,
    check_protocol,
    context_for,
    estimate_tokens,
    too_long,
    wants_resampling,
    writes_notes,
)
from python_vibe.engines.messages import call_id, plain_messages
from python_vibe.engines.ollama import OllamaEngine
from python_vibe.engines.openai_shapes import CallPart, Choice, Chunk, Delta, FunctionPart, ModelList, Usage
from python_vibe.engines.stream import Stream
from python_vibe.errors import UsageError, UserError
from python_vibe.formats.context import ContextError, size
from python_vibe.formats.trace import Function, ToolCall

KEY_VARIABLES = ("PYTHON_VIBE_API_KEY", "OPENAI_API_KEY")
# Where vLLM, OpenRouter, Groq and llama-server state a model's context size.
CONTEXT_KEYS = ("max_model_len", "context_length", "context_window", "n_ctx")
# How llama-server and llama-cpp-python's server sign their lists of models.
LLAMA_SERVER, LLAMA_CPP_PYTHON = "llamacpp", "me"
# Sent to each besides: no penalty on repeats, which corrupts the text that a patch copies, and reasoning set apart.
# Other servers refuse fields that they do not know.
OWN_FIELDS: dict[str, dict[str, Any]] = {
    LLAMA_SERVER: {"repeat_penalty": 1, "top_k": 0, "min_p": 0, "reasoning_format": "deepseek"},
    LLAMA_CPP_PYTHON: {"repeat_penalty": 1, "top_k": 0, "min_p": 0},
    "vllm": {"repetition_penalty": 1},
}
# A request means something else without one of these. Any other field is dropped if the server rejects it.
ESSENTIAL = frozenset({"model", "messages", "stream", "tools"})
RENAMED = {"max_tokens": "max_completion_tokens"}
# mlx_lm.server never lists this name, and applies its --adapter-path under no other.
MLX_DEFAULT = "default_model"


def open_server(model: str, base_url: str | None, context_size: int | None) -> Engine:
    if not (url := base_url or os.environ.get("OPENAI_BASE_URL")):
        raise UsageError(f"openai:{model} needs its server's address. Add --base-url, as in http://127.0.0.1:8080/v1")
    engine = OpenAIEngine(model, url, context_size)
    # Ollama's /v1 takes no context size and trims a long prompt in silence, so use its own API beside it.
    # It gives a model's namespace as the owner: "me" for hf.co/me/model, and "library" where there is none.
    if engine.owner == ["library", *model.split("/")][-2]:
        with suppress(ServerError):
            return OllamaEngine(model, url.rstrip("/").removesuffix("/v1"), context_size)
    return engine


class OpenAIEngine:
    count_tokens = staticmethod(estimate_tokens)

    def __init__(self, model: str, url: str, context_size: int | None = None) -> None:
        self.name = f"openai:{model}"
        self._model = model
        self._server = Endpoint(url, hint="Start the server, or correct --base-url.", key=_key())
        card = self._card()
        self.tuned = check_protocol(self.name, card.get(PROTOCOL_KEY))
        self.resample = wants_resampling(card.get(RESAMPLE_KEY), tuned=self.tuned)
        self.notes = writes_notes(card.get(NOTES_KEY))
        self.owner = str(card.get("owned_by"))
        # Most servers say nothing sure of their weights, so this takes all that they do say.
        self.weights = card.get("weights") or json.dumps([url, model, card.get("root"), card.get("meta")])
        # The fields that the server has rejected, each with the name to use in its place, if any.
        self._rejected: dict[str, str | None] = {}
        stated = card | (card["meta"] if isinstance(card.get("meta"), dict) else {})
        most = next((stated[key] for key in CONTEXT_KEYS if isinstance(stated.get(key), int)), None)
        self.context_size = context_for(self.name, context_size, most, tuned=self.tuned)

    def generate(self, request: Request, on_text: OnText | None = None) -> Reply:
        if _fewest_tokens(request) >= self.context_size:
            raise too_long(self.context_size)
        stream = Stream(request, on_text)
        calls: dict[int, ToolCall] = {}
        usage = Usage()
        reason, reasoning = None, []
        body = self._body(request)
        with closing(self._events(body)) as events:
            for event in events:
                usage = event.usage or usage
                choice = event.choices[0] if event.choices else Choice()
                delta, reason = choice.delta or Delta(), choice.finish_reason or reason
                piece = delta.reasoning_content or delta.reasoning
                reasoning.append(piece if isinstance(piece, str) else "")
                for part in delta.tool_calls or ():
                    _add_to_call(calls, part)
                if stream.add(delta.content or ""):
                    reason = "length" if stream.looped else "stop"
                    break
        if not reason:
            raise self._server.broke_off()
        read = usage.prompt_tokens or size(request.turns, estimate_tokens)
        if read < _fewest_tokens(request):
            raise ContextError(f"{self._server.url} cut the prompt to {read} tokens. Raise that server's context size.")
        thought = "".join(reasoning)
        # If the template opens the reasoning, a model that is held or tuned to start with an action never closes it.
        if (self.tuned or "grammar" in body) and not stream.finish().strip() and thought.startswith("Action:"):
            stream.add(thought)
            thought = ""
        text = stream.finish()
        written = usage.completion_tokens or estimate_tokens(text)
        return Reply(text, read, written, reason == "length", tuple(calls.values()), reasoning=thought)

    def close(self) -> None:
        """No connection is kept."""

    def _events(self, body: dict[str, Any]) -> Generator[Chunk, None, None]:
        """The streamed answer. A request is sent again without each field that the server rejects by name."""
        rejected = dict(self._rejected)
        while True:
            sent = {new: value for name, value in body.items() if (new := rejected.get(name, name))}
            try:
                with closing(self._server.events("/chat/completions", sent, Chunk)) as events:
                    for event in events:
                        self._rejected = rejected
                        yield event
                return
            except Rejected as error:
                named = [word for word in re.findall(r"\w+", error.body) if word in sent.keys() - ESSENTIAL]
                if error.code not in (400, 422) or not named:
                    raise
                name = next((old for old, new in rejected.items() if new == named[0]), named[0])
                other = RENAMED.get(named[0])
                rejected[name] = other if other and other in error.body else None

    def _body(self, request: Request) -> dict[str, Any]:
        body = {
            "model": self._model,
            "messages": plain_messages(request),
            "max_tokens": request.max_tokens,
            "temperature": request.temperature,
            "top_p": request.top_p,
            "seed": request.seed,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if request.tools:
            body["tools"] = request.tools
        body |= OWN_FIELDS.get(self.owner, {})
        if self.owner == LLAMA_SERVER and request.action and request.grammar:
            body["grammar"] = action_grammar(request.barred, open_ended=not self.tuned, note=request.allows_note)
        return body

    def _card(self) -> dict[str, Any]:
        """The model's entry in the server's list, or nothing if the server keeps no list."""
        if self._model == MLX_DEFAULT:
            return {}
        try:
            cards = {str(card.get("id")): card for card in self._server.ask("/models", shape=ModelList).data or ()}
        except Rejected as error:
            if error.code in (404, 405):
                return {}
            if error.code in (401, 403):
                raise UserError(f"{self._server.url} wants a valid key. Set {' or '.join(KEY_VARIABLES)}.") from None
            raise
        for name in (self._model, f"{self._model}:latest", f"models/{self._model}"):
            if name in cards:
                return cards[name]
        served = ", ".join(sorted(cards)[:20]) or "none"
        raise UserError(f"{self._server.url} has no model {self._model} (it serves: {served}). Name one of those.")


def _key() -> str | None:
    for name in KEY_VARIABLES:
        if key := os.environ.get(name, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise UserError(f"{name} holds characters that no key has. Set it again.")
            return key
    return None


def _fewest_tokens(request: Request) -> int:
    """Fewer than any tokenizer needs: each takes a token or more for most words."""
    return sum(len(re.findall(r"[A-Za-z0-9]+", turn["content"])) for turn in request.turns) * 9 // 10


def _add_to_call(calls: dict[int, ToolCall], part: CallPart) -> None:
    index = len(calls) if part.index is None else part.index
    call = calls.setdefault(index, ToolCall(part.id or call_id(), Function("", "")))
    function = part.function or FunctionPart()
    call.function.name = function.name or call.function.name
    call.function.arguments += function.arguments or ""
