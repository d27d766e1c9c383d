"""Imports that have nothing to import."""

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
    """Each name that `path` no longer has, with a line that still takes it from there."""
    gone = {symbol.name for symbol in symbols.symbols(before) if not symbol.owner} - names_in(after)
    if not gone or _DYNAMIC.search(after):
        return
    paths = workspace.files()
    modules = {_module(other) for other in [path, *filter(is_python, paths)]}
    index = Index(workspace, paths)
    for name in sorted(name for name in gone if (*_module(path), name) not in modules):
        for user, text in index.mentioning(name):
            lines = {line for spelt, line in _uses(text, name) if _source(spelt, user, modules) == _module(path)}
            yield from (Unbound(name, Hit(user, line, lines_of(text)[line - 1])) for line in sorted(lines))


def names_in(text: str) -> set[str]:
    """Those of the code, without its comments and strings."""
    if (tree := symbols.parsed(text)) is None:
        return set(re.findall(r"\w+", text))
    names = (getattr(node, field, None) for node in ast.walk(tree) for field in ("id", "name", "asname"))
    return {name.partition(".")[0] for name in names if name}


def _uses(text: str, name: str) -> Iterator[tuple[str, int]]:
    """The module as an import spells it, and the line, for each `from module import name` and `module.name`.

    Only imports at the top level count: one under `try` or `if` may be meant to fail.
    """
    if (tree := symbols.parsed(text)) is None:
        return
    bound: dict[str, str] = {}
    for node in tree.body:
        if isinstance(node, ast.Import):
            bound |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            yield from ((module, alias.lineno) for alias in node.names if alias.name == name)
            package = f"{module}." if node.module else module
            bound |= {alias.asname or alias.name: package + alias.name for alias in node.names}
    nodes = list(ast.walk(tree))
    shadowed = {node.arg for node in nodes if isinstance(node, ast.arg)}
    shadowed |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    for use in nodes:
        if isinstance(use, ast.Attribute) and use.attr == name and isinstance(use.ctx, ast.Load):
            owner = ast.unparse(use.value)
            if owner in bound and owner.partition(".")[0] not in shadowed:
                yield bound[owner], use.end_lineno or use.lineno


def _source(spelt: str, user: str, modules: set[tuple[str, ...]]) -> tuple[str, ...] | None:
    """The project's module that an import names: from the root, from `src`, or beside a script."""
    parts = list(filter(None, spelt.split(".")))
    folder = tuple(user.split("/")[:-1])
    if level := len(spelt) - len(spelt.lstrip(".")):
        return (*folder[: len(folder) - level + 1], *parts)
    starts = [(), ("src",)] if folder in modules else [folder, (), ("src",)]
    return next((module for start in starts if (module := (*start, *parts)) in modules), None)


def _module(path: str) -> tuple[str, ...]:
    return tuple(path.removesuffix(".py").removesuffix("/__init__").split("/"))
