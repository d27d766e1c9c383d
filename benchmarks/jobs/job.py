"""A row of the table, and the command that it times at one size."""

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from benchmarks.jobs.inputs import Inputs
from benchmarks.measure import Argv, environment, measure
from tests.support.hub import TOKEN, Hub


@dataclass(frozen=True)
class Job:
    """It runs in an empty folder, which is also its home."""

    argv: Argv
    env: Mapping[str, str] = field(default_factory=dict)
    piped: Path | None = None
    filters: bool = False


class Row(NamedTuple):
    # Prepares the job for a size in that folder and yields it, with any servers up meanwhile.
    prepare: Callable[[Inputs, int, Path], Iterator[Job]]
    small: int
    large: int
    unit: str
    # The row that this one is a peer of.
    beside: str = ""


def python(module: str, *arguments: object) -> list[str]:
    return [sys.executable, "-m", module, *map(str, arguments)]


def run_untimed(prepared: Iterator[Job], home: Path) -> None:
    """For a job whose result is another's input."""
    for job in prepared:
        measure(job.argv, environment(home), home)


def hub_settings(hub: Hub, home: Path) -> dict[str, str]:
    settings = hub.environment(home / "hub", TOKEN)
    return {name: value for name, value in settings.items() if name.startswith(("HF_", "no_proxy"))}
