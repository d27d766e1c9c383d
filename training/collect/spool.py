"""Redacted traces wait on disk, so that memory holds only a small entry for each."""

import os
import re
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import BinaryIO

import msgspec

from python_vibe.formats.trace import Message, Trace, encode_trace
from training.collect.reading import count_calls
from training.collect.session import digest
from training.redact import Redactor

_HASH = re.compile("[0-9a-f]{16}")


@dataclass(slots=True)
class Entry:
    id: str
    source: str
    session: str
    calls: int
    # One number for each message after the system prompt. Equal marks mean copies of one message.
    marks: "array[int]"
    # Whether the marks come from the agent's own ids. Others only show that two traces open alike.
    forkable: bool
    file: str
    offset: int
    size: int

    def line(self) -> bytes:
        with open(self.file, "rb") as file:
            file.seek(self.offset)
            return file.read(self.size)


def open_spool(folder: Path) -> BinaryIO:
    """This process's file in a private folder."""
    return (folder / str(os.getpid())).open("ab")


def redacted(trace: Trace, redactor: Redactor, homes: Sequence[str] = ()) -> Trace:
    """A redacted copy whose ids still tell it, and its messages, from all others."""
    clues = Message("system", "\n".join(homes))
    clean = redactor.trace(msgspec.structs.replace(trace, messages=[*trace.messages, clues]))
    clean.messages.pop()
    clean.id = clean.id if clean.id == trace.id else digest(trace.id)
    clean.session = clean.session if clean.session == trace.session else digest(trace.session)
    for message, original in zip(clean.messages, trace.messages, strict=True):
        message.id = original.id if _HASH.fullmatch(original.id) else ""
    return clean


def spool(trace: Trace, file: BinaryIO) -> Entry:
    """Write a redacted trace. One with no id is named after its content."""
    forkable = all(message.id for message in trace.messages if message.role != "system")
    marks = _id_marks(trace) if forkable else _content_marks(trace)
    trace.id = trace.id or f"{trace.source}-{marks[-1]:016x}"
    offset = file.tell()
    size = file.write(encode_trace(trace))
    return Entry(trace.id, trace.source, trace.session, count_calls(trace), marks, forkable, file.name, offset, size)


def _id_marks(trace: Trace) -> "array[int]":
    ids = [message.id for message in trace.messages if message.role != "system"]
    return array("Q", [int(id if _HASH.fullmatch(id) else digest(id), 16) for id in ids or [trace.id]])


def _content_marks(trace: Trace) -> "array[int]":
    """Each mark covers all that came before, and only redacted text."""
    marks = array("Q")
    state = blake2b(msgspec.json.encode([trace.source, trace.started, trace.project, trace.model]), digest_size=8)
    for message in trace.messages:
        state.update(msgspec.json.encode(message))
        if message.role != "system":
            marks.append(int.from_bytes(state.digest()))
    return marks
