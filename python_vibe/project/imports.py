"""Imports in other files that a change has left with nothing to import."""

import ast
import re
from collections.abc import Iterator

from python_vibe.project import symbols
from python_vibe.project.rules import is_python
from python_vibe.project.search import Index
from python_vibe.project.workspace import Workspace

# With these, a module may offer a name that its text lacks.
_DYNAMIC = re.compile(r"import \*|__getattr__|globals\(\)")


def stranded(workspace: Workspace, path: str, before: str, after: str) -> Iterator[tuple[str, str]]:
    """Each name that `path` no longer has, with a file that still imports it from there."""
    words = set(re.findall(r"\w+", after))
    gone = {symbol.name for symbol in symbols.symbols(before) if not symbol.owner} - words
    if not gone or _DYNAMIC.search(after):
        return
    paths = workspace.files()
    modules = {_module(other) for other in [path, *filter(is_python, paths)]}
    index = Index(workspace, paths)
    for name in sorted(name for name in gone if (*_module(path), name) not in modules):
        for user, text in index.mentioning(name):
            if any(_source(node, user, modules) == _module(path) for node in _importing(text, name)):
                yield name, user


def _importing(text: str, name: str) -> Iterator[ast.ImportFrom]:
    """Only at the top level: an import under `try` or `if` may be meant to fail."""
    tree = symbols.parsed(text)
    for node in tree.body if tree else ():
        if isinstance(node, ast.ImportFrom) and any(alias.name == name for alias in node.names):
            yield node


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
