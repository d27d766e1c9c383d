"""Many strings laid out as one text, so that they are scanned in one pass, and put back after editing."""

import json
import re
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby
from typing import NamedTuple

import msgspec

from python_vibe.secrets.scanner import EDGE

_JSON_STRING = re.compile(r'"([^"\\]*+(?:\\.[^"\\]*+)*+)"', re.DOTALL)
_NUMBER = re.compile(r"-?\d[\d.eE+-]*")
_PUNCTUATION = re.compile(r"(?:[\s\d{}\[\]:,.eE+-]++|true|false|null|NaN|Infinity)*+")
_LINE_END = re.compile(r"\n|\r(?!\n)")
_decode = json.JSONDecoder(strict=False).raw_decode

# A string, and whether it may be JSON.
Field = tuple[str, bool]


class Edit(NamedTuple):
    start: int
    end: int
    new: str
    rule: str


class Document:
    """The strings of a JSON field are unescaped, and keep the punctuation between them as their context.

    So `{"password": "a\\"b"}` is scanned as `{|password|: |a"b|}`, where `|` is EDGE. A log has such a piece for every
    thirty bytes, so only their places in `text` are kept.
    """

    def __init__(self, fields: Iterable[Field]) -> None:
        self._fields: list[str] = []
        self._first_piece: list[int] = []
        self._json_fields: set[int] = set()
        sizes: list[int] = []
        texts: list[str] = []
        for field, maybe_json in fields:
            self._first_piece.append(len(sizes))
            if maybe_json and (pieces := _json_pieces(field)):
                self._json_fields.add(len(self._fields))
                sizes += (*map(len, pieces), 1)
                texts += (EDGE.join(pieces), "\n")
            elif field:
                sizes += (len(field), 1)
                texts += (field, "\n")
            self._fields.append(field)
        self._first_piece.append(len(sizes))
        self._starts = array("q", accumulate(map(len(EDGE).__add__, sizes), initial=0))
        self.text = EDGE.join(texts)

    def edited(self, edits: Iterable[Edit]) -> Iterator[str]:
        """The fields after `edits`, which are in order and do not overlap."""
        by_field: dict[int, dict[int, list[Edit]]] = defaultdict(lambda: defaultdict(list))
        starts = self._starts
        for start, end, new, rule in edits:
            piece = self._piece_at(start)
            while starts[piece] < end:
                edit = Edit(max(start - starts[piece], 0), end - starts[piece], new, rule)
                by_field[self._field_of(piece)][piece].append(edit)
                piece += 1
        for number, field in enumerate(self._fields):
            if number not in by_field:
                yield field
            elif number in self._json_fields:
                yield self._edited_json(number, by_field[number])
            else:
                yield apply(field, by_field[number][self._first_piece[number]])

    def line_numbers(self, positions: Iterable[int]) -> Iterator[int]:
        """For ascending positions in `text`, the line ends before each in the fields as they were given."""
        before = [0, *accumulate(map(_count_line_ends, self._fields))]
        for field, inside in groupby(positions, lambda position: self._field_of(self._piece_at(position))):
            ends = self._line_ends(field) if _count_line_ends(self._fields[field].rstrip()) else []
            yield from (before[field] + bisect_left(ends, position) for position in inside)

    def _line_ends(self, field: int) -> list[int]:
        start, end = (self._starts[piece] for piece in self._first_piece[field : field + 2])
        ends = (match.start() for match in _LINE_END.finditer(self.text, start, end))
        # Odd pieces are the line ends added between fields, or JSON strings, whose line ends were escapes.
        return [end for end in ends if self._piece_at(end) % 2 == 0]

    def _piece_at(self, position: int) -> int:
        return bisect_right(self._starts, position) - 1

    def _field_of(self, piece: int) -> int:
        return bisect_right(self._first_piece, piece) - 1

    def _edited_json(self, field: int, changes: dict[int, list[Edit]]) -> str:
        parts = _JSON_STRING.split(self._fields[field])
        for piece, edits in changes.items():
            index = piece - self._first_piece[field]
            if index % 2 == 0:
                parts[index] = _without_numbers(parts[index], edits)
            elif index < len(parts):
                string = self.text[self._starts[piece] : self._starts[piece + 1] - len(EDGE)]
                parts[index] = _json_string(apply(string, edits))[1:-1]
        return '"'.join(parts)


def _count_line_ends(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def _json_pieces(field: str) -> list[str]:
    """Punctuation and unescaped strings by turns, or nothing if the field is not JSON after all."""
    pieces = _JSON_STRING.split(field)
    try:
        if "\\" in field:
            pieces[1::2] = [_decode(f'"{piece}"')[0] if "\\" in piece else piece for piece in pieces[1::2]]
    except ValueError:
        return []
    return pieces if _PUNCTUATION.fullmatch("".join(pieces[::2])) else []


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
