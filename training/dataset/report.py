"""Showing a build's counts, and one example with its supervised tokens."""

from collections.abc import Mapping
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from python_vibe.commands.printable import printable
from python_vibe.errors import UserError
from python_vibe.formats.trace import read_jsonl
from training.dataset.splits import SYNTHETIC
from training.dataset.stats import Stats
from training.examples import Row, encode


def print_stats(stats: Stats) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    sources = _table("source", "traces", "kept", "train rows")
    translated = stats.style == "protocol" and any(source.calls for source in stats.sources.values())
    for heading in ("calls", "translated") if translated else ():
        sources.add_column(heading, justify="right", max_width=22)
    for name, source in sorted(stats.sources.items()):
        cells = [printable(name), *map(str, (source.traces, source.kept, source.train_rows))]
        if translated and source.calls:
            cells += [str(source.calls), f"{source.translated}/{source.calls} ({source.translated / source.calls:.0%})"]
        sources.add_row(*cells)
    splits = _table("split", "rows", "tokens", "supervised")
    for name, size in stats.splits.items():
        splits.add_row(name, f"{size.rows:,}", f"{size.tokens:,}", f"{size.supervised_tokens:,}")
    console.print(sources, "", splits, "", sep="\n")
    print(own_share(stats))
    print(f"No {stats.split_by} is in two splits.")
    print("Traces dropped:", _reasons(stats.dropped))
    print("Turns without loss:", _reasons(stats.no_loss))
    if translated:
        print("Calls not translated:", _reasons(stats.untranslated))


def own_share(stats: Stats) -> str:
    """How much of the learned text is the user's own. Empty for a dataset that did not count it."""
    learned = {name: source.train_supervised_tokens for name, source in stats.sources.items()}
    if not (total := sum(learned.values())):
        return ""
    if not (own := total - learned.get(SYNTHETIC, 0)):
        return "None of the text that the model learns is from your own sessions: all of it is synthetic."
    share = "All" if own == total else f"{min(max(own / total, 0.001), 0.999):.1%}"
    return (
        f"{share} of the text that the model learns is from your own sessions "
        f"({own:,} of {total:,} supervised tokens in train)."
    )


def example_spans(path: Path, number: int, tokenizer: Any) -> list[tuple[str, bool]]:
    """The text of one row as the model sees it, cut where supervision starts and stops."""
    found = next(islice(read_jsonl(path, Row, "a row of messages"), number - 1, None), None)
    if found is None:
        raise UserError(f"{path} has fewer than {number} rows. Give --show a smaller number.")
    example = encode(found[1], tokenizer)
    runs = groupby(zip(example.ids, example.mask, strict=True), key=lambda token: token[1])
    decode = tokenizer.backend_tokenizer.decode
    return [(decode([id for id, _ in run], skip_special_tokens=False), supervised) for supervised, run in runs]


def print_example(spans: list[tuple[str, bool]]) -> None:
    """Supervised text is green, or stands between marks where there is no colour."""
    console = Console(soft_wrap=True)
    coloured = console.color_system is not None and not console.no_color
    text = Text()
    for span, supervised in spans:
        marked = f"[[{span}]]" if supervised and not coloured else span
        text.append(printable(marked), style="green" if supervised else "dim")
    console.print(text)


def _table(first: str, *numbers: str) -> Table:
    table = Table(first, box=None, pad_edge=False)
    for heading in numbers:
        table.add_column(heading, justify="right")
    return table


def _reasons(counts: Mapping[str, int]) -> str:
    return "".join(f"\n{counts[reason]:7}  {reason}" for reason in sorted(counts, key=lambda r: -counts[r])) or "none"
