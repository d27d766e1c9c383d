"""A request's turns in the shape that chat templates and Ollama take."""

import json
import secrets
from collections.abc import Callable, Mapping
from typing import Any

from python_vibe.engines.base import Request
from python_vibe.errors import UserError

Render = Callable[[list[dict[str, Any]], list[dict[str, Any]] | None], str]


def call_id() -> str:
    return f"call_{secrets.token_hex(8)}"


def plain_messages(request: Request) -> list[dict[str, Any]]:
    return [{key: value for key, value in turn.items() if key != "weight"} for turn in request.turns]


def messages(request: Request) -> list[dict[str, Any]]:
    """With each call's arguments as an object: a template would quote OpenAI's JSON string a second time."""
    return [
        message | {"tool_calls": list(map(_decoded, message["tool_calls"]))} if "tool_calls" in message else message
        for message in plain_messages(request)
    ]


def _decoded(call: Mapping[str, Any]) -> dict[str, Any]:
    return {**call, "function": call["function"] | {"arguments": json.loads(call["function"]["arguments"])}}


def prompt_text(request: Request, render: Render) -> str:
    """The request through a model's own chat template."""
    from jinja2 import TemplateError

    turns = messages(request)
    try:
        text = render(turns, request.tools or None)
        if request.tools and text == render(turns, None):
            raise UserError("this model's chat template has no place for tools. Send none, or use another model.")
    except (TemplateError, TypeError, ValueError) as error:
        raise UserError(f"the model's chat template rejects the conversation: {error}") from None
    return text
