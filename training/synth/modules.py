"""Stretches of real modules that stand alone: some top-level statements, with the imports and definitions they use."""

import ast
import importlib.util
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from random import Random

from python_vibe.project import symbols

MAX_MODULE_BYTES = 200_000
MAX_LINES = 200
KEPT_PARSED = 512


@dataclass(frozen=True)
class Statement:
    node: ast.stmt
    # With the comments and blank lines above it.
    text: str
    binds: frozenset[str]
    uses: frozenset[str]


@lru_cache(maxsize=KEPT_PARSED)
def statements(path: Path) -> list[Statement]:
    """A module's top-level statements. None of them if it does not parse."""
    try:
        if path.stat().st_size > MAX_MODULE_BYTES:
            return []
        text = importlib.util.decode_source(path.read_bytes())
        with warnings.catch_warnings(action="error"):
            return list(_split(ast.parse(text).body, text.split("\n")))
    except (SyntaxError, ValueError, RecursionError, MemoryError, OSError):
        return []


def _split(body: list[ast.stmt], lines: list[str]) -> Iterator[Statement]:
    start = 0
    for node in body:
        end = node.end_lineno or node.lineno
        uses = frozenset(name.id for name in ast.walk(node) if isinstance(name, ast.Name))
        # Of statements that share a line, the first holds the text.
        yield Statement(node, "".join(f"{line}\n" for line in lines[start:end]), frozenset(_binds(node)), uses)
        start = end


def stretch(module: list[Statement], rng: Random) -> str:
    """Neighbouring statements, as many as fit. Empty if they would not parse, or leave a name undefined."""
    start = rng.randrange(len(module) or 1)
    text = ""
    for count in range(1, rng.randint(3, 12)):
        longer = with_needs(module, range(start, min(start + count, len(module))))
        if longer.count("\n") > MAX_LINES:
            break
        text = longer
    return text if symbols.parsed(text) and not symbols.undefined(text) else ""


def with_needs(module: list[Statement], wanted: Iterable[int]) -> str:
    kept: set[int] = set()
    fresh = set(wanted)
    while fresh:
        kept |= fresh
        used = frozenset().union(*(module[at].uses for at in fresh))
        fresh = {at for at, statement in enumerate(module) if statement.binds & used} - kept
    return "".join(module[at].text for at in sorted(kept)).lstrip("\n")


def _binds(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    else:
        for child in ast.iter_child_nodes(node):
            yield from _binds(child)
