"""Jupyter notebooks as text: each cell under a `# %%` line, without the outputs. Saving keeps all that is not shown."""

import hashlib
import json
import re
from difflib import SequenceMatcher
from typing import Any

from python_vibe.project.rules import Mistake

Json = dict[str, Any]
# A cell's type and its source.
Cell = tuple[str, str]

_MARK = re.compile(r"^# %%(?: \[(markdown|raw|code)\])?[ \t]*(?:\n|\Z)", re.MULTILINE)
# A line of a cell that looks like a mark is shown with one more #.
_LOOKALIKE = re.compile(r"^(?=#+ %%)", re.MULTILINE)
_ESCAPED = re.compile(r"^#(?=#+ %%)", re.MULTILINE)
_KERNEL = {"kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}}


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def as_cells(stored: str) -> str:
    """A notebook's JSON as cells. A damaged notebook is shown as it is, so that it can be mended."""
    if (notebook := _loaded(stored)) is None:
        return stored
    return "\n".join(
        f"# %%{'' if kind == 'code' else f' [{kind}]'}\n{_LOOKALIKE.sub('#', source)}\n"
        for kind, source in map(_cell, notebook["cells"])
    )


def as_json(path: str, text: str, stored: str) -> str:
    """The JSON for cells, laid out like the `stored` notebook. A cell that stays keeps its id, outputs and metadata."""
    notebook = _loaded(stored)
    if text.lstrip().startswith("{") or (notebook is None and stored.strip()):
        if notebook is not None:
            raise Mistake(f"{path} is edited as cells, not as JSON. Read it, then patch the lines that it shows")
        if _loaded(text) is None:
            raise Mistake(f'{path} would not be a notebook. Send valid JSON with a list of "cells"')
        return text
    notebook = notebook or {"cells": [], "metadata": _KERNEL, "nbformat": 4, "nbformat_minor": 5}
    old, new = notebook["cells"], _split(text)
    cells: list[Json] = []
    for _, old_start, old_end, start, end in SequenceMatcher(None, [*map(_cell, old)], new, False).get_opcodes():
        spare = old[old_start:old_end]
        for kind, source in new[start:end]:
            cells.append(_rewritten(_likest(spare, kind, source) or _blank(kind, notebook, text, len(cells)), source))
    indent = re.match(r"\{\r?\n([ \t]*)", stored or "{\n ")
    escaped = stored.isascii() and bool(re.search(r"(?<!\\)\\u(?!00[01])", stored))
    saved = json.dumps(notebook | {"cells": cells}, indent=indent[1] if indent else None, ensure_ascii=escaped)
    return saved + "\n" * (not stored or stored.endswith("\n"))


def _loaded(stored: str) -> Json | None:
    try:
        notebook = json.loads(stored)
        return notebook if isinstance(notebook["cells"], list) and all(map(_cell, notebook["cells"])) else None
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


def _cell(cell: Json) -> Cell:
    if cell["cell_type"] not in ("code", "markdown", "raw"):
        raise ValueError
    return cell["cell_type"], "".join(cell["source"]).replace("\r\n", "\n").replace("\r", "\n")


def _split(text: str) -> list[Cell]:
    before, *parts = _MARK.split(text)
    cells = [("code", before)] * bool(before.strip()) + list(zip(parts[::2], parts[1::2], strict=True))
    # Each cell is shown with a line end, and all but the last with a blank line.
    return [
        (kind or "code", _ESCAPED.sub("", source.removesuffix("\n").removesuffix("\n" * (number < len(cells)))))
        for number, (kind, source) in enumerate(cells, 1)
    ]


def _likest(spare: list[Json], kind: str, source: str) -> Json | None:
    """Take from `spare` the next cell of this type, if it is what the new text was made from."""
    for index, cell in enumerate(spare):
        if cell["cell_type"] == kind and SequenceMatcher(None, _cell(cell)[1], source).quick_ratio() > 0.5:
            return spare.pop(index)
    return None


def _blank(kind: str, notebook: Json, text: str, number: int) -> Json:
    cell: Json = {"cell_type": kind, "metadata": {}, "source": []}
    if kind == "code":
        cell |= {"execution_count": None, "outputs": []}
    # Ids are required from format 4.5, and forbidden before it.
    if notebook.get("nbformat_minor") not in (None, 0, 1, 2, 3, 4):
        cell["id"] = hashlib.sha256(f"{number} {text}".encode(errors="replace")).hexdigest()[:8]
    return dict(sorted(cell.items()))


def _rewritten(cell: Json, source: str) -> Json:
    if _cell(cell)[1] == source:
        return cell
    return cell | {"source": source if isinstance(cell["source"], str) else re.findall(r".*\n|.+", source)}
