"""The patcher: only the intended bytes change, a refusal changes nothing, and undo restores the file."""

import os
from pathlib import Path
from random import Random
from typing import NamedTuple
from unittest.mock import patch

from python_vibe.actions import PERFORM
from python_vibe.project.history import undo
from python_vibe.project.rules import Refused
from python_vibe.project.workspace import Workspace
from tests.fuzz.mutations import mutated_bytes, mutated_text
from tests.support.projects import contents

# Each with some bytes that it can hold in a comment. The last pair has two spellings in cp932.
ENCODINGS = [
    (b"", "é\u2028\x85\x0c😀".encode()),
    (b"\xef\xbb\xbf", "é\ufeff".encode()),
    (b"# -*- coding: latin-1 -*-", b"\xe9\x85\xa0"),
    (b"# vim: set fileencoding=cp932 :", b"\x95\x5c"),
    (b"# coding=cp932", b"\x87\x90"),
]
AMBIGUOUS = ENCODINGS[-1]
LINE_ENDS = [[b"\n"], [b"\r\n"], [b"\r\n", b"\n"], [b"\r\n", b"\n", b"\n", b"\n"]]


class Line(NamedTuple):
    depth: int
    code: str
    comment: bytes
    end: bytes


class Writer(NamedTuple):
    """The part of an action's tools that a patch uses."""

    workspace: Workspace

    def write(self, path: str, text: str) -> str:
        self.workspace.commit(self.workspace.prepare(path, text))
        return ""


def check(random: Random, scratch: Path) -> None:
    encoding, unit = random.choice(ENCODINGS), random.choice(("    ", "  ", "\t"))
    lines = _lines(random, encoding[1])
    head = encoding[0] + (lines[0].end if encoding[0].startswith(b"#") else b"")
    before = head + _saved(lines, unit)
    fields, after = _patch(random, lines, unit)
    if damaged := random.random() < 0.4:
        before = mutated_bytes(before, random) if random.random() < 0.3 else before
        fields = {label: mutated_text(value, random) for label, value in fields.items()}
        fields = fields if random.random() < 0.8 else {"Append": fields["Replace"]}
    name = random.choice(("a.py", "é b.py", *(["notes.md"] if head == encoding[0] else [])))
    (root := scratch / "project").mkdir()
    (root / name).write_bytes(before)
    with patch.dict(os.environ, PYTHON_VIBE_STATE=str(scratch / "state")), patch.object(os, "fsync"):
        try:
            PERFORM["patch"](Writer(Workspace(root)), {"Path": name, **fields})
        except Refused:
            assert damaged or (encoding == AMBIGUOUS and encoding[1] in before), (before, fields)
        else:
            assert damaged or contents(root) == {name: head + _saved(after, unit)}, (before, fields, contents(root))
            assert undo(root).restored == [name]
    assert contents(root) == {name: before}


def _lines(random: Random, comment: bytes) -> list[Line]:
    """Valid Python. A line with `old` occurs once, and the others may repeat."""
    ends, depth, lines = random.choice(LINE_ENDS), 0, []
    for number in range(random.choices((2, 5, 20, 300, 20_000), (200, 400, 350, 49, 1))[0]):
        if opens := depth < 4 and random.random() < 0.3:
            lines.append(Line(depth, f"if old_{number}_a:", b"", random.choice(ends)))
        depth += opens
        lines.append(Line(depth, f"old_{number}_b = 1", b"", random.choice(ends)))
        for code in random.choices(("", "pass", f"x = {number % 150}"), k=random.randint(0, 3)):
            lines.append(Line(depth, code, b"#" + comment if random.random() < 0.2 else b"", random.choice(ends)))
        depth = random.randint(0, depth)
    return [*lines[:-1], lines[-1]._replace(end=b"")] if random.random() < 0.3 else lines


def _saved(lines: list[Line], unit: str) -> bytes:
    return b"".join(_shown(line, unit).encode() + line.comment + line.end for line in lines)


def _shown(line: Line, unit: str, outdent: int = 0) -> str:
    return line.code and unit * (line.depth - outdent) + line.code


def _patch(random: Random, lines: list[Line], unit: str) -> tuple[dict[str, str], list[Line]]:
    """A rename in a few lines, written with a model's slips of white space, and the lines that it should give."""
    start = random.choice([number for number, line in enumerate(lines) if "old" in line.code])
    end = start + 1
    while end < len(lines) and lines[end].code and not lines[end].comment and random.random() < 0.7:
        end += 1
    span = lines[start:end]
    unit, outdent = random.choice((unit, "    ")), random.choice((0, min(line.depth for line in span)))
    find = "\n".join(_shown(line, unit, outdent) for line in span)
    if len(span) == 1 and random.random() < 0.3:
        find = span[0].code.removeprefix("if ").removesuffix(" = 1")
    renamed = [line._replace(code=line.code.replace("old", "new")) for line in span]
    return {"Find": find, "Replace": find.replace("old", "new")}, [*lines[:start], *renamed, *lines[end:]]
