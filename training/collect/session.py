"""What every reader fills in: a conversation whose results are paired with their calls."""

import re
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any
from zlib import crc32

from python_vibe.formats.trace import Message, Role, ToolCall, Trace
from training.collect.log import Log
from training.collect.markup import is_element, without_injected, without_reasoning
from training.collect.values import dig, output_of, parse, string, timestamp

INJECTED = "injected text"
REWOUND = "record undone by a rewind"
REPEATED = "repeated record"
UNKNOWN = "unknown record type"
UNKNOWN_BLOCK = "unknown part of a message"
CLIENT_COMMAND = "command to the agent's client"

_FAILURE_OPENING = re.compile(
    r"\s*(?:(?:error|ERROR|Error)(?::| executing)|<tool_use_error>|Exit code:? -?[1-9]|Ran into \[Errno"
    r"|The user (?:denied|doesn't want)|The tool execution failed|Your proposed edit has introduced"
    r"|No replacement was performed|Your edit was not applied|\{\s*\"error\": ?[\"{t])"
)
_FAILURE_ENDING = re.compile(r"(?:finished|completed|exited) with (?:exit )?code [1-9]")


def digest(*parts: str) -> str:
    return blake2b("\0".join(parts).encode(errors="replace"), digest_size=8).hexdigest()


def instance_in(log: Log) -> str:
    """The instance that a SWE-bench runner names a log after, such as `django__django-11099`. No other name is kept."""
    found = re.fullmatch(r"([\w.-]+__[\w.-]+?)\.traj(?:\.json)?", log.path.name, re.ASCII)
    return found[1] if found else ""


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
    # The calls that have no result yet: the logged id of each, under its id in the trace.
    waiting: dict[str, str] = field(default_factory=dict)


class Session:
    def __init__(self, log: Log, source: str, key: str = "", *, parent: str = "", project: str = "") -> None:
        """`key` is the agent's own id of the session, if it has one, and `parent` that of the one it came from."""
        self.log = log
        self.source = source
        self.key = key
        self.parent = parent
        # The key of the session that called this one, if it is a subagent.
        self.caller = ""
        self.project = project
        self.started = ""
        self.outcome = ""
        self.instance = ""
        # For agents that copy history into new logs: an id of the record being read, which its copies share.
        self.origin = ""
        # Whether an origin could be guessed, as a time can.
        self.origin_is_guessable = False
        self._models: dict[str, int] = {}
        self._steps: list[_Step] = []
        self._reply: _Step | None = None
        self._replies: dict[str, _Step] = {}
        self._open: dict[str, list[tuple[_Step, str]]] = {}
        self._uses: dict[str, int] = {}

    def note(self, *, time: Any = None, project: Any = None, model: Any = None) -> None:
        """Keep the first time and folder that the log gives, and the model that it names most."""
        if time and not self.started:
            self.started = timestamp(time)
        if project and not self.project:
            self.project = string(project)
        if model and isinstance(model, str):
            self._models[model] = self._models.get(model, 0) + 1

    def system(self, text: str) -> None:
        """Instructions or a summary. After the opening they only repeat or steer the conversation."""
        if self._steps:
            self.log.skip(INJECTED)
        elif text.strip():
            self._add("system", text)

    def prompt(self, *pieces: str, notices: tuple[str, ...] = ()) -> None:
        """Add what the user typed in the blocks of one message. A block that opens with a notice is the client's.

        So is an element of an unknown name that has a block or a turn to itself, just before or beside a prompt.
        """
        said = [piece for piece in pieces if piece.strip()]
        typed = [without_injected(piece) for piece in said if not piece.lstrip().startswith(notices)]
        typed = [piece for piece in typed if piece and not piece.startswith(notices)]
        plain = [piece for piece in typed if not is_element(piece)]
        self.log.skip(INJECTED, len(said) - len(plain or typed))
        if plain and self._steps and (last := self._steps[-1].message).role == "user" and is_element(last.content):
            last.content = ""
            self.log.skip(INJECTED)
        if typed:
            self._add("user", "\n".join(plain or typed))

    def reply(self, text: str = "", *, id: str = "", failed: bool = False) -> None:
        """Start an assistant turn, or add to the earlier one with this `id`. Later calls belong to it."""
        step = self._replies.get(id) or self._add("assistant", "")
        if id:
            self._replies[id] = step
        if text and (text := without_reasoning(text)).strip():
            step.message.content += f"\n\n{text}" if step.message.content else text
        if failed:
            step.message.failed = True
        self._reply = step

    def call(self, id: Any, name: Any, arguments: Any) -> None:
        logged = _call_id(id)
        step, unique = self._call(logged, name, arguments)
        step.waiting[unique] = logged
        self._open.setdefault(logged, []).append((step, unique))

    def result(self, id: Any, content: Any, *, failed: bool | None = None) -> Message | None:
        """Answer the nearest open call of this id or, with no id, the first open call of the latest turn.

        `failed` is None where the format has no flag.
        """
        self._reply = None
        logged = _call_id(id)
        if not logged and self.waiting:
            logged = next(iter(self._steps[-1].waiting.values()))
        waiting = self._open.get(logged)
        if not waiting:
            self.log.skip("result without a call")
            return None
        step, unique = waiting.pop(_first_of_last_step(waiting) if len(waiting) > 1 else 0)
        step.waiting.pop(unique, None)
        return _answer(step, unique, content, failed)

    def answered_call(self, id: Any, name: Any, arguments: Any, content: Any, *, failed: bool | None) -> None:
        """A call that was logged together with its result, if it has one. The turn stays open for more."""
        step, unique = self._call(_call_id(id), name, arguments)
        if content is not None or failed:
            _answer(step, unique, content, failed)

    def observation(self, text: str) -> None:
        """Output that answers no call, from an agent whose commands are part of its text."""
        if text.strip():
            self._add("system", text)

    def openai_calls(self, calls: list[dict[str, Any]]) -> None:
        for call in calls:
            function = call.get("function") or call
            self.call(call.get("id"), dig(function, "name"), dig(function, "arguments"))

    def is_open(self, id: Any) -> bool:
        """Whether a call with this id has no result yet."""
        return bool(self._open.get(_call_id(id)))

    @property
    def waiting(self) -> bool:
        """Whether the latest turn has a call with no result yet."""
        return bool(self._steps) and bool(self._steps[-1].waiting)

    @property
    def answered(self) -> bool:
        """Whether the latest turn is the model's."""
        return bool(self._steps) and self._steps[-1].message.role == "assistant"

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
            parent=self._id(self.caller),
            # It may come from a file's path, which need not be UTF-8.
            project=self.project.encode(errors="surrogateescape").decode(errors="replace"),
            model=max(self._models, key=self._models.__getitem__, default=""),
            started=self.started,
            outcome=self.outcome,
            instance=self.instance,
            messages=self._messages(),
        )

    def _id(self, key: str) -> str:
        return f"{self.source}-{digest(key)}" if key else ""

    def _add(self, role: Role, text: str) -> _Step:
        self._reply = None
        self._steps.append(_Step(Message(role, text), self.origin))
        return self._steps[-1]

    def _call(self, logged: str, name: Any, arguments: Any) -> tuple[_Step, str]:
        step = self._reply = self._reply or self._add("assistant", "")
        uses = self._uses[logged] = self._uses.get(logged, 0) + 1
        unique = logged if logged and uses == 1 else f"{logged or 'call'}#{uses}"
        step.message.tool_calls.append(ToolCall.of(unique, string(name) or "unknown", _as_object(arguments)))
        return step, unique

    def _messages(self) -> list[Message]:
        messages = []
        identify = _id_without_text if self.origin_is_guessable else _id_with_text
        for step in self._steps:
            if step.message.content or step.message.tool_calls:
                for message in (step.message, *step.results):
                    if step.origin:
                        message.id = identify(step.origin, message)
                    messages.append(message)
        return messages


def _answer(step: _Step, call: str, content: Any, failed: bool | None) -> Message:
    text = output_of(content)
    result = Message("tool", text, [], call, looks_failed(text) if failed is None else failed)
    step.results.append(result)
    return result


def _first_of_last_step(waiting: list[tuple[_Step, str]]) -> int:
    index = len(waiting) - 1
    while index and waiting[index - 1][0] is waiting[-1][0]:
        index -= 1
    return index


def _id_with_text(origin: str, message: Message) -> str:
    """The origin is random and never written, so the hash cannot be used to test a guess at a secret."""
    calls = [call.id + call.function.arguments for call in message.tool_calls]
    return digest(origin, message.tool_call_id, message.content, *calls)


def _id_without_text(origin: str, message: Message) -> str:
    """Hash one byte of a checksum in place of the text: enough to part two turns of one moment, but no more."""
    checksum = 0 if message.role == "tool" else crc32(message.content.encode(errors="replace")) % 256
    return digest(origin, message.role, message.tool_call_id, str(checksum), *(call.id for call in message.tool_calls))


def _call_id(id: Any) -> str:
    return str(id) if isinstance(id, (str, int)) else ""


def _as_object(arguments: Any) -> dict[str, Any]:
    if type(arguments) is dict:
        return arguments
    if arguments is None or arguments == "":
        return {}
    value = parse(arguments)
    return value if isinstance(value, dict) else {"input": arguments}
