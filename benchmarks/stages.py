"""Synthesis and the stages that read its output, as whole processes, on a small input and one ten times its size."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import measure, print_table
from python_vibe.console import Parser, exit_status, positive


def commands(count: int, folder: Path) -> Iterator[tuple[str, list[str | Path]]]:
    traces, dataset = folder / f"{count}.jsonl", folder / str(count)
    yield "synth", ["stdlib", "--count", str(count), "--seed", "99", "--out", traces]
    yield "redact", [traces]
    yield "dataset", [traces, "--recipe", "demo-hour", "--out", dataset]
    yield "report", [dataset, "--out", folder / "report.html"]


def main() -> int:
    parser = Parser(prog="python -m benchmarks.stages", description=__doc__, example="python -m benchmarks.stages")
    parser.add_argument("--count", type=positive, default=2000, help="traces in the large input (default: 2000)")
    large = parser.parse_args().count
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for count in (max(large // 10, 1), large):
            for stage, arguments in commands(count, Path(folder)):
                run = measure([sys.executable, "-m", f"training.{stage}", *arguments])
                rows.append((stage, count, f"{run.seconds:.1f}", f"{run.peak_mb:.0f}"))
    print_table(("Stage", "Traces", "Seconds", "Peak MB"), sorted(rows))
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
