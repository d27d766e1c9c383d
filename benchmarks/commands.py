"""Each command, the server and each engine, as whole processes on a terminal, at a small and a large size."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest

from benchmarks.jobs import engines, runner, stages
from benchmarks.jobs.inputs import Inputs
from benchmarks.jobs.job import Row
from benchmarks.measure import Failed, environment, print_table
from benchmarks.terminal import Silence, on_terminal
from python_vibe.console import Parser, exit_status, positive, say

ROWS = stages.ROWS | runner.ROWS | engines.ROWS
LONGEST_SILENCE = 2
HEADER = ("Job", "Size", "Seconds", "CPU-seconds", "Peak MB", "Longest silence, s", "Time grew", "Faults")
# The tests' helpers skip or fail when a program or library is missing.
_SETBACKS = (Exception, Failed, pytest.skip.Exception, pytest.fail.Exception)


class Figures(NamedTuple):
    size: int
    seconds: float
    cpu_seconds: float
    peak_mb: float
    silence: Silence


def figures_of(row: Row, size: int, inputs: Inputs) -> Figures:
    with tempfile.TemporaryDirectory() as folder, contextmanager(row.prepare)(inputs, size, Path(folder)) as job:
        home, (before, _) = Path(folder), _servers()
        run, silence = on_terminal(job.argv, environment(home) | job.env, home, piped=job.piped, filters=job.filters)
        after, resident = _servers()
    return Figures(size, run.seconds, run.cpu_seconds + after - before, max(run.peak_mb, resident), silence)


def _servers() -> tuple[float, float]:
    """The CPU time so far of the processes that were started to serve a job, and the memory of the largest."""
    seconds, resident = 0.0, 0.0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            seconds, resident = seconds + sum(process.cpu_times()[:2]), max(resident, process.memory_info().rss / 1e6)
    return seconds, resident


def faults_of(runs: list[Figures]) -> list[str]:
    faults = []
    if (silence := max(run.silence for run in runs)).seconds > LONGEST_SILENCE:
        shown = " ".join(silence.after.replace("|", " ").split())[:40]
        faults.append(f"silent after `{shown}`" if shown else "silent at the start")
    if runs[-1].seconds / runs[0].seconds > runs[-1].size / runs[0].size:
        faults.append("grows faster than its job")
    return faults


def table_rows(names: list[str], chosen: list[int] | None, inputs: Inputs, failed: list[str]) -> Iterator[list[str]]:
    for name in names:
        row = ROWS[name]
        sizes = sorted(set(chosen or (row.small, row.large)))
        label = [f"{name} (peer of {row.beside})" if row.beside else name, " / ".join(f"{size:,}" for size in sizes)]
        label[1] += f" {row.unit}"
        try:
            runs = [figures_of(row, size, inputs) for size in sizes]
        except _SETBACKS as error:
            say(f"{name}: {error}")
            failed.append(name)
            yield [*label, *[""] * 5, "failed"]
            continue
        cells = [
            (f"{run.seconds:.1f}", f"{run.cpu_seconds:.1f}", f"{run.peak_mb:,.0f}", f"{run.silence.seconds:.1f}")
            for run in runs
        ]
        grew = f"{runs[-1].seconds / runs[0].seconds:.1f}x for {sizes[-1] / sizes[0]:.0f}x" if len(runs) > 1 else ""
        yield [
            *label,
            *map(" / ".join, zip(*cells, strict=True)),
            grew,
            "" if row.beside else "; ".join(faults_of(runs)),
        ]


def main(argv: list[str] | None = None) -> int:
    parser = Parser(
        prog="python -m benchmarks.commands", description=__doc__, example="python -m benchmarks.commands map gguf"
    )
    parser.add_argument("names", nargs="*", metavar="JOB", help=f"any of {', '.join(ROWS)} (default: all)")
    parser.add_argument(
        "--model",
        type=Path,
        metavar="RUN",
        help="the engines' adapter folder, with its export (default: SmolLM2-135M-Instruct and a faint random adapter)",
    )
    parser.add_argument("--sizes", type=positive, nargs="+", metavar="N", help="in the job's unit, instead of its own")
    parser.add_argument("--inputs", type=Path, metavar="DIR", help="keep the inputs here, and reuse those that are")
    args = parser.parse_intermixed_args(argv)
    if unknown := [name for name in args.names if name not in ROWS]:
        parser.error(f"no job {unknown[0]}")
    if args.model and not (args.model / "export/Modelfile").is_file():
        parser.error(f"{args.model} is not an adapter folder with an export in it")
    failed: list[str] = []
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Inputs((args.inputs or Path(scratch)).absolute(), args.model and args.model.absolute())
        print_table(HEADER, table_rows(args.names or list(ROWS), args.sizes, inputs, failed))
    if failed:
        say(f"Failed: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
