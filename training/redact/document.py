"""Many strings laid out as one text, so that they are scanned in one pass, and put back after editing."""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby
from typing import NamedTuple

import msgspec

from python_vibe.secrets.scanner import EDGE

_JSON_STRING = re.compile(r'"([^"\\]*+(?:\\.[^"\\]*+)*+)"', re.DOTALL)
_NUMBER = re.compile(r"-?\d[\d.eE+-]*")
_PUNCTUATION = re.compile(r"(?:[\s\d{}\[\]:,.eE+-]++|true|false|null|NaN|Infinity)*+")
_decode = json.JSONDecoder(strict=False).raw_decode


class Edit(NamedTuple):
    start: int
    end: int
    new: str
    rule: str


class Document:
    """The strings of a JSON field are unescaped, and keep the punctuation between them as their context.

    So `{"password": "a\\"b"}` is scanned as `{|password|: |a"b|}`, where `|` is EDGE.
    """

    def __init__(self) -> None:
        self._fields: list[str] = []
        self._first_piece: list[int] = []
        self._pieces: list[str] = []
        self._json_fields: set[int] = set()

    def add(self, field: str) -> None:
        self._fields.append(field)
        self._first_piece.append(len(self._pieces))
        if field:
            self._pieces += (field, "\n")

    def add_json(self, field: str) -> None:
        """A field that is not JSON after all is taken as plain text."""
        parts = _JSON_STRING.split(field)
        try:
            if "\\" in field:
                parts[1::2] = [_decode(f'"{part}"')[0] if "\\" in part else part for part in parts[1::2]]
        except ValueError:
            parts = []
        if not parts or not _PUNCTUATION.fullmatch("".join(parts[::2])):
            self.add(field)
            return
        self._json_fields.add(len(self._fields))
        self._fields.append(field)
        self._first_piece.append(len(self._pieces))
        self._pieces += (*parts, "\n")

    def text(self) -> str:
        return EDGE.join(self._pieces)

    def edited(self, edits: Iterable[Edit]) -> list[str]:
        """The fields after `edits`, which are in order and do not overlap."""
        by_piece: dict[int, list[Edit]] = defaultdict(list)
        starts = self._starts()
        for start, end, new, rule in edits:
            piece = bisect_right(starts, start) - 1
            while starts[piece] < end:
                by_piece[piece].append(Edit(max(start - starts[piece], 0), end - starts[piece], new, rule))
                piece += 1
        fields = self._fields.copy()
        for field, pieces in groupby(by_piece, lambda piece: bisect_right(self._first_piece, piece) - 1):
            first = self._first_piece[field]
            if field in self._json_fields:
                fields[field] = self._edited_json(field, {piece - first: by_piece[piece] for piece in pieces})
            else:
                fields[field] = apply(fields[field], by_piece.get(first, ()))
        return fields

    def line_numbers(self, positions: Iterable[int]) -> Iterator[int]:
        """For ascending positions in `text()`, the line ends before each in the fields as they were given."""
        starts = self._starts()
        line = piece = counted = 0
        for position in positions:
            while True:
                # Odd pieces are the line ends added between fields, or JSON strings, whose line ends were escapes.
                if piece % 2 == 0:
                    line += self._pieces[piece].count("\n", counted, position - starts[piece])
                if position < starts[piece + 1]:
                    break
                piece, counted = piece + 1, 0
            counted = position - starts[piece]
            yield line

    def _starts(self) -> list[int]:
        return [0, *accumulate([len(piece) + 1 for piece in self._pieces])]

    def _edited_json(self, field: int, changes: dict[int, list[Edit]]) -> str:
        parts = _JSON_STRING.split(self._fields[field])
        for index, edits in changes.items():
            if index % 2 == 0:
                parts[index] = _without_numbers(parts[index], edits)
            elif index < len(parts):
                parts[index] = _json_string(apply(self._pieces[self._first_piece[field] + index], edits))[1:-1]
        return '"'.join(parts)


def apply(text: str, edits: Iterable[Edit]) -> str:
    parts: list[str] = []
    position = 0
    for start, end, new, _ in edits:
        parts += (text[position:start], new)
        position = end
    return "".join(parts) + text[position:]


def _json_string(string: str) -> str:
    try:
        return msgspec.json.encode(string).decode()
    except UnicodeEncodeError:  # a lone surrogate
        return json.dumps(string)


def _without_numbers(punctuation: str, edits: list[Edit]) -> str:
    """Outside strings only a number can be private. It becomes a string."""
    ends = [edit.end for edit in edits]

    def replace(number: re.Match[str]) -> str:
        index = bisect_right(ends, number.start())
        return f'"{edits[index].new}"' if index < len(edits) and edits[index].start < number.end() else number[0]

    return _NUMBER.sub(replace, punctuation)
