"""Printing rows as aligned columns that fit the terminal."""

import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence

from rich.cells import cell_len, set_cell_size

from python_vibe.commands.printable import printable

_GAP = "  "
# A longer cell pushes the rest of its own row aside, not the whole column.
_MAX_PADDED = 50
_MIN_WIDTH = 4


def terminal_width() -> int | None:
    """The columns of standard output, or None for a file or a pipe."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def one_line(text: str) -> str:
    return printable(text).replace("\n", " ").replace("\t", " ")


def clipped(text: str, width: int | None) -> str:
    """`text` in at most `width` columns of a terminal."""
    return text if width is None or cell_len(text) <= width else set_cell_size(text, max(width - 1, 0)) + "…"


def print_table(rows: Iterable[Sequence[object]], shares: Mapping[int, float] | None = None) -> None:
    """Print rows, the first being the header. An empty cell shows as a dash.

    `shares` names by index the columns that may be cut to fit a terminal, with the share of the room that each gets.
    """
    cells = [[one_line(str(value)) or "-" for value in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    if shares and (room := terminal_width()):
        widths = _fitted(widths, shares, room)
        cells = [list(map(clipped, row, widths)) for row in cells]
    else:
        widths = [min(width, _MAX_PADDED) for width in widths]
    for row in cells:
        print(
            _GAP.join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        )


def _fitted(widths: list[int], shares: Mapping[int, float], room: int) -> list[int]:
    widths = [min(width, room) if index in shares else width for index, width in enumerate(widths)]
    for _ in range(sum(widths) + len(_GAP) * (len(widths) - 1) - room):
        if cuttable := [index for index in shares if widths[index] > _MIN_WIDTH]:
            widths[max(cuttable, key=lambda index: widths[index] / shares[index])] -= 1
    return widths
