"""A model's reply as a client should see it: escapes undone, and calls written as text turned into tool calls."""

import json
import re
from typing import Any

from python_vibe.engines.base import OnText, Reply
from python_vibe.engines.messages import call_id
from python_vibe.formats.prompt import restore
from python_vibe.formats.trace import Function, ToolCall
from python_vibe.server.escapes import with_strings

TAG = "<tool_call>"
_TAGGED = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)
_FENCED = re.compile(r"```(?:json|xml)?\n(.*)\n```", re.DOTALL)
# An escaped control token that has not been closed yet.
_OPEN_ESCAPE = re.compile(r"<(?:\\[^\s<>]{0,64})?\Z")


class Output:
    """Passes text on as it comes, holding back only what may yet turn out to be a call or an escape."""

    def __init__(self, tools: list[dict[str, Any]], on_text: OnText) -> None:
        self._names = [tool["function"]["name"] for tool in tools]
        self._on_text = on_text
        self._text = ""
        self._sent = 0

    def add(self, piece: str) -> None:
        self._text += piece
        escape = _OPEN_ESCAPE.search(self._text, self._sent)
        end = min(escape.start() if escape else len(self._text), self._before_calls())
        self._on_text(restore(self._text[self._sent : end]))
        self._sent = max(end, self._sent)

    def finish(self, reply: Reply) -> tuple[str, list[ToolCall]]:
        text, calls = reply.text, list(reply.tool_calls)
        if self._names and not calls:
            text, calls = self._split(text)
        self._on_text(restore(text[self._sent :]))
        return restore(text), [with_strings(call, restore) for call in calls]

    def _before_calls(self) -> int:
        if not self._names:
            return len(self._text)
        if self._text.lstrip()[:1] in ("", "{", "`"):
            return 0
        if (tag := self._text.find(TAG, self._sent)) >= 0:
            return tag
        return len(self._text) - max(size for size in range(len(TAG)) if self._text.endswith(TAG[:size]))

    def _split(self, text: str) -> tuple[str, list[ToolCall]]:
        """Calls come in tags or, as Qwen2.5-Coder writes them, as a reply that is nothing but JSON."""
        if sources := _TAGGED.findall(text):
            prose = _TAGGED.sub("", text)
        else:
            fenced = _FENCED.fullmatch(text.strip())
            prose, sources = "", [fenced[1] if fenced else text]
        calls = [call for source in sources if (call := self._call(source))]
        return (prose if prose.strip() else "", calls) if len(calls) == len(sources) else (text, [])

    def _call(self, source: str) -> ToolCall | None:
        try:
            value = json.loads(source)
            name, arguments = value["name"], value.get("arguments", value.get("parameters", {}))
        except (ValueError, TypeError, KeyError, RecursionError):
            return None
        if name not in self._names or not isinstance(arguments, dict):
            return None
        return ToolCall(call_id(), Function(name, json.dumps(arguments)))
