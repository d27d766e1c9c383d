"""Replacing what is private in a trace or a text."""

from collections import Counter

from python_vibe.formats.trace import Function, Message, ToolCall, Trace
from python_vibe.secrets import find_secrets
from training.redact.document import Document, Edit, apply
from training.redact.rules import Rules

_METADATA = ("project", "id", "source", "session", "model", "started", "outcome", "kind", "licence")


class Redactor:
    def __init__(self, rules: Rules | None = None) -> None:
        self.counts: Counter[str] = Counter()

    def text(self, text: str) -> str:
        return apply(text, self.edits(text))

    def trace(self, trace: Trace) -> Trace:
        document = Document()
        for name in _METADATA:
            document.add(getattr(trace, name))
        for message in trace.messages:
            document.add(message.content)
            document.add(message.tool_call_id)
            for call in message.tool_calls:
                document.add(call.id)
                document.add(call.name)
                document.add(call.function.arguments, is_json=True)
                document.add(call.type)
        take = iter(document.edited(self.edits(document.text()))).__next__
        metadata = {name: take() for name in _METADATA}
        messages = [
            Message(
                message.role,
                content=take(),
                tool_call_id=take(),
                tool_calls=[ToolCall(take(), Function(take(), take()), take()) for _ in message.tool_calls],
                failed=message.failed,
            )
            for message in trace.messages
        ]
        return Trace(version=trace.version, messages=messages, **metadata)

    def edits(self, text: str) -> list[Edit]:
        numbers: dict[str, int] = {}
        edits = []
        for rule, start, end in find_secrets(text):
            number = numbers.setdefault(text[start:end], len(numbers) + 1)
            edits.append(Edit(start, end, f"REDACTED_SECRET_{number}", rule))
        self.counts.update(edit.rule for edit in edits)
        return edits
