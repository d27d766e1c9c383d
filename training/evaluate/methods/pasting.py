"""Putting the code blocks of a free-form reply into a project, as someone would paste them."""

import ast
import re
import textwrap
from collections.abc import Iterator

from python_vibe.drafting import CODE_BLOCK
from python_vibe.project.rules import is_test_file

_PATH = re.compile(r"(?<![\w./-])\w[\w-]*(?:/\w[\w.-]*)*\.py\b")
_IMPORTS = (ast.Import, ast.ImportFrom)


def readings(reply: str, files: dict[str, str], request: str) -> list[dict[str, str]]:
    """The project with each block as a whole file, and with each definition put in place of its namesake."""
    whole, merged = dict(files), dict(files)
    for lead, code in _blocks(reply):
        if not (body := _parse(code)):
            continue
        path = _target(lead, code, body, files, request)
        whole[path] = code
        merged[path] = _merge(merged[path], code, body) if path in files else code
    distinct = [merged] if merged == whole else [merged, whole]
    return [after for after in distinct if after != files]


def _blocks(reply: str) -> Iterator[tuple[str, str]]:
    """Each block with the text that leads up to it. A reply with no block may be bare code."""
    end = 0
    for match in CODE_BLOCK.finditer(reply):
        yield reply[end : match.start()], textwrap.dedent(match[3]).rstrip() + "\n"
        end = match.end()
    if not end and not all(isinstance(statement, ast.Expr) for statement in _parse(reply)):
        yield "", reply.rstrip() + "\n"


def _target(lead: str, code: str, body: list[ast.stmt], files: dict[str, str], request: str) -> str:
    names = set(filter(None, map(_name, body)))
    tests_only = bool(names) and all(name.lower().startswith("test") for name in names)
    python = [path for path in files if path.endswith(".py") and is_test_file(path) == tests_only]
    shared = {path: len(names & _definitions(files[path]).keys()) for path in python}
    labels = [*_PATH.findall(code.partition("\n")[0]), *reversed(_PATH.findall(lead))]
    if not labels and any(shared.values()):
        return max(shared, key=shared.__getitem__)
    for label in (*labels, *_PATH.findall(request)):
        if is_test_file(label) or not tests_only:
            return next((path for path in files if f"/{path}".endswith(f"/{label}")), label)
    return "test_reply.py" if tests_only else "reply.py"


def _merge(text: str, code: str, body: list[ast.stmt]) -> str:
    """Examples of use, which are neither imports nor definitions, are left out."""
    for statement in body:
        source, known = _source(code, statement), _definitions(text)
        lines = text.splitlines(keepends=True)
        old = known.get(_name(statement))
        if isinstance(statement, _IMPORTS):
            present = _parse(text)
            if ast.dump(statement) not in map(ast.dump, present):
                start = next((_first_line(node) for node in present if _name(node)), len(lines) + 1) - 1
                text = "".join([*lines[:start], source, *lines[start:]])
        elif isinstance(statement, ast.ClassDef) and old:
            text = _merge(text, code, statement.body)
        elif old:
            source = textwrap.indent(source, " " * old.col_offset)
            text = "".join([*lines[: _first_line(old) - 1], source, *lines[old.end_lineno :]])
        elif _name(statement):
            text += f"\n\n{source}"
    return text


def _definitions(text: str) -> dict[str, ast.stmt]:
    body = _parse(text)
    members = [member for node in body if isinstance(node, ast.ClassDef) for member in node.body]
    return {name: node for node in (*members, *body) if (name := _name(node))}


def _name(node: ast.stmt) -> str:
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return ""


def _source(code: str, node: ast.stmt) -> str:
    return textwrap.dedent("".join(code.splitlines(keepends=True)[_first_line(node) - 1 : node.end_lineno]))


def _first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _parse(code: str) -> list[ast.stmt]:
    try:
        return ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
