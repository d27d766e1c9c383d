"""Pieces of a project's files as a model is shown them."""

import re
from itertools import accumulate, takewhile

from python_vibe.formats import results
from python_vibe.project.rules import Refused
from python_vibe.project.text import lines_of
from python_vibe.project.workspace import Workspace

# The characters of a definition that are shown unasked, at about four to a token.
PIECE = 900
# Not an index such as `rows[0]`, nor a Markdown link.
ATTACHMENT = re.compile(r"(?<![\w\])])\[([^\[\]:\n]{1,300}?)(?::(\d{1,9})(?:-(\d{1,9}))?)?\](?!\()")
_FILE_NAME = re.compile(
    r"[\w./\\-]+\.(?:pyi?|md|rst|txt|toml|json|ya?ml|cfg|ini|sh|env)|[\w./\\-]*\.env", re.IGNORECASE
)


def attachments(workspace: Workspace, text: str) -> list[str]:
    """An excerpt for each `[file.py]` or `[file.py:10-20]` in `text`. Other brackets are left alone."""
    found = []
    for match in ATTACHMENT.finditer(text):
        name, first, last = match.groups()
        if _FILE_NAME.fullmatch(name) or workspace.is_file(name):
            span = (int(first), int(last or first)) if first else (1, None)
            found.append(show(workspace, name, *span))
    return list(dict.fromkeys(found))


def show(workspace: Workspace, path: str, first: int = 1, last: int | None = None, limit: int | None = None) -> str:
    """Lines of a file, as many as fit in `limit` characters, headed by their numbers and the file's length."""
    path = workspace.relative(path)
    lines = lines_of(workspace.read(path))
    first = max(first, 1)
    if lines and (first > len(lines) or (last is not None and last < first)):
        raise Refused(f"{path} has lines 1-{len(lines)}")
    return results.excerpt(path, first, fitting(lines[first - 1 : last], limit), len(lines))


def show_span(workspace: Workspace, path: str, first: int, last: int, limit: int) -> str:
    """A definition from its own first line, saying where it ends if that is not shown."""
    shown = fitting(lines_of(workspace.read(path, glance=True))[first - 1 : last], limit)
    return results.excerpt(path, first, shown) + (f"\n{results.continues(last)}" if first + len(shown) <= last else "")


def fitting(lines: list[str], limit: int | None) -> list[str]:
    if limit is None or not lines:
        return lines
    count = sum(1 for _ in takewhile(lambda used: used <= limit, accumulate(len(line) + 1 for line in lines)))
    return lines[:count] or [f"{lines[0][:limit]} [...]"]
