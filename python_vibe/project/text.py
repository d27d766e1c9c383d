"""Between a file's bytes and the LF text that a model sees, keeping the encoding and the line ends."""

import codecs
import io
import re
import tokenize
from collections import Counter
from difflib import SequenceMatcher
from typing import Any

from python_vibe.project import notebooks
from python_vibe.project.rules import Refused, is_python

_LINE_END = re.compile(r"(\r\n|\r|\n)")


def decode(path: str, data: bytes) -> str:
    """A file as a model sees it. That of a notebook is its cells."""
    text = _with_lf(_decode(path, data)[0])
    return notebooks.as_cells(text) if notebooks.is_notebook(path) else text


def encode(path: str, text: str, like: bytes | None) -> bytes:
    """`text` saved in the manner of the file that it replaces."""
    old, encoding = _decode(path, like or b"")
    text = _with_lf(text)
    if notebooks.is_notebook(path):
        text = notebooks.as_json(path, text, old)
    try:
        data = (_with_line_ends(text, old) if "\r" in old else text).encode(encoding)
        # Some encodings have two spellings of one character, and saving would change the other in any line.
        if like and old.encode(encoding) != like:
            raise Refused(f"{path} is saved as {encoding}, and would not survive being saved again. Ask the user")
    except UnicodeEncodeError as error:
        missing = error.object[error.start]
        raise Refused(f"{path} is saved as {encoding}, which has no {missing!a}. Write it as an escape") from None
    if _with_lf(_decode(path, data)[0]) != text:
        raise Refused(f"{path} is saved as {encoding}. Keep its coding line true")
    return data


def lines_of(text: str) -> list[str]:
    """Lines as Python numbers them. `splitlines` would also break at a form feed."""
    return text.removesuffix("\n").split("\n") if text else []


def unified_diff(path: str, before: str | None, after: str | None) -> str:
    old, new = io.StringIO(before).readlines(), io.StringIO(after).readlines()
    lines = [
        "--- /dev/null\n" if before is None else f"--- a/{path}\n",
        "+++ /dev/null\n" if after is None else f"+++ b/{path}\n",
    ]
    for hunk in _Alignment(old, new).get_grouped_opcodes():
        lines.append(f"@@ -{_range(hunk[0][1], hunk[-1][2])} +{_range(hunk[0][3], hunk[-1][4])} @@\n")
        for kind, old_start, old_end, new_start, new_end in hunk:
            lines += [(" " if kind == "equal" else "-") + line for line in old[old_start:old_end]]
            lines += [f"+{line}" for line in new[new_start:new_end] if kind != "equal"]
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


class _Alignment(SequenceMatcher[str]):
    """Compares only what lies between the shared first and last lines, since difflib's time is quadratic."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        head = shared(old, new)
        tail = shared(old[head:][::-1], new[head:][::-1])
        old_end, new_end = len(old) - tail, len(new) - tail
        middle = SequenceMatcher(None, old[head:old_end], new[head:new_end]).get_opcodes()
        self._steps = [
            *[("equal", 0, head, 0, head)] * bool(head),
            *((kind, *(head + bound for bound in bounds)) for kind, *bounds in middle),
            *[("equal", old_end, len(old), new_end, len(new))] * bool(tail),
        ]

    def get_opcodes(self) -> list[Any]:
        return list(self._steps)


def shared(old: list[str], new: list[str]) -> int:
    """How many lines both start with."""
    size = min(len(old), len(new))
    return next((index for index in range(size) if old[index] != new[index]), size)


def _decode(path: str, data: bytes) -> tuple[str, str]:
    if b"\0" in data:
        raise Refused(f"{path} is binary or UTF-16, not UTF-8 text. Choose a text file")
    try:
        # Elsewhere, what looks like a coding line may be a heading such as "# Vibe coding: notes".
        if is_python(path, data[:120].decode("latin-1")) or path.lower().endswith((".pyx", ".pxd", ".pxi")):
            encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0]
        else:
            encoding = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
        return data.decode(encoding), encoding
    except (SyntaxError, UnicodeError, LookupError):
        raise Refused(f"{path} is not UTF-8 text and declares no encoding that fits. Save it as UTF-8") from None


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _with_line_ends(text: str, old: str) -> str:
    """Lines that are kept or changed keep their own ends; added lines get the commonest one."""
    pieces = _LINE_END.split(old)
    old_lines, old_ends = pieces[0:-1:2], pieces[1::2]
    counts = Counter(old_ends)
    *lines, last = text.split("\n")
    ends = [counts.most_common(1)[0][0]] * len(lines)
    if len(counts) > 1:
        for _, old_start, old_end, start, end in _Alignment(old_lines, lines).get_opcodes():
            kept = old_ends[old_start:old_end][: end - start]
            ends[start : start + len(kept)] = kept
    return "".join(line + end for line, end in zip(lines, ends, strict=True)) + last
