"""The import that a name lacks, and the place for it in a file."""

import ast
import re
import sys
from importlib import import_module
from itertools import islice

from python_vibe.project import symbols
from python_vibe.project.search import Index

# Standard modules whose names are commonly imported one by one. An earlier one wins.
_COMMON = ("pathlib", "collections", "dataclasses", "functools", "decimal", "datetime", "enum", "typing", "itertools")
_MAX_USERS = 3
_LEADING_IMPORTS = re.compile(r"(?:\n*(?:import [^\n]+|from \S+ import (?:\([^()]*\)|[^\n(]+))(?:\n|\Z))+")

_Import = ast.Import | ast.ImportFrom


def dotted(path: str) -> str:
    """The name under which a project's file is imported."""
    return path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def from_project(index: Index, path: str, name: str) -> str | None:
    """How other files than `path` import the name, or else an import from the one file that defines it."""
    for other, text in islice(index.mentioning(name), _MAX_USERS + 1):
        for node in _imports(text) if other != path else []:
            if not getattr(node, "level", 0) and (line := _single_imports(node).get(name)):
                return line
    homes = {item.path for item in index.definitions(name) if not item.symbol.owner} - {path}
    if len(homes) == 1 and all(map(str.isidentifier, (module := dotted(*homes)).split("."))):
        return f"from {module} import {name}"
    return None


def standard_module(name: str) -> str | None:
    return f"import {name}" if name in sys.stdlib_module_names else None


def standard_member(name: str) -> str | None:
    return next((f"from {home} import {name}" for home in _COMMON if name in _offered(home)), None)


def hoist(text: str, addition: str) -> tuple[str, str]:
    """Move the imports that open `addition` to where `text` has its own, if the code needs them.

    Returns the text and what is left to append. An import that no code uses stays, since it may be meant to come last.
    """
    opening = _LEADING_IMPORTS.match(addition)
    if not (opening and text.strip() and symbols.parsed(text) and (wanted := _imports(opening[0]))):
        return text, addition
    rest = addition[opening.end() :].lstrip("\n")
    needed = symbols.undefined(f"{text}\n{rest}")
    present = {line for node in _imports(text) for line in _single_imports(node).values()}
    new = {line: name for node in wanted for name, line in _single_imports(node).items() if line not in present}
    bound = {line: name.partition(".")[0] for line, name in new.items()}
    if new and not needed.keys() & bound.values():
        return text, addition
    for line, name in bound.items():
        text = _inserted(text, line, symbols.undefined(text).get(name, sys.maxsize))
    return text, rest


def _inserted(text: str, line: str, first_use: int) -> str:
    """Among the imports above the first use and the first definition: plain ones go before `from` ones."""
    tree, lines = symbols.parsed(text), text.removesuffix("\n").split("\n")
    assert tree
    limit = min([first_use, *(symbol.first for symbol in symbols.symbols(text) if symbol.kind != "value")])
    above = [node for node in _imports(text) if _line_end(tree, node.lineno) < limit]
    early = [node for node in above if isinstance(node, ast.Import) or node.module == "__future__"]
    if before := early if line.startswith("import ") else above:
        lines.insert(_line_end(tree, before[-1].lineno), line)
    elif above:
        lines.insert(_line_end(tree, above[0].lineno - 1), line)
    else:
        at = _header_length(lines) if ast.get_docstring(tree) is None else _line_end(tree, tree.body[0].lineno)
        rest = "\n".join(lines[at:]).lstrip("\n")
        gap = "\n\n\n" if re.match(r"(?:#.*\n)*(?:def |class |async |@)", rest) else "\n\n"
        lines[at:] = [*[""] * bool(at), f"{line}{gap}{rest}" if rest else line]
    return "\n".join(lines) + "\n"


def _line_end(tree: ast.Module, line: int) -> int:
    """The last line of whatever statements have begun by this one. Semicolons may chain them."""
    for node in tree.body:
        line = max(line, node.end_lineno or 0) if node.lineno <= line else line
    return line


def _header_length(lines: list[str]) -> int:
    """Opening comments are the file's own, unless code follows them at once. A `#!` or coding line always is."""
    length = next((at for at, line in enumerate(lines) if not line.startswith("#")), len(lines))
    if lines[length : length + 1] in ([], [""]):
        return length
    return max(
        (at for at, line in enumerate(lines[: min(length, 2)], 1) if re.search(r"^#!|coding[:=]", line)), default=0
    )


def _imports(text: str) -> list[_Import]:
    tree = symbols.parsed(text)
    return [node for node in tree.body if isinstance(node, _Import)] if tree else []


def _single_imports(node: _Import) -> dict[str, str]:
    """Each name that a statement imports, with a statement for that name alone."""
    start = f"from {'.' * node.level}{node.module or ''} " if isinstance(node, ast.ImportFrom) else ""
    return {alias.asname or alias.name: f"{start}import {ast.unparse(alias)}" for alias in node.names}


def _offered(home: str) -> list[str]:
    module = import_module(home)
    return getattr(module, "__all__", None) or [name for name in dir(module) if not name.startswith("_")]
