"""A request's turns in the shape that chat templates and Ollama take."""

import json
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from python_vibe.engines.base import Request
from python_vibe.errors import UserError

Render = Callable[[list[dict[str, Any]], list[dict[str, Any]] | None], str]


def call_id() -> str:
    return f"call_{secrets.token_hex(8)}"


def plain_messages(request: Request) -> list[dict[str, Any]]:
    return [{key: value for key, value in turn.items() if key != "weight"} for turn in request.turns]


def messages(request: Request) -> list[dict[str, Any]]:
    return template_messages(plain_messages(request))


def template_messages(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """With each call's arguments as an object: a template would quote OpenAI's JSON string a second time."""

    def decoded(call: Any) -> Any:
        match call:
            case {"function": {"arguments": str(text)} as function}:
                with suppress(json.JSONDecodeError):
                    return call | {"function": {**function, "arguments": json.loads(text or "{}")}}
        return call

    return [m | {"tool_calls": list(map(decoded, m["tool_calls"]))} if m.get("tool_calls") else m for m in messages]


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
