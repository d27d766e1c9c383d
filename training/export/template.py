"""The training prompt as Ollama's Go template, read off the model's own chat template so that it is written once.

A prompt is a series of slots, such as a message's text or a call's name. The chat template's own text between two
slots depends only on their kinds. So sample conversations reveal it, and the Go template just looks it up.
"""

import json
import re
from contextlib import suppress
from typing import Any

from python_vibe.errors import UserError
from training.examples import Row, RowError, render

Gaps = dict[tuple[str, str], str]

# Private-use characters, so in no template.
OPEN, CLOSE = "\ue000", "\ue001"
REQUIRED = ["user assistant user", "system user assistant user assistant user"]
# Some templates reject these, or frame them in a way of their own.
OPTIONAL = ["system", "system assistant user", "assistant user", "user system user", "user assistant system user"]
WITH_TOOLS = [
    "user assistant user",
    "system user call tool remark tool tool call tool assistant user remark tool",
    "user call tool user call user assistant tool call",
]

# Go's JSON has no spaces and escapes five characters that Jinja's leaves alone. Templates have no arithmetic, so
# $skip counts down by getting shorter.
JSON = r"""
{{ define "json" }}{{ $text := json . }}{{ $quoted := false }}{{ $skip := "" }}
{{ range $i := len $text }}{{ $rest := slice $text $i }}{{ $byte := slice $rest 0 1 }}
  {{ if $skip }}{{ $skip = slice $skip 1 }}
  {{ else if eq $byte `\` }}{{ $escape := printf "%.6s" $rest }}{{ $skip = "....." }}
    {{ if eq $escape `\u003c` }}<{{ else if eq $escape `\u003e` }}>{{ else if eq $escape `\u0026` }}&
    {{ else if eq $escape `\u2028` }}{{ "\u2028" }}{{ else if eq $escape `\u2029` }}{{ "\u2029" }}
    {{ else }}{{ slice $rest 0 2 }}{{ $skip = "." }}{{ end }}
  {{ else }}{{ $byte }}
    {{ if eq $byte `"` }}{{ $quoted = not $quoted }}{{ else if and (not $quoted) (eq $byte "," ":") }} {{ end }}
  {{ end }}
{{ end }}{{ end }}
"""
# Field by field, in the order of the training rows, which is not Ollama's.
SCHEMA = """
{"type": "function", "function": {"name": {{ template "json" .Function.Name }},
{{ " " }}"description": {{ template "json" .Function.Description }},
{{ with .Function.Parameters }} "parameters": {"type": {{ template "json" .Type }},
{{ " " }}"properties": {{ if .Properties }}{{ template "json" .Properties }}{{ else }}{}{{ end }},
{{ " " }}"required": {{ if .Required }}{{ template "json" .Required }}{{ else }}[]{{ end }}{{ end }}}}}
"""
TRIMMED = r"""
{{ $start := -1 }}{{ $end := 0 }}{{ $inside := false }}{{ $text := print .Content " " }}
{{ range $i := len $text }}{{ if $inside }}{{ $end = $i }}{{ end }}
  {{ $inside = not (eq (index $text $i) 9 10 11 12 13 32) }}
  {{ if and $inside (lt $start 0) }}{{ $start = $i }}{{ end }}
{{ end }}{{ if $end }}{{ slice $text $start $end }}{{ end }}
"""


def jinja_template(tokenizer: Any) -> str:
    """A model that can think aloud was trained not to."""
    template = tokenizer.get_chat_template()
    return "{% set enable_thinking = false %}" * ("enable_thinking" in template) + template


def end_of_turn(tokenizer: Any) -> str:
    """The token that training teaches a reply to end with. It is not always the tokenizer's own end token."""
    closing = render(_sample(["user", "reply"], tools=False)[0], tokenizer).rpartition(CLOSE)[2].strip()
    return closing if closing in tokenizer.added_tokens_encoder else tokenizer.eos_token


def go_template(tokenizer: Any, *, tools: bool = False) -> str:
    gaps = _gaps(tokenizer, tools)

    def slot(kind: str, value: str) -> str:
        """The text that leads here from the slot before, then the value. In an unseen order, the usual text."""
        texts: dict[str, list[str]] = {}
        for (before, after), text in gaps.items():
            if after == kind:
                texts.setdefault(text, []).append(f'"{before}"')
        usual = max(texts, key=lambda text: len(texts[text]), default="")
        cases = [
            f"if eq $last {' '.join(texts[text])} }}}}{_literal(text)}{{{{ else " for text in texts if text != usual
        ]
        lead = f"{{{{ {''.join(cases)}}}}}{_literal(usual)}{{{{ end }}}}" if cases else _literal(usual)
        return f'{lead}{value}{{{{ $last = "{kind}" }}}}'

    padded: Row = {"messages": [{"role": "user", "content": f" {OPEN} "}]}
    content = "{{ .Content }}" if f" {OPEN} " in render(padded, tokenizer) else _joined(TRIMMED)
    system, user, assistant = (slot(role, content) for role in ("system", "user", "assistant"))
    opening = ""
    if tools:
        opening = _joined(JSON) + _call_tag(gaps)
        calls = slot("name", "{{ .Function.Name }}") + slot("arguments", '{{ template "json" .Function.Arguments }}')
        assistant = (
            "{{ if or .Content (not .ToolCalls) }}%s{{ end }}{{ range .ToolCalls }}%s{{ end }}"  # noqa: UP031
            '{{ else if eq .Role "tool" }}%s' % (assistant, calls, slot("tool", content))
        )
        listing = "{{ range $.Tools }}" + slot("schema", _joined(SCHEMA)) + "{{ end }}"
        system += "{{ if not $index }}" + listing + "{{ end }}"
        user = "{{ if not $index }}" + listing + "{{ end }}" + user
    return (
        opening + '{{ $last := "start" }}{{ range $index, $_ := .Messages }}{{ if eq .Role "system" }}' + system
        + '{{ else if eq .Role "assistant" }}' + assistant + "{{ else }}" + user + "{{ end }}{{ end }}"
        + '{{ if ne $last "assistant" }}' + slot("reply", "") + "{{ end }}"
    )  # fmt: skip


def _gaps(tokenizer: Any, tools: bool) -> Gaps:
    gaps: Gaps = {}
    try:
        for turns, listed in [(turns, False) for turns in REQUIRED] + [(turns, True) for turns in WITH_TOOLS] * tools:
            gaps = _extended(gaps, tokenizer, turns, listed)
    except RowError as error:
        raise UserError(f"export does not support this chat template, which Ollama cannot follow: {error}.") from None
    for turns in OPTIONAL:
        with suppress(RowError):
            gaps = _extended(gaps, tokenizer, turns, tools=False)
    return gaps


def _extended(known: Gaps, tokenizer: Any, turns: str, tools: bool) -> Gaps:
    row, slots = _sample([*turns.split(), "reply"], tools)
    rest, before, gaps = render(row, tokenizer), "start", dict(known)
    for kind, value in slots:
        text, found, rest = rest.partition(value)
        if not found or OPEN in text:
            raise RowError(f"it leaves out, moves or rewrites the {kind} text")
        if gaps.setdefault((before, kind), text) != text:
            raise RowError(f"it does not frame every {kind} text alike")
        before = kind
    return gaps


def _sample(turns: list[str], tools: bool) -> tuple[Row, list[tuple[str, str]]]:
    """A row with a mark in each slot, and each slot's kind and text. A call has no text of its own; a remark has."""
    messages: list[dict[str, Any]] = []
    slots: list[tuple[str, str]] = []

    def mark(kind: str, form: Any = str) -> Any:
        value = form(f"{OPEN}{len(slots)}{CLOSE}")
        slots.append((kind, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)))
        return value

    schemas: list[dict[str, Any]] = []
    for turn in turns:
        if tools and turn != "system" and not schemas:
            schemas = [mark("schema", lambda name: {"type": "function", "function": {"name": name}}) for _ in range(2)]
        role = turn if turn in ("system", "user", "tool") else "assistant"
        messages.append({"role": role, "content": "" if turn == "call" else mark(turn if turn == "reply" else role)})
        if turn in ("call", "remark"):
            messages[-1]["tool_calls"] = [
                {"function": {"name": mark("name"), "arguments": mark("arguments", lambda text: {"key": text})}}
                for _ in range(1 + (turn == "remark"))
            ]
    return {"messages": messages, "tools": schemas}, slots


def _call_tag(gaps: Gaps) -> str:
    """Prints nothing. Ollama learns how a reply opens a call from the first text under a test of .ToolCalls."""
    tag = gaps["user", "name"].removeprefix(gaps["user", "assistant"]).partition("{")[0].strip()
    return "{{ if .ToolCalls }}" + tag + "{{ end }}"


def _joined(template: str) -> str:
    return re.sub(r"\n *", "", template)


def _literal(text: str) -> str:
    """Text that neither a Go template nor a Modelfile's quotes can take for anything else."""
    return re.sub(r'\{(?=\{|\Z)|"(?=""|\Z)', lambda found: "{{ " + json.dumps(found[0]) + " }}", text)
