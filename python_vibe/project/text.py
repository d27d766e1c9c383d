"""Between a file's bytes and the LF text that a model sees, keeping the encoding and the line ends."""

import difflib
import io
import re
import tokenize
from collections import Counter

from python_vibe.project.rules import Refused

_LINE_END = re.compile(r"(\r\n|\r|\n)")


def decode(path: str, data: bytes) -> str:
    text = _decode(path, data)[0]
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def encode(path: str, text: str, like: bytes | None) -> bytes:
    """`text` saved in the manner of the file that it replaces."""
    old, encoding = _decode(path, like or b"")
    text = _LINE_END.sub("\n", text)
    try:
        data = (_with_line_ends(text, old) if "\r" in old else text).encode(encoding)
    except UnicodeEncodeError as error:
        raise Refused(f"{path} is saved as {encoding}, which has no {error.object[error.start]!a}") from None
    if decode(path, data) != text:
        raise Refused(f"{path} is saved as {encoding}. Keep its coding line true")
    return data


def lines_of(text: str) -> list[str]:
    """Lines as Python numbers them. `splitlines` would also break at a form feed."""
    return text.removesuffix("\n").split("\n") if text else []


def unified_diff(path: str, before: str | None, after: str | None) -> str:
    names = ("/dev/null" if before is None else f"a/{path}", "/dev/null" if after is None else f"b/{path}")
    lines = difflib.unified_diff(io.StringIO(before).readlines(), io.StringIO(after).readlines(), *names)
    diff = "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
    return diff or f"--- {names[0]}\n+++ {names[1]}\n"


def _decode(path: str, data: bytes) -> tuple[str, str]:
    if b"\0" in data:
        raise Refused(f"{path} is binary or UTF-16, not UTF-8 text")
    try:
        encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0]
        return data.decode(encoding), encoding
    except (SyntaxError, UnicodeError, LookupError):
        raise Refused(f"{path} is not UTF-8 text and declares no encoding that fits") from None


def _with_line_ends(text: str, old: str) -> str:
    """Lines that were there keep their own ends; new lines get the commonest one."""
    pieces = _LINE_END.split(old)
    old_lines, old_ends = pieces[0:-1:2], pieces[1::2]
    counts = Counter(old_ends)
    *lines, last = text.split("\n")
    ends = [counts.most_common(1)[0][0]] * len(lines)
    if len(counts) > 1:
        for was, now, length in difflib.SequenceMatcher(None, old_lines, lines).get_matching_blocks():
            ends[now : now + length] = old_ends[was : was + length]
    return "".join(line + end for line, end in zip(lines, ends, strict=True)) + last
