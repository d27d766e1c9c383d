"""Collecting Claude Code sessions, beside dataclaw. Both run as whole processes, in a scratch home folder."""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.claude_sessions import write_sessions
from benchmarks.measure import Measured, environment, measure, print_table
from benchmarks.peers import PEERS, peer
from python_vibe.console import Parser, exit_status, positive, say

PEER = PEERS["dataclaw"]


def main() -> int:
    parser = Parser(description=__doc__, example="python -m benchmarks.collecting --megabytes 1000 --alone")
    parser.add_argument("--megabytes", type=positive, default=100, help="size of the sessions (default: 100)")
    parser.add_argument("--runs", type=positive, default=2, help="runs of each tool; the best counts (default: 2)")
    parser.add_argument("--alone", action="store_true", help="leave dataclaw out")
    args = parser.parse_args()
    dataclaw = None if args.alone else peer("dataclaw")
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        projects, out = home / ".claude/projects", home / "out.jsonl"
        size = write_sessions(projects, args.megabytes) / 1e6
        commands = {"python-vibe": [sys.executable, "-m", "training.collect", projects, "--out", out]}
        if dataclaw:
            commands[PEER] = [dataclaw, "export", "--no-push", "--source", "claude", "--all-projects", "--output", out]
        rows, best = [], {}
        for name, command in commands.items():
            say(f"timing {name}")
            run = best[name] = min(
                (_run(command, home, out) for _ in range(args.runs)), key=lambda run: run.cpu_seconds
            )
            figures = (size / run.cpu_seconds, run.cpu_seconds, run.seconds, run.peak_mb, out.stat().st_size / 1e6)
            rows.append([name, *(f"{figure:.1f}" for figure in figures), _count_calls(out)])
    header = [f"{size:.0f} MB", "MB per CPU-second", "CPU-seconds", "seconds", "peak MB", "output MB", "calls kept"]
    print_table(header, rows)
    if dataclaw:
        print(f"{best[PEER].cpu_seconds / best['python-vibe'].cpu_seconds:.1f}x dataclaw per CPU-second")
    return 0


def _run(command: list, home: Path, out: Path) -> Measured:
    """Offline and with no token, so that nothing can be uploaded."""
    out.unlink(missing_ok=True)
    return measure(command, environment(home), cwd=home)


def _count_calls(out: Path) -> int:
    with out.open("rb") as file:
        messages = (message for line in file for message in json.loads(line)["messages"])
        return sum(len(message.get("tool_calls") or message.get("tool_uses") or []) for message in messages)


if __name__ == "__main__":
    sys.exit(exit_status(main))
