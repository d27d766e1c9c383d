"""What every reader fills in: a conversation whose results are paired with their calls."""

import re
from collections import Counter
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

from python_vibe.formats.trace import Message, Role, ToolCall, Trace
from training.collect.log import Log
from training.collect.values import dig, output_of, parse, string, timestamp

INJECTED = "injected text"
REWOUND = "record undone by a rewind"
UNKNOWN = "unknown record type"

_FAILURE_OPENING = re.compile(
    r"\s*(?:(?:error|ERROR|Error)(?::| executing)|<tool_use_error>|Exit code:? -?[1-9]|Ran into \[Errno"
    r"|The user (?:denied|doesn't want)|The tool execution failed|Your proposed edit has introduced"
    r"|No replacement was performed|Your edit was not applied|\{\s*\"error\": ?[\"{t])"
)
_FAILURE_ENDING = re.compile(r"(?:finished|completed|exited) with (?:exit )?code [1-9]")


def digest(*parts: str) -> str:
    return blake2b("\0".join(parts).encode(errors="replace"), digest_size=8).hexdigest()


def looks_failed(output: str) -> bool:
    """For formats that have no error flag: whether the text is a failure as common agents word them."""
    return bool(_FAILURE_OPENING.match(output) or _FAILURE_ENDING.search(output[-200:]))


def with_exit_code(code: int, output: str) -> str:
    return f"Exit code {code}\n{output}" if code else output


@dataclass(slots=True)
class _Step:
    """A message, and the results of its calls."""

    message: Message
    origin: str
    results: list[Message] = field(default_factory=list)


class Session:
    def __init__(self, log: Log, source: str, key: str = "", *, parent: str = "", project: str = "") -> None:
        """`key` is the agent's own id of the session, if it has one, and `parent` that of the one it came from."""
        self.log = log
        self.source = source
        self.key = key
        self.parent = parent
        self.project = project
        self.started = ""
        self.outcome = ""
        # For agents that copy history into new logs: an id of the record being read, which its copies share.
        self.origin = ""
        self._models: Counter[str] = Counter()
        self._steps: list[_Step] = []
        self._reply: _Step | None = None
        self._replies: dict[str, _Step] = {}
        self._open: dict[str, list[tuple[_Step, str]]] = {}
        self._uses: Counter[str] = Counter()

    def note(self, *, time: Any = None, project: Any = None, model: Any = None) -> None:
        """Keep the first time and folder that the log gives, and the model that it names most."""
        if time and not self.started:
            self.started = timestamp(time)
        if project and not self.project:
            self.project = string(project)
        if model and isinstance(model, str):
            self._models[model] += 1

    def system(self, text: str) -> None:
        """Instructions or a summary. After the opening they only repeat or steer the conversation."""
        if self._steps:
            self.log.skip(INJECTED)
        elif text.strip():
            self._add("system", text)

    def prompt(self, text: str) -> None:
        if text.strip():
            self._add("user", text)

    def typed(self, pieces: list[str], injected: tuple[str, ...]) -> None:
        """A prompt made of the pieces that do not open as injected text does."""
        kept = [piece for piece in pieces if piece.strip() and not piece.lstrip().startswith(injected)]
        self.log.skip(INJECTED, len(pieces) - len(kept))
        self.prompt("\n".join(kept))

    def reply(self, text: str = "", *, id: str = "", failed: bool = False) -> None:
        """Start an assistant turn, or add to the earlier one with this `id`. Later calls belong to it."""
        step = self._replies.get(id) or self._add("assistant", "")
        if id:
            self._replies[id] = step
        if text.strip():
            step.message.content += f"\n\n{text}" if step.message.content else text
        step.message.failed |= failed
        self._reply = step

    def call(self, id: Any, name: Any, arguments: Any) -> None:
        step = self._reply = self._reply or self._add("assistant", "")
        logged = _call_id(id)
        self._uses[logged] += 1
        uses = self._uses[logged]
        unique = logged if logged and uses == 1 else f"{logged or 'call'}#{uses}"
        step.message.tool_calls.append(ToolCall.of(unique, string(name) or "unknown", _as_object(arguments)))
        self._open.setdefault(logged, []).append((step, unique))

    def result(self, id: Any, content: Any, *, failed: bool | None = None) -> Message | None:
        """Answer the nearest open call of this id or, with no id, the first open call of the latest turn.

        `failed` is None where the format has no flag.
        """
        self._reply = None
        logged = _call_id(id)
        waiting = self._open.get(logged) if logged else self._first_open() or self._open.get("")
        if not waiting:
            self.log.skip("result without a call")
            return None
        step, unique = waiting.pop(_first_of_last_step(waiting))
        text = output_of(content)
        result = Message("tool", text, tool_call_id=unique, failed=looks_failed(text) if failed is None else failed)
        step.results.append(result)
        return result

    def answered_call(self, id: Any, name: Any, arguments: Any, content: Any, *, failed: bool | None) -> None:
        """A call that was logged together with its result. The turn stays open for more."""
        self.call(id, name, arguments)
        step = self._reply
        if content is not None or failed:
            self.result(id, content, failed=failed)
        else:
            self._open[_call_id(id)].pop()
        self._reply = step

    def observation(self, text: str) -> None:
        """Output that answers no call, from an agent whose commands are part of its text."""
        if text.strip():
            self._add("system", text)

    def openai_calls(self, calls: list[dict[str, Any]]) -> None:
        for call in calls:
            function = call.get("function") or call
            self.call(call.get("id"), dig(function, "name"), dig(function, "arguments"))

    @property
    def waiting(self) -> bool:
        """Whether the latest turn has a call with no result yet."""
        return bool(self._steps) and len(self._steps[-1].results) < len(self._steps[-1].message.tool_calls)

    def __len__(self) -> int:
        return len(self._steps)

    def rewind(self, length: int) -> None:
        """Go back to when the session had this `len`."""
        self.log.skip(REWOUND, sum(1 + len(step.results) for step in self._steps[length:]))
        del self._steps[length:]
        self._reply = None

    def trace(self) -> Trace:
        """The trace, not yet redacted. Its id is empty if the session has none of its own."""
        return Trace(
            id=self._id(self.key),
            source=self.source,
            session=self._id(self.parent or self.key),
            # It may come from a file's path, which need not be UTF-8.
            project=self.project.encode(errors="surrogateescape").decode(errors="replace"),
            model=max(self._models, key=self._models.__getitem__, default=""),
            started=self.started,
            outcome=self.outcome,
            messages=[message for step in self._steps for message in _messages(step)],
        )

    def _id(self, key: str) -> str:
        return f"{self.source}-{digest(key)}" if key else ""

    def _add(self, role: Role, text: str) -> _Step:
        self._reply = None
        self._steps.append(_Step(Message(role, text), self.origin))
        return self._steps[-1]

    def _first_open(self) -> list[tuple[_Step, str]] | None:
        if not self.waiting:
            return None
        step = self._steps[-1]
        call = step.message.tool_calls[len(step.results)]
        return self._open.get(call.id) or self._open.get(call.id.rpartition("#")[0])


def _first_of_last_step(waiting: list[tuple[_Step, str]]) -> int:
    index = len(waiting) - 1
    while index and waiting[index - 1][0] is waiting[-1][0]:
        index -= 1
    return index


def _messages(step: _Step) -> list[Message]:
    if not (step.message.content or step.message.tool_calls):
        return []
    messages = [step.message, *step.results]
    if step.origin:
        # The origin is random and never written, so the hash cannot be used to test a guess at a secret.
        for message in messages:
            calls = [call.id + call.function.arguments for call in message.tool_calls]
            message.id = digest(step.origin, message.tool_call_id, message.content, *calls)
    return messages


def _call_id(id: Any) -> str:
    return str(id) if isinstance(id, (str, int)) else ""


def _as_object(arguments: Any) -> dict[str, Any]:
    if arguments is None or arguments == "":
        return {}
    value = parse(arguments)
    return value if isinstance(value, dict) else {"input": arguments}
