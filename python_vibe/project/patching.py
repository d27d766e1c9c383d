"""Applying a model's Find and Replace, forgiving slips of white space but never guessing between two places."""

import ast
import re
from bisect import bisect_right
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice

from python_vibe.formats import results
from python_vibe.project import symbols
from python_vibe.project.rules import Mistake, is_python, syntax_error
from python_vibe.project.text import lines_of, shared

_SHOWN_PLACES = 3
_SHOWN_LINES = 12
_Span = tuple[int, int]
_WORD = re.compile(r"\w+")
_INSIDE_WORD = re.compile(r"(?<=\w)\w|(?<=\d)\.\d|(?<=\d\.)\d")
_DEFINITION = re.compile(r"(async def|def|class) |@")
_GIVES_VALUE = re.compile(r"(?<![=!<>])=(?!=)|\w[\"']?: |^\s*(?:return|yield|assert)\b")
_VALUE_ENDS = re.compile(r"[ \t]*(?:[,;:)\]}#\"'\n]|//\s[A-Za-z]+ [A-Za-z]|\Z)")
_LAST_TOKEN = re.compile(r"(?:\w+|\S)\Z")
# Python's comments and long strings, and then its short strings, in which those marks mean nothing.
_PYTHON_PROSE = re.compile(
    r"""(#.*|"{3}(?s:\\.|.)*?(?:"{3}|\Z)|'{3}(?s:\\.|.)*?(?:'{3}|\Z))|"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?"""
)
_OTHER_COMMENT = re.compile(r"^[ \t]*+((?:#|//|;).*)", re.MULTILINE)


def replace(path: str, text: str, find: str, new: str) -> str:
    """Match whole lines exactly, else whole lines whatever their spacing, else part of a line."""
    if not find.strip():
        raise Mistake("Find is empty. Copy lines from the file, or use Append")
    lines, wanted = text.split("\n"), find.split("\n")
    if span := _only(path, lines, _runs(lines, wanted)):
        return _first_valid(path, [_splice(lines, span, block) for block in _as_given(new, wanted)])
    if span := _only(path, lines, _loose_runs(lines, wanted)):
        real = [line for line in lines[span[0] : span[1]] if line.strip()]
        blocks = _reindented(lines_of(new.strip("\n")), [line for line in wanted if line.strip()], real)
        return _first_valid(path, [_splice(lines, span, block) for block in blocks])
    for part, by in ((find, new), (find.strip(), new.strip())):
        starts = list(islice(_whole_words(text, part), _SHOWN_PLACES + 1))
        numbers = [text.count("\n", 0, start) for start in starts]
        if _only(path, lines, [(number, number + part.count("\n") + 1) for number in numbers]):
            if doubt := _misreading(path, text, starts[0], part, by):
                place = _show(path, lines, numbers[0], numbers[0] + part.count("\n") + 1)
                raise Mistake(f"Find {doubt}. Copy whole lines from the file. It matched:\n{place}")
            variants = (by, by.replace("\n", "\n" + _indent(lines[numbers[0]])))
            return _first_valid(path, [text[: starts[0]] + by + text[starts[0] + len(part) :] for by in variants])
    raise Mistake(_miss(path, lines_of(text), wanted))


def append(path: str, text: str, new: str) -> str:
    if not new.strip():
        raise Mistake("Append is empty. Put the new lines in its block")
    new = new.rstrip("\n") + "\n"
    if text.strip() and is_python(path) and _DEFINITION.match(new):
        return text.rstrip("\n") + "\n\n\n" + new
    return text + ("\n" if text and not text.endswith("\n") else "") + new


def difference(path: str, text: str, new: str) -> tuple[str, str]:
    """A Find and a Replace that turn `text` into `new`: the lines that differ, and enough others to place them."""
    old_lines, new_lines = text.split("\n"), new.split("\n")
    if old_lines == new_lines:
        raise Mistake(f"That leaves {path} as it is. Use patch: the wrong line as Find, and the right one as Replace")
    head = shared(old_lines, new_lines)
    tail = shared(old_lines[head:][::-1], new_lines[head:][::-1])
    more = 0
    while True:
        start, after = max(0, head - more), max(0, tail - more)
        find, by = (lines[start : len(lines) - after] for lines in (old_lines, new_lines))
        sure = "".join(find).strip() and by != [""] and len(_runs(old_lines, find)) == 1
        if sure or not (start or after):
            return "\n".join(find), "\n".join(by)
        more = 2 * more or 1


def _misreading(path: str, text: str, start: int, find: str, new: str) -> str:
    """Why a match within a line is probably not what the model had in mind, or ""."""
    gives_value = _GIVES_VALUE.search(find)
    last, new_last = (_LAST_TOKEN.findall(part.rstrip()[-80:]) for part in (find, new))
    if gives_value and last != new_last and not _VALUE_ENDS.match(text, start + len(find)):
        return "stops in the middle of a value"
    if is_python(path):
        tree = symbols.parsed(find.strip()) or symbols.parsed(f"{find.strip()} pass")
        node = tree.body[0] if tree and tree.body else None
        is_code = node and (
            not isinstance(node, ast.Expr) or isinstance(node.value, ast.Call | ast.BinOp | ast.Compare)
        )
    else:
        is_code = gives_value and not path.lower().endswith((".md", ".rst"))
    prose = (_PYTHON_PROSE if is_python(path) else _OTHER_COMMENT).finditer(text) if is_code else ()
    if any(found.start(1) < start < found.end(1) for found in prose):
        return "is only in a comment or a docstring"
    return ""


def _runs(lines: list[str], wanted: list[str]) -> list[_Span]:
    """The first few places where `wanted` occurs in `lines`."""
    text, needle = ("\n" + "\n".join(block) + "\n" for block in (lines, wanted))
    starts = (text.count("\n", 0, at) for at in islice(_occurrences(text, needle), _SHOWN_PLACES + 1))
    return [(start, start + len(wanted)) for start in starts]


def _loose_runs(lines: list[str], wanted: list[str]) -> list[_Span]:
    numbers = [number for number, line in enumerate(lines) if line.strip()]
    runs = _runs([_squash(lines[number]) for number in numbers], [_squash(line) for line in wanted if line.strip()])
    return [(numbers[start], numbers[end - 1] + 1) for start, end in runs]


def _occurrences(text: str, part: str) -> Iterator[int]:
    at = -1
    while (at := text.find(part, at + 1)) >= 0:
        yield at


def _whole_words(text: str, part: str) -> Iterator[int]:
    """Where `part` occurs without cutting a word or a number, so that `x = 1` is not found in `max = 10`."""
    for start in _occurrences(text, part):
        if not _INSIDE_WORD.match(text, start) and not _INSIDE_WORD.match(text, start + len(part)):
            yield start


def _only(path: str, lines: list[str], spans: list[_Span]) -> _Span | None:
    if len(spans) > 1:
        places = [_show(path, lines, start - 1, end + 1) for start, end in dict.fromkeys(spans[:_SHOWN_PLACES])]
        raise Mistake("\n".join(["Find matches more than one place. Add a line next to the one you mean:", *places]))
    return spans[0] if spans else None


def _miss(path: str, lines: list[str], wanted: list[str]) -> str:
    first_seen: dict[str, int] = {}
    for number, line in enumerate(lines):
        first_seen.setdefault(_squash(line)[: results.MAX_LINE], number)
    anchor = max(range(len(wanted)), key=lambda index: len(wanted[index].strip()))
    sought = _squash(wanted[anchor])[: results.MAX_LINE]
    words = set(_WORD.findall(sought))
    likely = sorted(first_seen, key=lambda line: -len(words.intersection(_WORD.findall(line))))[:200]
    close = get_close_matches(sought, likely, n=1, cutoff=0)
    if not close:
        return f"Find is not in {path}, which is empty. Use Append"
    start = max(0, first_seen[close[0]] - anchor)
    return f"Find is not in the file. Nearest:\n{_show(path, lines, start - 1, start + len(wanted) + 1)}"


def _show(path: str, lines: list[str], start: int, end: int) -> str:
    start = max(start, 0)
    shown = lines[start : min(end, start + _SHOWN_LINES)]
    while len(shown) > 1 and not shown[-1]:
        shown.pop()
    return results.excerpt(path, start + 1, [line[: results.MAX_LINE] for line in shown])


def _as_given(new: str, wanted: list[str]) -> list[list[str]]:
    """The replacement as written, since a patch may mean to change indentation, then moved to the old margin."""
    block = new.split("\n") if new else []
    real = [line for line in wanted if line.strip()]
    given = [line for line in block if line.strip()]
    if not given or _indent(given[0]) == _indent(real[0]):
        return [block]
    moved = _remap(block, {_indent(given[0]): _indent(real[0])})
    return [block, moved]


def _reindented(block: list[str], wanted: list[str], real: list[str]) -> list[list[str]]:
    """Ways to give the replacement the file's indentation, the likeliest first."""
    given = [line for line in block if line.strip()]
    if not given:
        return [block]
    if list(map(_indent, given)) == list(map(_indent, wanted)):
        margins = map(_indent, real)
        return [[next(margins) + line.lstrip() if line.strip() else line for line in block]]
    levels = {_indent(slip): _indent(line) for slip, line in zip(reversed(wanted), reversed(real), strict=True)}
    first = block.index(given[0])
    only_first = [*block[:first], _indent(real[0]) + given[0].lstrip(), *block[first + 1 :]]
    moved = _remap(block, {_indent(given[0]): _indent(real[0])})
    if _indent(given[0]) == _indent(wanted[0]):
        return [_remap(block, levels), moved, only_first]
    return [moved, block]


def _remap(block: list[str], levels: dict[str, str]) -> list[str]:
    """Give each line the margin that stands for its own, or for the nearest shallower one plus the difference."""
    known = sorted(levels, key=len)
    tabs = any("\t" in margin for margin in levels.values())

    def moved(line: str) -> str:
        margin = _indent(line)
        base = known[max(0, bisect_right(known, len(margin), key=len) - 1)]
        if len(margin) < len(base):
            return levels[base][: max(0, len(levels[base]) - len(base) + len(margin))] + line.lstrip()
        extra = margin[len(base) :]
        return levels[base] + (extra.replace("    ", "\t") if tabs else extra.replace("\t", "    ")) + line.lstrip()

    return [moved(line) if line.strip() else line for line in block]


def _first_valid(path: str, texts: list[str]) -> str:
    texts = list(dict.fromkeys(texts))
    return texts[0] if len(texts) == 1 else next((text for text in texts if not syntax_error(path, text)), texts[0])


def _splice(lines: list[str], span: _Span, block: list[str]) -> str:
    return "\n".join([*lines[: span[0]], *block, *lines[span[1] :]])


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _squash(line: str) -> str:
    return " ".join(line.split())
