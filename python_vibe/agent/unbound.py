"""Undefined names, each with the import that it lacks or the name that was probably meant."""

import ast
import builtins
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher, get_close_matches
from functools import cached_property

from python_vibe.formats import results
from python_vibe.formats.results import Hit, Unbound
from python_vibe.project import import_lines, symbols
from python_vibe.project.search import Index
from python_vibe.project.text import lines_of
from python_vibe.project.workspace import Workspace

# One slip in a name of four letters scores 0.75.
LIKENESS = 0.74
# Each cure may take a search of the project.
MAX_CURES = 4


class Cures:
    """Reads the project at most once, and only if a name calls for it."""

    def __init__(self, workspace: Workspace, index: Index | None = None) -> None:
        self._workspace = workspace
        self._given = index

    def within(self, path: str, first: int, last: int) -> list[Unbound]:
        """For the undefined names in a stretch of a file."""
        text = self._workspace.read(path)
        names = {name: line for name, line in symbols.undefined(text).items() if first <= line <= last}
        return self.of(path, text, names)

    def of(self, path: str, text: str, names: Mapping[str, int], lost: frozenset[str] = frozenset()) -> list[Unbound]:
        """A name that the file has just `lost` gets no cure: it is being renamed or removed."""
        lines = lines_of(text) if names else []
        return [
            Unbound(
                name if name in lost or at >= MAX_CURES else self._cure(path, text, name),
                Hit(path, line, lines[line - 1]),
            )
            for at, (name, line) in enumerate(names.items())
        ]

    def _cure(self, path: str, text: str, name: str) -> str:
        """A slip of the hand is likelier than an import, unless the name is used as a module or differs in case."""
        unbound = symbols.undefined(text)
        own = set(_visible(text, unbound[name]))
        close = get_close_matches(name, {*own, *dir(builtins)} - unbound.keys(), cutoff=LIKENESS)
        near = max(close, key=lambda word: (SequenceMatcher(None, word, name).ratio(), word in own), default=None)
        line = import_lines.supplying(self._index, path, name)
        if line and near and near != name.lower():
            use = f"{name}." if line.startswith("import ") else f"{name}("
            line = line if use in lines_of(text)[unbound[name] - 1] else None
        return results.lacking(name, line) if line else results.meant(name, near)

    @cached_property
    def _index(self) -> Index:
        return self._given or Index(self._workspace, self._workspace.files())


def _visible(text: str, line: int) -> Iterator[str]:
    """The module's own names, and those of the definition around a line."""
    yield from (symbol.name for symbol in symbols.symbols(text) if not symbol.owner)
    around = symbols.enclosing(text, line)
    first, last = (around.first, around.last) if around else (1, line)
    for node in ast.walk(symbols.parsed(text) or ast.Pass()):
        if isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, ast.Name | ast.arg) and first <= node.lineno <= last:
            yield node.id if isinstance(node, ast.Name) else node.arg
