"""Putting some of a Python file's definitions, as a model sent them back, in place of the old ones."""

import ast
import re
from collections.abc import Iterator, Set
from typing import NamedTuple

from python_vibe.formats import results
from python_vibe.project import symbols
from python_vibe.project.import_lines import hoist, single_imports
from python_vibe.project.rules import Mistake
from python_vibe.project.symbols import Symbol
from python_vibe.project.text import lines_of

_LONG_STRING = re.compile("'{3}|\"{3}")
_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Definition = _Function | ast.ClassDef


class _Splice(NamedTuple):
    """Lines for those from `start` up to `end`, counted from 0."""

    start: int
    end: int
    lines: list[str]


def names_sent(code: str) -> set[str]:
    """The functions and classes that a block defines. It may be indented, as a method is."""
    return {node.name for node in _statements(code) if isinstance(node, _Definition)}


def without_examples(code: str, text: str) -> str:
    """A block up to its last definition or statement of the file's: in a chat, what follows shows how to call it."""
    lines, own = code.split("\n"), set(text.split("\n"))
    names = {symbol.name for symbol in symbols.symbols(text) if not symbol.owner}
    ends = [
        node.end_lineno or 0
        for node in _statements(code)
        if isinstance(node, _Definition) or names.intersection(_names(node)) or lines[node.lineno - 1] in own
    ]
    return "\n".join(lines[: max(ends)]) if ends else code


def unseen(lines: list[str], shown: Set[str]) -> list[str]:
    """The lines that a model has not been shown. `shown` holds lines without their margins."""
    return [line for line in lines if line.strip() and line.strip() not in shown]


def merged(path: str, text: str, code: str, shown: Set[str]) -> str | None:
    """`text` with the definitions in `code` replaced or added, and the imports that they need.

    None if `code` holds none of the file's definitions, or if it is plainly all of the file.
    """
    merge, body = _Merge(path, text, code, shown), _statements(code)
    sent = {name for node in body for name in _names(node)}
    if not sent & {symbol.name for symbol in merge.symbols}:
        return None
    top = [symbol.name for symbol in merge.symbols if not symbol.owner]
    if sent.issuperset(top) and (merge.strays(body) or len(set(top)) < len(top)):
        return None
    lines = lines_of(text)
    # From the end, so that the line numbers hold. Additions at one place keep their order.
    for start, end, new in sorted(merge.splices(body, None), key=lambda splice: splice[:2])[::-1]:
        lines[start:end] = new
    text = "\n".join(lines) + "\n" * text.endswith("\n")
    for node in body:
        for line in single_imports(node) if isinstance(node, ast.Import | ast.ImportFrom) else ():
            text = hoist(text, line)[0]
    return text


def _statements(code: str) -> list[ast.stmt]:
    if tree := symbols.parsed(code):
        return tree.body
    try:
        (block,) = ast.increment_lineno(ast.parse(f"if 1:\n{code}"), -1).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    return block.body if isinstance(block, ast.If) else []


def _names(node: ast.stmt) -> list[str]:
    return [node.name] if isinstance(node, _Definition) else symbols.assigned(node)


def _first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])


def _decorators(node: ast.AST | None) -> set[str]:
    return set(map(ast.unparse, getattr(node, "decorator_list", [])))


def _first_argument(node: ast.AST | None) -> str:
    arguments = [*node.args.posonlyargs, *node.args.args] if isinstance(node, _Function) else []
    return arguments[0].arg if arguments else ""


def _margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _least_margin(lines: list[str]) -> str:
    return min(filter(None, (_margin(line) for line in lines if line.strip())), key=len, default="")


class _Merge:
    def __init__(self, path: str, text: str, code: str, shown: Set[str]) -> None:
        self.symbols = symbols.symbols(text)
        self._path, self._text, self._shown = path, text, shown
        self._old, self._new = lines_of(text), code.split("\n")
        tree = symbols.parsed(text)
        self._nodes = {node.lineno: node for node in (ast.walk(tree) if tree else ()) if isinstance(node, _Definition)}

    def strays(self, body: list[ast.stmt]) -> list[ast.stmt]:
        """The statements that are no definition, import, docstring or `...`, and that the file does not have."""
        return [
            node
            for node in body
            if not (_names(node) or isinstance(node, ast.Import | ast.ImportFrom | ast.Pass))
            and not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
            and "\n".join(self._new[node.lineno - 1 : node.end_lineno]).strip() not in self._text
        ]

    def splices(self, body: list[ast.stmt], owner: Symbol | None) -> Iterator[_Splice]:
        """A new definition goes after the one that it follows in `body`, or else before the first."""
        if strays := self.strays(body):
            raise Mistake(
                f"You have not seen all of {self._path}, so only its definitions can be replaced. Leave out "
                f"`{self._new[strays[0].lineno - 1].strip()[:80]}`, and add that with patch"
            )
        pairs = [(node, self._target(node, owner)) for node in body if _names(node)]
        targets = [target for _, target in pairs if target]
        if len(set(targets)) < len(targets):
            raise Mistake("That defines a name twice. Send only the new version")
        previous = None
        for node, target in pairs:
            if target:
                yield from self._replaced(node, target)
                previous = target
            else:
                yield self._added(node, previous, targets[0] if targets else None, owner)

    def _target(self, node: ast.stmt, owner: Symbol | None) -> Symbol | None:
        found = [symbol for symbol in self.symbols if symbol.name == _names(node)[0]]
        if owner:
            found = [
                symbol for symbol in found if symbol.owner == owner.name and owner.first < symbol.first <= owner.last
            ]
        elif isinstance(node, _Function):
            method = _first_argument(node) in ("self", "cls") or node.col_offset > 0
            fitting = [symbol for symbol in found if bool(symbol.owner) == method]
            # A static method at the margin, or a function that only looks like a method.
            alike = [item for item in found if _first_argument(self._nodes.get(item.first)) == _first_argument(node)]
            found = [item for item in alike if self._is_seen(item)] or fitting or alike
        else:
            found = [symbol for symbol in found if node.col_offset or not symbol.owner]
        for fits in (self._is_seen, lambda symbol: _decorators(self._nodes.get(symbol.first)) == _decorators(node)):
            found = list(filter(fits, found)) or found
        if len(found) > 1:
            places = ", ".join(str(symbol.first) for symbol in found[:5])
            raise Mistake(f"{self._path} defines {found[0].name} at lines {places}. Use patch on the one you mean")
        return found[0] if found else None

    def _is_seen(self, symbol: Symbol) -> bool:
        return not unseen(self._old[symbol.first - 1 : symbol.last], self._shown)

    def _replaced(self, node: ast.stmt, target: Symbol) -> Iterator[_Splice]:
        old, old_node = self._old[target.first - 1 : target.last], self._nodes.get(target.first)
        # A definition is shown from its own first line, so a decorator that was left out is kept.
        keeps = _decorators(node) <= _decorators(old_node)
        start = (target.first if keeps or old_node is None else _first_line(old_node)) - 1
        first = node.lineno if keeps else _first_line(node)
        new = self._moved(node, first, _margin(old[0]), old)
        new = self._with_docstring(new, node, first, old_node)
        lost = unseen(old, self._shown | {line.strip() for line in new})
        if lost and isinstance(node, ast.ClassDef) and target.kind == "class":
            if node.bases or not keeps:
                header = _first_line(old_node.body[0]) - 1 if old_node else target.first
                ends = [at for at in range(target.first, header + 1) if self._old[at - 1].split("#")[0].strip()]
                yield _Splice(
                    start, max(ends, default=target.first), _code_only(new[: _first_line(node.body[0]) - first])
                )
            yield from self.splices(node.body, target)
        elif lost and old[0].strip() in self._shown:
            whole = results.excerpt(self._path, target.first, old)
            raise Mistake(
                f"You have seen only part of {target.name}, and that would drop the rest. Use patch"
                + (f", or send all of it:\n{whole}" if len(whole) <= results.MAX_EXCERPT else "")
            )
        else:
            yield _Splice(start, target.last, new)

    def _with_docstring(self, new: list[str], node: ast.stmt, first: int, old: _Definition | None) -> list[str]:
        """Models leave out a function's docstring, or all but its start, to save words. The old one then stays."""
        if not (isinstance(node, _Function) and old and (whole := ast.get_docstring(old))):
            return new
        short, opening = ast.get_docstring(node), node.body[0]
        if not whole.startswith(short or "") or opening.lineno == node.lineno or old.body[0].lineno == old.lineno:
            return new
        kept, start = self._old[old.body[0].lineno - 1 : old.body[0].end_lineno], _first_line(opening) - first
        if _margin(kept[0]) != _margin(new[start]):
            return new
        end = start if short is None else (opening.end_lineno or 0) - first + 1
        while short is None and new[start - 1].strip()[:1] in ("", "#"):
            start = end = start - 1
        return [*new[:start], *kept, *new[end:]]

    def _added(self, node: ast.stmt, previous: Symbol | None, first: Symbol | None, owner: Symbol | None) -> _Splice:
        neighbour = previous or first
        is_member = owner or node.col_offset or _first_argument(node) in ("self", "cls")
        if neighbour and neighbour.owner and not (owner or (is_member and isinstance(node, _Function))):
            neighbour = next(s for s in self.symbols if not s.owner and s.first <= neighbour.first <= s.last)
        if neighbour:
            margin = _margin(self._old[neighbour.first - 1])
        else:
            margin = _least_margin(self._old[owner.first : owner.last]) if owner else ""
        lines = self._moved(node, _first_line(node), margin, [])
        gap = (
            [""] * (1 if margin else 2) * (isinstance(node, _Definition) or not neighbour or neighbour.kind != "value")
        )
        if neighbour and not previous:
            at = (_first_line(self._nodes[neighbour.first]) if neighbour.first in self._nodes else neighbour.first) - 1
            return _Splice(at, at, [*lines, *gap])
        at = neighbour.last if neighbour else owner.last if owner else len(self._old)
        return _Splice(at, at, [*gap, *lines])

    def _moved(self, node: ast.stmt, first: int, margin: str, old: list[str]) -> list[str]:
        """A statement's lines at another margin. The inside of a string moves only if it is a docstring, or was so."""
        lines = self._new[first - 1 : node.end_lineno]
        own = _margin(lines[0])
        if own == margin:
            return lines
        # Models often strip the margin of the first line alone.
        body = _least_margin(lines[1:])
        if not own and body and body == _least_margin(old[1:]):
            return [margin + lines[0], *lines[1:]]
        docstrings = {inner.value for inner in ast.walk(node) if isinstance(inner, ast.Expr)}
        strings = (inner for inner in ast.walk(node) if isinstance(inner, ast.Constant | ast.JoinedStr))
        fixed = {
            number
            for inner in strings
            if inner not in docstrings and _LONG_STRING.search(self._new[inner.lineno - 1])
            for number in range(inner.lineno + 1, (inner.end_lineno or 0) + 1)
        }
        moved = [margin + line.removeprefix(own) if line.strip() else line for line in lines]
        pairs = enumerate(zip(lines, moved, strict=True), first)
        return [line if number in fixed and shifted not in old else shifted for number, (line, shifted) in pairs]


def _code_only(lines: list[str]) -> list[str]:
    return [line for line in lines if line.split("#")[0].strip()]
