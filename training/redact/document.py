"""Many strings laid out as one text, so that they are scanned in one pass, and put back after editing."""

import json
import re
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

import msgspec

from python_vibe.secrets.scanner import EDGE

_JSON_STRING = re.compile(r'"([^"\\]*+(?:\\.[^"\\]*+)*+)"', re.DOTALL)
_NUMBER = re.compile(r"-?\d[\d.eE+-]*")
_LINE_END = re.compile(r"\n|\r(?!\n)")
_decode = json.JSONDecoder(strict=False).raw_decode
_BETWEEN = f"{EDGE}\n{EDGE}"


class Edit(NamedTuple):
    start: int
    end: int
    new: str
    rule: str


class Document:
    """The strings of a JSON field are unescaped, and keep the punctuation between them as their context.

    So `{"password": "a\\"b"}` is scanned as `{|password|: |a"b|}`, where `|` is EDGE.
    """

    def __init__(self, fields: Sequence[str], json_fields: Collection[int] = ()) -> None:
        """`json_fields` are the positions of the fields that hold valid JSON."""
        self._fields, self._json_fields = fields, json_fields
        texts = list(fields)
        for number in json_fields:
            texts[number] = _laid_out(texts[number])
        sizes = (len(text) + len(_BETWEEN) if text else 0 for text in texts)
        self._starts = array("q", accumulate(sizes, initial=0))
        self.text = _BETWEEN.join([*filter(None, texts), ""]).removesuffix(EDGE)

    def start_of(self, field: int) -> int:
        return self._starts[field]

    def edited(self, edits: Iterable[Edit]) -> dict[int, str]:
        """The fields that `edits` change, by position. The edits are in order and do not overlap."""
        by_field = _by_part(edits, self._starts, len(_BETWEEN))
        return {
            number: (_edited_json if number in self._json_fields else apply)(self._fields[number], inside)
            for number, inside in by_field.items()
        }

    def line_numbers(self, positions: Iterable[int]) -> Iterator[int]:
        """For ascending positions in `text`, the line ends before each in the fields as they were given."""
        before = [0, *accumulate(map(_count_line_ends, self._fields))]
        for number, inside in groupby(positions, lambda position: bisect_right(self._starts, position) - 1):
            field = self._fields[number]
            ends = _line_ends(field, number in self._json_fields) if _count_line_ends(field.rstrip()) else []
            yield from (before[number] + bisect_left(ends, position - self._starts[number]) for position in inside)


def apply(text: str, edits: Iterable[Edit]) -> str:
    parts: list[str] = []
    position = 0
    for start, end, new, _ in edits:
        parts += (text[position:start], new)
        position = end
    return "".join(parts) + text[position:]


def _laid_out(field: str) -> str:
    if "\\" not in field:
        return field.replace('"', EDGE)
    escaped = field.replace("\\\\", "\\u005c").replace('\\"', "\\u0022").replace('"', "\\u0000")
    return _decode(f'"{escaped}"')[0]


def _pieces(parts: Iterable[str]) -> list[str]:
    """Punctuation and unescaped strings by turns."""
    return [_decode(f'"{part}"')[0] if "\\" in part else part for part in parts]


def _by_part(edits: Iterable[Edit], starts: Sequence[int], gap: int) -> dict[int, list[Edit]]:
    """The edits that touch each part of a text, with places counted from the part's start."""
    by_part = defaultdict(list)
    for start, end, new, rule in edits:
        part = bisect_right(starts, start) - 1
        while starts[part] < end:
            if starts[part + 1] - gap > max(start, starts[part]):
                by_part[part].append(Edit(max(start - starts[part], 0), end - starts[part], new, rule))
            part += 1
    return by_part


def _edited_json(field: str, edits: list[Edit]) -> str:
    start, end, *_ = edits[0]
    # Most often it is one name in a path, before any escape has moved the places.
    if (
        len(edits) == 1
        and field.count('"', 0, start) % 2
        and field.find('"', start) >= end > 0 > field.find("\\", 0, end)
    ):
        return apply(field, edits)
    parts = _JSON_STRING.split(field)
    pieces = _pieces(parts)
    starts = array("q", accumulate((len(piece) + len(EDGE) for piece in pieces), initial=0))
    clipped = (edit._replace(end=min(edit.end, starts[-1])) for edit in edits)
    for index, inside in _by_part(clipped, starts, len(EDGE)).items():
        is_string = index % 2
        parts[index] = _escaped(apply(pieces[index], inside)) if is_string else _without_numbers(parts[index], inside)
    return '"'.join(parts)


def _count_line_ends(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def _line_ends(field: str, is_json: bool) -> list[int]:
    """Their places in the field as it is laid out. Those inside a JSON string were escapes."""
    ends, offset = [], 0
    for index, piece in enumerate(_pieces(_JSON_STRING.split(field)) if is_json else [field]):
        if index % 2 == 0:
            ends += [offset + match.start() for match in _LINE_END.finditer(piece)]
        offset += len(piece) + len(EDGE)
    return ends


def _escaped(string: str) -> str:
    try:
        return msgspec.json.encode(string).decode()[1:-1]
    except UnicodeEncodeError:  # a lone surrogate
        return json.dumps(string)[1:-1]


def _without_numbers(punctuation: str, edits: list[Edit]) -> str:
    """Outside strings only a number can be private. It becomes a string."""
    ends = [edit.end for edit in edits]

    def replace(number: re.Match[str]) -> str:
        index = bisect_right(ends, number.start())
        return f'"{edits[index].new}"' if index < len(edits) and edits[index].start < number.end() else number[0]

    return _NUMBER.sub(replace, punctuation)
