"""Many strings laid out as one text, so that they are scanned in one pass, and put back after editing."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from python_vibe.secrets.scanner import EDGE

_JSON_STRING = re.compile(r'"([^"\\]*+(?:\\.[^"\\]*+)*+)"', re.DOTALL)
_NUMBER = re.compile(r"-?\d[\d.eE+-]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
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
        self._is_json: list[bool] = []

    def add(self, field: str, *, is_json: bool = False) -> None:
        self._fields.append(field)
        self._first_piece.append(len(self._pieces))
        self._is_json.append(is_json)
        self._pieces += _split_json(field) if is_json else (field,)
        self._pieces.append("\n")

    def text(self) -> str:
        return EDGE.join(self._pieces)

    def edited(self, edits: Iterable[Edit]) -> list[str]:
        """The fields after `edits`, which are in order and do not overlap."""
        by_field: dict[int, dict[int, list[Edit]]] = {}
        starts = self._starts()
        for start, end, new, rule in edits:
            piece = bisect_right(starts, start) - 1
            while starts[piece] < end:
                field = bisect_right(self._first_piece, piece) - 1
                local = Edit(max(start - starts[piece], 0), end - starts[piece], new, rule)
                by_field.setdefault(field, {}).setdefault(piece - self._first_piece[field], []).append(local)
                piece += 1
        fields = self._fields.copy()
        for field, changes in by_field.items():
            if self._is_json[field]:
                fields[field] = self._edited_json(field, changes)
            else:
                fields[field] = apply(fields[field], changes.get(0, []))
        return fields

    def _starts(self) -> list[int]:
        return [0, *accumulate(len(piece) + 1 for piece in self._pieces)]

    def _edited_json(self, field: int, changes: dict[int, list[Edit]]) -> str:
        parts = _JSON_STRING.split(self._fields[field])
        for index, edits in changes.items():
            if index % 2 == 0:
                parts[index] = _without_numbers(parts[index], edits)
            elif index < len(parts):
                string = apply(self._pieces[self._first_piece[field] + index], edits)
                parts[index] = json.dumps(string, ensure_ascii=bool(_SURROGATE.search(string)))[1:-1]
        return '"'.join(parts)


def apply(text: str, edits: Iterable[Edit]) -> str:
    parts: list[str] = []
    position = 0
    for start, end, new, _ in edits:
        parts += (text[position:start], new)
        position = end
    return "".join(parts) + text[position:]


def _split_json(field: str) -> list[str]:
    """Punctuation at even places, strings at odd ones."""
    parts = _JSON_STRING.split(field)
    if "\\" in field:
        parts[1::2] = [_decode(f'"{part}"')[0] if "\\" in part else part for part in parts[1::2]]
    return parts


def _without_numbers(punctuation: str, edits: list[Edit]) -> str:
    """Outside strings only a number can be private. It becomes a string."""
    ends = [edit.end for edit in edits]

    def replace(number: re.Match[str]) -> str:
        index = bisect_right(ends, number.start())
        return f'"{edits[index].new}"' if index < len(edits) and edits[index].start < number.end() else number[0]

    return _NUMBER.sub(replace, punctuation)
