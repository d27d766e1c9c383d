"""The text of each action's result: written by the runner, and by the dataset builder for other agents' calls."""

from collections.abc import Sequence
from typing import NamedTuple

MAX_ITEMS = 40
MAX_LINE = 200
MAX_OUTPUT = 4000


class Hit(NamedTuple):
    path: str
    line: int
    text: str


def excerpt(path: str, first: int, lines: Sequence[str], total: int | None = None) -> str:
    """Part of a file, without line numbers in the margin so that a patch can copy from it."""
    if not lines:
        return f"{path} is empty"
    last = first + len(lines) - 1
    return "\n".join([f"{path}:{first}-{last}" + (f" of {total}" if total and total > len(lines) else ""), *lines])


def hits(found: Sequence[Hit]) -> str:
    return listing([f"{hit.path}:{hit.line}: {hit.text.strip()[:MAX_LINE]}" for hit in found])


def listing(items: Sequence[str]) -> str:
    more = [f"({len(items) - MAX_ITEMS} more)"] if len(items) > MAX_ITEMS else []
    return "\n".join([*items[:MAX_ITEMS], *more]) or "No matches"


def written(path: str) -> str:
    return f"Wrote {path}"


def exited(status: int, output: str) -> str:
    output = output.strip()
    if len(output) > MAX_OUTPUT:
        output = f"{output[: MAX_OUTPUT // 4]}\n[...]\n{output[-MAX_OUTPUT * 3 // 4 :]}"
    return f"Exit {status}\n{output}".rstrip()


def error(message: str) -> str:
    return f"Error: {message}"
