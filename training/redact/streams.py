"""Redacting a file of traces, JSON or plain text, while keeping its other bytes as they are."""

import codecs
import io
import json
import tempfile
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import msgspec

from python_vibe.errors import UserError
from python_vibe.formats.bounded import read_lines, read_whole
from python_vibe.formats.trace import Trace, encode_trace
from training.redact.document import Document
from training.redact.redactor import Redactor

_HELD_BYTES = 16 << 20
# A part of a file, and whether it is JSON.
Field = tuple[str, bool]


class Place(NamedTuple):
    line: int
    rule: str


def redact_file(file: BinaryIO, redactor: Redactor, name: str) -> Iterator[tuple[bytes, list[Place]]]:
    """As `redact_stream`, but a secret that one trace gives away goes from all. Meanwhile they wait, redacted."""
    with tempfile.SpooledTemporaryFile(_HELD_BYTES) as waiting:
        parts = [(waiting.write(part), places) for part, places in redact_stream(file, redactor, name)]
        again, line = redactor.knowing(redactor.secrets if len(parts) > 1 else {}), 0
        waiting.seek(0)
        for size, places in parts:
            part = waiting.read(size)
            if again.holds_given_secret(part):
                pieces = list(redact_stream(io.BytesIO(part), again, name))
                part = b"".join(piece for piece, _ in pieces)
                places += (Place(line + place.line, place.rule) for _, found in pieces for place in found)
            yield part, places
            line += part.count(b"\n")


def redact_stream(file: BinaryIO, redactor: Redactor, name: str) -> Iterator[tuple[bytes, list[Place]]]:
    """Parts of the redacted file, each with its findings.

    Traces stream, and each has its own placeholders. From the first line that is no trace, the rest is one whole,
    since a value found on one line of a log must go from all the others.
    """
    for number, line in enumerate(read_lines(file, name), 1):
        if number == 1 and line.startswith(codecs.BOM_UTF8):
            yield codecs.BOM_UTF8, []
            line = line.removeprefix(codecs.BOM_UTF8)
        if not line.strip():
            yield line, []
        elif trace := _as_trace(line):
            before = redactor.counts.copy()
            clean = redactor.trace(trace)
            places = [Place(number, rule) for rule in (redactor.counts - before).elements()]
            yield (encode_trace(clean) if places else line), places
        else:
            yield _redact_whole(_fields(read_whole(file, name, line), name), number, redactor)


def _as_trace(line: bytes) -> Trace | None:
    """None if reading the line as a trace would leave out a field, which would then go unchecked."""
    try:
        trace = msgspec.json.decode(line, type=Trace)
        fields = msgspec.json.decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    read = msgspec.to_builtins(trace)
    return trace if all(read.get(name) == value for name, value in fields.items()) and "version" in fields else None


def _redact_whole(fields: list[Field], first_line: int, redactor: Redactor) -> tuple[bytes, list[Place]]:
    document = Document([text for text, _ in fields], {number for number, field in enumerate(fields) if field[1]})
    edits = redactor.edits(document.text)
    lines = document.line_numbers(edit.start for edit in edits)
    places = [Place(first_line + line, edit.rule) for line, edit in zip(lines, edits, strict=True)]
    changed = document.edited(edits)
    texts = (changed.get(number, text) for number, (text, _) in enumerate(fields))
    return b"".join(text.encode(errors="surrogateescape") for text in texts), places


def _fields(data: bytes, name: str) -> list[Field]:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or data[:200].count(0) > len(data[:200]) / 4:
        raise UserError(f"{name} is not UTF-8 text, so nothing would be found in it. Save it as UTF-8.")
    return [(part.decode(errors="surrogateescape"), is_json) for part, is_json in _parts(data)]


def _parts(data: bytes) -> Iterator[tuple[bytes, bool]]:
    """One JSON document, JSON Lines (some may be broken), or plain text."""
    if _is_json(data):
        yield data, True
        return
    plain: list[bytes] = []
    for line in data.splitlines(keepends=True):
        if line.startswith(b"{") and _is_json(line):
            yield from ((b"".join(plain), False), (line, True))
            plain = []
        else:
            plain.append(line)
    yield b"".join(plain), False


def _is_json(data: bytes) -> bool:
    """Latin-1 keeps JSON's syntax, and takes one byte for each character whatever the text holds."""
    try:
        return isinstance(json.loads(data.decode("latin-1")), dict | list)
    except (ValueError, RecursionError):
        return False
