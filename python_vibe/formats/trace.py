"""The trace: one cleaned session, stored as one line of JSON in the OpenAI chat shape."""

import codecs
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec

from python_vibe.errors import UserError
from python_vibe.files import atomic_file
from python_vibe.formats.bounded import read_lines

VERSION = 1
Role = Literal["system", "user", "assistant", "tool"]


class Function(msgspec.Struct):
    name: str
    # A JSON object as a string, as OpenAI has it: objects of many shapes would not fit one `datasets` column.
    arguments: str = "{}"


class ToolCall(msgspec.Struct):
    id: str
    function: Function
    type: str = "function"

    @classmethod
    def of(cls, id: str, name: str, arguments: dict[str, Any]) -> "ToolCall":
        return cls(id, Function(name, msgspec.json.encode(arguments).decode()))

    @property
    def name(self) -> str:
        return self.function.name

    def arguments(self) -> dict[str, Any]:
        return msgspec.json.decode(self.function.arguments, type=dict)


class Message(msgspec.Struct):
    role: Role
    content: str = ""
    tool_calls: list[ToolCall] = []
    tool_call_id: str = ""
    # On a result: the call failed or the user rejected it. On an assistant turn: not to be imitated.
    failed: bool = False
    # An opaque hash, the same in every fork or resumed copy of a session. Empty where the agent makes no copies.
    id: str = ""


class Trace(msgspec.Struct, kw_only=True):
    """Every field is always written, with one type, so that `datasets` infers one schema for a whole file."""

    version: int = VERSION
    id: str
    source: str
    # Shared by a session, its forks and its subagents, which must stay in one split.
    session: str = ""
    # The trace that this one is a part of: a subagent's caller, or the session that rewound past these turns.
    parent: str = ""
    # The working folder of a session, or the source that a synthetic task was cut from.
    project: str = ""
    model: str = ""
    started: str = ""  # ISO 8601, UTC
    outcome: str = ""
    instance: str = ""  # the benchmark's name for the task, by which a file of outcomes knows it
    kind: str = ""  # of a synthetic task
    licence: str = ""  # of a synthetic task's source
    rules: str = ""  # names the user's redaction rules and forgets, which are kept in the state folder
    messages: list[Message]


class Versioned(msgspec.Struct):
    """All that can be read of a record before its version is known."""

    version: int = 1


def encode_trace(trace: Trace) -> bytes:
    return msgspec.json.encode(trace) + b"\n"


def write_traces(path: Path, traces: Iterable[Trace]) -> None:
    """Replace `path` with a file that only the user can read."""
    with atomic_file(path, mode=0o600) as file:
        file.writelines(map(encode_trace, traces))


def read_traces(path: Path) -> Iterator[Trace]:
    try:
        for number, trace in read_jsonl(path, Trace, "a trace"):
            _refuse_newer(trace.version, path, number)
            yield trace
    except UserError:
        # A later version need not have this one's fields.
        for number, record in read_jsonl(path, Versioned, "a trace"):
            _refuse_newer(record.version, path, number)
        raise


def _refuse_newer(version: int, path: Path, number: int) -> None:
    if version > VERSION:
        raise UserError(f"{path}:{number} has trace version {version}. Upgrade python-vibe to read it.") from None


def read_jsonl(path: Path, shape: Any, what: str) -> Iterator[tuple[int, Any]]:
    """The records of a JSON Lines file, checked against `shape`, with their line numbers."""
    decoder = msgspec.json.Decoder(shape)
    with path.open("rb") as file:
        for number, raw in enumerate(read_lines(file, path), 1):
            if line := raw.removeprefix(codecs.BOM_UTF8).strip():
                try:
                    yield number, decoder.decode(line)
                except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                    raise UserError(f"{path}:{number} is not {what} in UTF-8 JSON: {error}") from None
