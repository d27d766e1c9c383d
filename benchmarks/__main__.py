"""Run the benchmarks one after another. Leave the machine idle meanwhile: they take about 40 minutes on two cores."""

import subprocess
import sys
import time
from pathlib import Path

from benchmarks.measure import print_table
from python_vibe.console import Parser, exit_status, say

NAMES = ("commands", "collecting", "redaction", "dataset", "runner", "edit_turns", "export", "training_mlx", "training")
DEMO = Path("adapters/demo")


def main(argv: list[str] | None = None) -> int:
    parser = Parser(prog="python -m benchmarks", description=__doc__, example="python -m benchmarks collecting runner")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)} (default: all)")
    parser.add_argument(
        "--model",
        type=Path,
        default=DEMO if (DEMO / "export").is_dir() else None,
        metavar="RUN",
        help=f"an adapter folder with its export (default: {DEMO} if it is there, else an untuned model)",
    )
    args = parser.parse_intermixed_args(argv)
    if unknown := [name for name in args.names if name not in NAMES]:
        parser.error(f"no benchmark {unknown[0]}")
    models = {"commands": args.model, "edit_turns": args.model / "export"} if args.model else {}
    outcomes = []
    for name in args.names or NAMES:
        print(f"## {name}\n", flush=True)
        options = ["--model", models[name]] if name in models else []
        started = time.perf_counter()
        status = subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *options], check=False).returncode
        outcomes.append((name, f"{(time.perf_counter() - started) / 60:.1f}", "failed" if status else "ok"))
    print("## The run\n")
    print_table(("Benchmark", "Minutes", "Outcome"), outcomes)
    if failed := [name for name, _, outcome in outcomes if outcome == "failed"]:
        say(f"Failed: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
