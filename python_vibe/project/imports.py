"""Imports in other files that a change has left with nothing to import."""

import ast
import re
from collections.abc import Iterator

from python_vibe.formats.results import Hit, Unbound
from python_vibe.project import symbols
from python_vibe.project.rules import is_python
from python_vibe.project.search import Index
from python_vibe.project.text import lines_of
from python_vibe.project.workspace import Workspace

# With these, a module may offer a name that its text lacks.
_DYNAMIC = re.compile(r"import \*|__getattr__|globals\(\)")


def stranded(workspace: Workspace, path: str, before: str, after: str) -> Iterator[Unbound]:
    """Each name that `path` no longer has, with a line that still imports it from there."""
    gone = {symbol.name for symbol in symbols.symbols(before) if not symbol.owner} - _names_in(after)
    if not gone or _DYNAMIC.search(after):
        return
    paths = workspace.files()
    modules = {_module(other) for other in [path, *filter(is_python, paths)]}
    index = Index(workspace, paths)
    for name in sorted(name for name in gone if (*_module(path), name) not in modules):
        for user, text in index.mentioning(name):
            for node, line in _importing(text, name):
                if _source(node, user, modules) == _module(path):
                    yield Unbound(name, Hit(user, line, lines_of(text)[line - 1]))


def _names_in(text: str) -> set[str]:
    """Those of the code, without its comments and strings."""
    if (tree := symbols.parsed(text)) is None:
        return set(re.findall(r"\w+", text))
    names = (getattr(node, field, None) for node in ast.walk(tree) for field in ("id", "name", "asname"))
    return {name.partition(".")[0] for name in names if name}


def _importing(text: str, name: str) -> Iterator[tuple[ast.ImportFrom, int]]:
    """Only at the top level: an import under `try` or `if` may be meant to fail."""
    tree = symbols.parsed(text)
    for node in tree.body if tree else ():
        if isinstance(node, ast.ImportFrom):
            yield from ((node, alias.lineno) for alias in node.names if alias.name == name)


def _source(node: ast.ImportFrom, user: str, modules: set[tuple[str, ...]]) -> tuple[str, ...] | None:
    """The project's module that an import names: from the root, from `src`, or beside a script."""
    parts = node.module.split(".") if node.module else []
    folder = tuple(user.split("/")[:-1])
    if node.level:
        return (*folder[: len(folder) - node.level + 1], *parts)
    starts = [(), ("src",)] if folder in modules else [folder, (), ("src",)]
    return next((module for start in starts if (module := (*start, *parts)) in modules), None)


def _module(path: str) -> tuple[str, ...]:
    return tuple(path.removesuffix(".py").removesuffix("/__init__").split("/"))
