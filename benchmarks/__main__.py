"""Run the benchmarks one after another. Leave the machine idle meanwhile: all of them take about an hour."""

import subprocess
import sys

from python_vibe.console import Parser, exit_status, say

NAMES = ("stages", "collecting", "redaction", "runner", "edit_turns", "export", "training_mlx", "training")


def main() -> int:
    parser = Parser(prog="python -m benchmarks", description=__doc__, example="python -m benchmarks collecting runner")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)} (default: all)")
    names = parser.parse_args().names or NAMES
    if unknown := [name for name in names if name not in NAMES]:
        parser.error(f"no benchmark {unknown[0]}")
    failed = []
    for name in names:
        print(f"## {name}\n", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
            failed.append(name)
    if failed:
        say(f"Failed: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
