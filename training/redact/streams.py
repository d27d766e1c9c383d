"""Redacting a file of traces, JSON or plain text, while keeping its other bytes as they are."""

import codecs
import io
import json
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import msgspec

from python_vibe.errors import UserError
from python_vibe.formats.trace import Trace, encode_trace
from training.redact.document import Document
from training.redact.redactor import Redactor


class Place(NamedTuple):
    line: int
    rule: str


def redact_stream(file: BinaryIO, redactor: Redactor, name: str) -> Iterator[tuple[bytes, list[Place]]]:
    """Parts of the redacted file, each with its findings.

    Traces stream, and each has its own placeholders. From the first line that is no trace, the rest is one whole,
    since a value found on one line of a log must go from all the others.
    """
    for number, line in enumerate(file, 1):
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
            yield _redact_whole(line + file.read(), number, redactor, name)


def _as_trace(line: bytes) -> Trace | None:
    """None if reading the line as a trace would leave out a field, which would then go unchecked."""
    try:
        trace = msgspec.json.decode(line, type=Trace)
        fields = msgspec.json.decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    return trace if fields == msgspec.to_builtins(trace) else None


def _redact_whole(data: bytes, first_line: int, redactor: Redactor, name: str) -> tuple[bytes, list[Place]]:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or data[:200].count(0) > len(data[:200]) / 4:
        raise UserError(f"{name} is not UTF-8 text, so nothing would be found in it. Save it as UTF-8.")
    text = data.decode(errors="surrogateescape")
    document = Document()
    for part, is_json in _parts(text):
        (document.add_json if is_json else document.add)(part)
    edits = redactor.edits(document.text())
    lines = document.line_numbers(edit.start for edit in edits)
    places = [Place(first_line + line, edit.rule) for line, edit in zip(lines, edits, strict=True)]
    return "".join(document.edited(edits)).encode(errors="surrogateescape"), places


def _parts(text: str) -> Iterator[tuple[str, bool]]:
    """One JSON document, JSON Lines (some may be broken), or plain text."""
    if _is_json(text):
        yield text, True
        return
    plain: list[str] = []
    for line in io.StringIO(text, newline="\n"):
        if line.startswith("{") and _is_json(line):
            yield from (("".join(plain), False), (line, True))
            plain = []
        else:
            plain.append(line)
    yield "".join(plain), False


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False
