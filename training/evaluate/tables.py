"""A suite's figures as rows of text, for a terminal or a page."""

from training.evaluate.figures import HEADINGS, Rate, SuiteFigures

Rows = list[list[str]]


def totals(suite: SuiteFigures) -> Rows:
    columns = suite.totals.values()
    rows = [[HEADINGS[name], *(str(getattr(figures, name)) for figures in columns)] for name in _shown(suite)]
    return [["all tasks", *suite.totals], *rows]


def solved_by_kind(suite: SuiteFigures) -> Rows:
    rows = [[kind, *(str(figures.solved) for figures in columns.values())] for kind, columns in suite.kinds.items()]
    return [["solved", *suite.totals], *rows]


def by_kind(suite: SuiteFigures, label: str) -> Rows:
    """One model's other figures."""
    names = [name for name in _shown(suite) if name != "solved"]
    rows = [[label, *(HEADINGS[name] for name in names)]]
    for kind, columns in suite.kinds.items():
        cells = [getattr(columns[label], name) for name in names]
        rows.append([kind, *(cell.percent if isinstance(cell, Rate) else str(cell) for cell in cells)])
    return rows


def as_text(suite: SuiteFigures) -> str:
    *_, tested = suite.totals
    details = [solved_by_kind(suite), by_kind(suite, tested)] if len(suite.kinds) > 1 else []
    heading = f"{suite.name}: {suite.tasks} task{'s' * (suite.tasks != 1)}, with 95% confidence intervals in brackets"
    return "\n\n".join([heading, *map(_aligned, [totals(suite), *details])])


def _shown(suite: SuiteFigures) -> list[str]:
    """Most models are never unsure."""
    ever = any(figures.unsure.count for figures in suite.totals.values())
    return [name for name in HEADINGS if ever or not name.startswith("unsure")]


def _aligned(rows: Rows) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows)
