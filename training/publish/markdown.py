"""The pieces of a card."""

from collections.abc import Iterable, Sequence
from typing import Any

import yaml


def card(metadata: dict[str, Any], *blocks: str) -> str:
    front = yaml.safe_dump(metadata, sort_keys=False)
    return f"---\n{front}---\n\n" + "\n\n".join(filter(None, blocks)) + "\n"


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def fenced(language: str, *lines: str) -> str:
    return "\n".join([f"```{language}", *lines, "```"])


def literal(text: str) -> str:
    """Text from elsewhere, which must not be read as Markdown or HTML."""
    return f"`{' '.join(text.replace('`', ' ').replace('|', ' ').split())}`"
