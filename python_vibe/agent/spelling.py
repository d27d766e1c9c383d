"""Undefined names in a stretch of code, each with the name that was probably meant."""

import ast
import builtins
import sys
from collections.abc import Iterator
from difflib import get_close_matches

from python_vibe.formats import results
from python_vibe.formats.results import Hit, Unbound
from python_vibe.project import symbols
from python_vibe.project.text import lines_of

# One slip in a name of four letters scores 0.75.
LIKENESS = 0.74


def undefined_names(path: str, text: str, first: int, last: int) -> list[Unbound]:
    unbound = symbols.undefined(text)
    if not (names := [name for name, line in unbound.items() if first <= line <= last][: results.MAX_ITEMS]):
        return []
    known = sorted({*_visible(text, first, last), *dir(builtins)} - unbound.keys())
    uses = [Hit(path, unbound[name], lines_of(text)[unbound[name] - 1]) for name in names]
    return [Unbound(results.meant(name, _likest(name, known)), use) for name, use in zip(names, uses, strict=True)]


def _likest(name: str, known: list[str]) -> str | None:
    """A module's name is not misspelt: it lacks its import."""
    if name in sys.stdlib_module_names:
        return None
    return next(iter(get_close_matches(name, known, n=1, cutoff=LIKENESS)), None)


def _visible(text: str, first: int, last: int) -> Iterator[str]:
    yield from (symbol.name for symbol in symbols.symbols(text) if not symbol.owner)
    for node in ast.walk(symbols.parsed(text) or ast.Pass()):
        if isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, ast.Name | ast.arg) and first <= node.lineno <= last:
            yield node.id if isinstance(node, ast.Name) else node.arg
