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
_LEADING_IMPORTS = re.compile(r"(?:\n*(?:import [^\n;#]+|from \S+ import (?:\([^()#]*\)|[^\n(;#]+))(?:\n|\Z))+")

_Import = ast.Import | ast.ImportFrom


def dotted(path: str) -> str:
    """The name under which a project's file is imported."""
    return path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def supplying(index: Index, path: str, name: str) -> str | None:
    return from_project(index, path, name) or from_standard_library(name)


def from_project(index: Index, path: str, name: str) -> str | None:
    """How other files than `path` import the name, or else an import from the one file that defines it."""
    for other, text in islice(index.mentioning(name), _MAX_USERS + 1):
        for node in _imports(text) if other != path else []:
            for line, bound in single_imports(node).items():
                if bound == name and not line.startswith("from ."):
                    return line
    homes = {item.path for item in index.definitions(name) if not item.symbol.owner} - {path}
    if len(homes) == 1 and all(map(str.isidentifier, (module := dotted(*homes)).split("."))):
        return f"from {module} import {name}"
    return None


def from_standard_library(name: str) -> str | None:
    if name in sys.stdlib_module_names:
        return f"import {name}"
    return next((f"from {home} import {name}" for home in _COMMON if name in _offered(home)), None)


def hoist(text: str, addition: str) -> tuple[str, str]:
    """Move the imports that open `addition` to where `text` has its own. Returns it, and what is left to append.

    They stay if one of them defines no missing name, or if they may have to follow something that the file does.
    """
    opening, tree = _LEADING_IMPORTS.match(addition), symbols.parsed(text)
    if not (opening and tree and tree.body and (wanted := _imports(opening[0]))):
        return text, addition
    rest = addition[opening.end() :].lstrip("\n")
    present = {line for node in _imports(text) for line in single_imports(node)}
    new = {line: name for node in wanted for line, name in single_imports(node).items() if line not in present}
    uses = symbols.undefined(text)
    needed = uses.keys() | symbols.undefined(f"{text}\n{rest}").keys()
    late = any(name not in uses and not _is_standard(line) for line, name in new.items()) and _calls(tree.body)
    if late or rest[:1].isspace() or not needed.issuperset(new.values()):
        return text, addition
    if new:
        first_use = min(uses.get(name, sys.maxsize) for name in new.values())
        text = _inserted(text, tree, list(new), first_use)
    return text, rest


def _is_standard(line: str) -> bool:
    return line.split()[1].partition(".")[0] in sys.stdlib_module_names


def _calls(body: list[ast.stmt]) -> bool:
    """Whether these statements call anything as they are run, their definitions aside."""
    plain = (node for node in body if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef))
    return any(isinstance(inner, ast.Call) for node in plain for inner in ast.walk(node))


def _inserted(text: str, tree: ast.Module, new: list[str], first_use: int) -> str:
    """Above the first use and definition, but below a call such as `sys.path.insert`. Plain imports go first."""
    lines = text.removesuffix("\n").split("\n")
    limit = min([first_use, *(symbol.first for symbol in symbols.symbols(text) if symbol.kind != "value")])
    head = [node for node in tree.body if _line_end(tree, node.lineno) < limit]
    above = [node for node in head if isinstance(node, _Import)]
    before: list[ast.stmt] = [*above]
    if not all(map(_is_standard, new)):
        before = [node for node in head if node in above or (isinstance(node, ast.Expr | ast.If) and _calls([node]))]
    elif all(line.startswith("import ") for line in new):
        before = [node for node in above if isinstance(node, ast.Import) or node.module == "__future__"]
    if before or above:
        at = _line_end(tree, before[-1].lineno if before else above[0].lineno - 1)
        lines[at:at] = new
    else:
        at = _header_length(lines) if ast.get_docstring(tree) is None else _line_end(tree, tree.body[0].lineno)
        rest = "\n".join(lines[at:]).lstrip("\n")
        gap = 2 if re.match(r"(?:#.*\n)*(?:def |class |async |@)", rest) else 1
        lines[at:] = [*[""] * bool(at), *new, *([*[""] * gap, rest] if rest else [])]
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


def single_imports(node: _Import) -> dict[str, str]:
    """A statement for each of the imports that this one makes, with the name that it binds."""
    start = f"from {'.' * node.level}{node.module or ''} " if isinstance(node, ast.ImportFrom) else ""
    return {f"{start}import {ast.unparse(alias)}": alias.asname or alias.name.split(".")[0] for alias in node.names}


def _offered(home: str) -> list[str]:
    module = import_module(home)
    return getattr(module, "__all__", None) or [name for name in dir(module) if not name.startswith("_")]
