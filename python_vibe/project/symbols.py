"""What one Python file defines, uses and leaves undefined."""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

NO_LITERAL = object()
_BLOCKS = (ast.If, ast.Try, ast.TryStar, ast.With, ast.ExceptHandler)
_HEADER = re.compile(r"([ \t]*)(?:async )?(def|class) +(\w+)")


class Symbol(NamedTuple):
    name: str
    kind: Literal["def", "class", "value"]
    # The class that holds it, or "" at the top of the module.
    owner: str
    first: int
    last: int


@lru_cache(maxsize=16)
def parsed(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def literal(text: str) -> object:
    """The value that a text spells out, or NO_LITERAL."""
    match parsed(text.strip()):
        case ast.Module(body=[ast.Expr(value=node)]):
            try:
                return ast.literal_eval(node)
            except (ValueError, TypeError):
                pass
    return NO_LITERAL


def symbols(text: str) -> list[Symbol]:
    """Functions, classes, methods and values at module or class level, in order."""
    tree = parsed(text)
    return list(_defined(tree, "") if tree else _by_indentation(text))


def enclosing(text: str, line: int) -> Symbol | None:
    """The innermost symbol that holds a line."""
    return next((symbol for symbol in reversed(symbols(text)) if symbol.first <= line <= symbol.last), None)


def first_use(text: str, name: str) -> int | None:
    """The first line whose code, not a comment or a string, has `name`."""
    if (tree := parsed(text)) is None:
        return None
    lines = (
        getattr(node, "end_lineno" if isinstance(node, ast.Attribute) else "lineno", 0)
        for node in ast.walk(tree)
        if name in (getattr(node, "id", None), getattr(node, "attr", None), getattr(node, "arg", None))
        or (isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) and node.name == name)
    )
    return min(lines, default=None)


@lru_cache(maxsize=16)
def undefined(text: str) -> dict[str, int]:
    """Names that are used and never bound, each with the first line that uses it."""
    from pyflakes.checker import Checker
    from pyflakes.messages import UndefinedExport, UndefinedName

    if (tree := parsed(text)) is None:
        return {}
    try:
        with warnings.catch_warnings(action="ignore"):
            messages = Checker(tree, builtins=["__path__"]).messages
    except RecursionError:
        return {}
    found = [message for message in messages if isinstance(message, UndefinedName | UndefinedExport)]
    names: dict[str, int] = {}
    for message in sorted(found, key=lambda message: message.lineno):
        names.setdefault(message.message_args[0], message.lineno)
    return names


def _defined(parent: ast.AST, owner: str) -> Iterator[Symbol]:
    # Not recursive, since each `elif` of a long chain lies one level deeper.
    pending = list(ast.iter_child_nodes(parent))[::-1]
    while pending:
        if isinstance(node := pending.pop(), _BLOCKS):
            pending += list(ast.iter_child_nodes(node))[::-1]
        elif isinstance(node, ast.stmt):
            lines = node.lineno, node.end_lineno or node.lineno
            if isinstance(node, ast.ClassDef):
                yield Symbol(node.name, "class", owner, *lines)
                yield from _defined(node, node.name)
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                yield Symbol(node.name, "def", owner, *lines)
            else:
                yield from (Symbol(name, "value", owner, *lines) for name in assigned(node))


def assigned(node: ast.stmt) -> list[str]:
    """The names that an assignment binds."""
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    parts = [part for target in targets for part in getattr(target, "elts", [target])]
    return [part.id for part in parts if isinstance(part, ast.Name)]


def _by_indentation(text: str) -> list[Symbol]:
    """A good guess for a file that does not parse, which is just the file that a task is likely to be about."""
    found: list[Symbol] = []
    unclosed: list[tuple[int, int]] = []
    for number, line in enumerate(text.split("\n"), 1):
        if not (code := line.lstrip()) or code[0] in "#)]}":
            continue
        depth = len(line) - len(code)
        while unclosed and unclosed[-1][0] >= depth:
            unclosed.pop()
        if header := _HEADER.match(line):
            owner = found[unclosed[-1][1]].name if unclosed else ""
            unclosed.append((depth, len(found)))
            found.append(Symbol(header[3], "def" if header[2] == "def" else "class", owner, number, number))
        for _, index in unclosed:
            found[index] = found[index]._replace(last=number)
    return found
