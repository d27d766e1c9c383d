"""Redacted traces wait on disk, so that memory holds only a small entry for each."""

import os
import re
from array import array
from collections.abc import Sequence
from hashlib import blake2b
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from python_vibe.formats.trace import Message, Trace, encode_trace
from training.collect.session import digest
from training.collect.sources import SOURCES
from training.redact import Redactor

_RUN_BYTES = 3 * 8
_HASH = re.compile("[0-9a-f]{16}")
_OUR_ID = re.compile(f"(?:(?:{'|'.join(SOURCES)})-[0-9a-f]{{16}}|[0-9a-f]{{32}})?")
# A provider's id for a call is random, so only a copy of the call has it. Local servers count: call_0, Read:1.
_PROVIDERS_ID = re.compile(r"(?=[^#]*[A-Za-z0-9]{16}|[^#]*-[0-9a-f]{12})[^#]*\Z")


class Entry(msgspec.Struct, array_like=True, gc=False, kw_only=True):
    """A trace's place on disk, and what tells it from the others."""

    id: str
    source: str
    session: str
    parent: str
    project: str
    model: str
    started: str
    rules: str
    calls: int
    # Whether the messages have ids, which every copy of them shares.
    forkable: bool
    # A 64-bit number for each message: its id, or else a hash of its redacted text.
    marks: bytes
    # The same for each call that has a provider's id.
    call_marks: bytes
    file: bytes
    offset: int
    size: int
    # Whether `id` is the agent's own name for the session, so that whatever else has it belongs to the session.
    named: bool = True
    # Whether another version of the redactor, or other rules, made it from its log.
    outdated: bool = False

    def line(self) -> bytes:
        with open(self.file, "rb", buffering=0) as file:
            file.seek(self.offset)
            return file.read(self.size)

    def trace(self) -> Trace:
        return msgspec.json.decode(self.line(), type=Trace)


def numbers(marks: bytes) -> Sequence[int]:
    return memoryview(marks).cast("Q")


def is_tail_of(marks: bytes, whole: bytes) -> bool:
    """Whether a trace opens with a run of messages from within `whole`, as a log does that has lost its start."""
    return len(marks) >= _RUN_BYTES and marks[:_RUN_BYTES] in whole[8:]


def open_spool(folder: Path) -> BinaryIO:
    """This process's file in a private folder."""
    return (folder / str(os.getpid())).open("ab")


def redacted(trace: Trace, redactor: Redactor, homes: Sequence[str] = ()) -> Trace:
    """A redacted copy whose ids do not depend on the redaction. It takes over the messages of `trace`."""
    ours = {name: value for name in ("id", "session", "parent") if _OUR_ID.fullmatch(value := getattr(trace, name))}
    ours |= {"rules": trace.rules} | ({"source": trace.source} if trace.source in SOURCES else {})
    ids = [message.id for message in trace.messages]
    for message in trace.messages:
        message.id = ""
    clues = Message("system", "\n".join(homes))
    clean = redactor.trace(replace(trace, messages=[*trace.messages, clues], **dict.fromkeys(ours, "")))
    clean.messages.pop()
    for name in {"id", "session", "parent"} - ours.keys():
        if getattr(clean, name) != getattr(trace, name):
            ours[name] = digest(getattr(trace, name))
    for message, id in zip(clean.messages, ids, strict=True):
        message.id = id if _HASH.fullmatch(id) else ""
    return replace(clean, **ours)


def spool(trace: Trace, file: BinaryIO) -> Entry:
    """Write a redacted trace."""
    spoken = [message for message in trace.messages if message.role != "system"]
    forkable = bool(spoken) and all(message.id for message in spoken)
    marks = [int(message.id, 16) for message in spoken] if forkable else map(text_mark, trace.messages)
    calls = [call.id for message in spoken for call in message.tool_calls]
    offset = file.tell()
    size = file.write(encode_trace(trace))
    file.flush()
    return Entry(
        **{name: getattr(trace, name) for name in Entry.__struct_fields__[:8]},
        calls=len(calls),
        forkable=forkable,
        marks=array("Q", marks).tobytes(),
        call_marks=array("Q", map(call_mark, filter(is_providers_id, calls))).tobytes(),
        file=os.fsencode(file.name),
        offset=offset,
        size=size,
    )


def respool(entry: Entry, trace: Trace, file: BinaryIO) -> Entry:
    """Write another version of an entry's trace."""
    return replace(spool(trace, file), named=entry.named, outdated=entry.outdated)


def text_mark(message: Message) -> int:
    """A hash of the message. It is odd if the message may hold a placeholder, and so read otherwise in a later run."""
    # Other ids than a provider's may only count the calls in the log.
    calls = [(call.id * is_providers_id(call.id), call.function) for call in message.tool_calls]
    encoded = msgspec.json.encode((message.content, calls, message.failed))
    has_placeholder = b"REDACTED_" in encoded or b"user" in encoded
    return _number(encoded + message.role.encode()) & ~1 | has_placeholder


def call_mark(id: str) -> int:
    return _number(id.encode())


def is_providers_id(id: str) -> bool:
    return len(id) >= 16 and bool(_PROVIDERS_ID.match(id))


def _number(data: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=8).digest())
