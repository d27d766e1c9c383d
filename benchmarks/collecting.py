"""Collecting real logs, beside dataclaw. Both run offline as whole processes, each time in a new home folder."""

import json
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import SystemRandom
from statistics import median

from ahocorasick_rs import AhoCorasick

from benchmarks.measure import Argv, Measured, environment, measure, print_table
from benchmarks.peers import PEERS, peer
from benchmarks.real_logs import Logs, add_logs_argument, add_turn, lay_out, multiply, plant_secrets, size_of
from benchmarks.redaction_cases import Case
from python_vibe.console import Parser, exit_status, positive, say
from training.traces.calls import leaves

OURS, PEER = "python-vibe", PEERS["dataclaw"]
PARTS = ("plain", "secrets", "large")
OUT = "out.jsonl"
FIGURES = ["MB", "MB per CPU-second", "CPU-seconds", "seconds", "peak MB"]
# A secret counts as left if this many of its characters in a row are.
PIECE = 12


@dataclass(frozen=True)
class Result:
    """The median of each figure over the runs, and what the last run wrote."""

    time: Measured
    records: list[dict]

    @property
    def calls(self) -> int:
        messages = (message for record in self.records for message in record["messages"])
        return sum(len(message.get("tool_calls") or message.get("tool_uses") or []) for message in messages)


def main(argv: list[str] | None = None) -> int:
    parser = Parser(
        prog="python -m benchmarks.collecting",
        description=__doc__,
        example="python -m benchmarks.collecting --only large --megabytes 200 --runs 1",
    )
    add_logs_argument(parser)
    parser.add_argument("--only", action="append", choices=PARTS, help="one measurement; may be repeated")
    parser.add_argument("--megabytes", type=positive, default=1000, help="size of the large one (default: 1000)")
    parser.add_argument("--runs", type=positive, default=3, help="runs behind each median (default: 3)")
    parser.add_argument("--seed", type=positive, help="of the planted secrets (default: a new one)")
    parser.add_argument("--alone", action="store_true", help="leave dataclaw out")
    args = parser.parse_args(argv)
    parts, tools = args.only or PARTS, [OURS] if args.alone else [OURS, PEER]
    with tempfile.TemporaryDirectory() as scratch:
        say(f"laying out {args.logs}")
        logs = lay_out(args.logs.expanduser(), Path(scratch))
        if "plain" in parts:
            _plain(logs, tools, args.runs)
        if "secrets" in parts:
            _secrets(logs, Path(scratch, "secrets"), tools, args.runs, args.seed or SystemRandom().randrange(1, 10**9))
        if "large" in parts:
            _large(logs, Path(scratch, "large"), args.megabytes, args.runs)
    return 0


def _plain(logs: Logs, tools: list[str], runs: int) -> None:
    results = _compare(tools, logs.projects, runs)
    rows = [[f"Claude Code: {tool}", *_row(result, logs.projects)] for tool, result in results.items()]
    if logs.others.exists():
        everything = _compare([OURS], logs.projects, runs, logs.others)[OURS]
        rows.append([f"all formats: {OURS}", *_row(everything, logs.projects, logs.others)])
    _print_ratio("The logs as they are", results)
    print_table(["", *FIGURES, "sessions", "calls kept"], rows)


def _secrets(logs: Logs, projects: Path, tools: list[str], runs: int, seed: int) -> None:
    say("planting secrets")
    planted = plant_secrets(logs, projects, seed)
    results = _compare(tools, projects, runs)
    rows = []
    for tool, result in results.items():
        left = count_left(planted, result.records)
        rows.append([tool, *_row(result, projects), f"{left:,} ({left / max(len(planted), 1):.1%})"])
    _print_ratio(f"With {len(planted):,} planted secrets (seed {seed})", results)
    print_table(["", *FIGURES, "sessions", "calls kept", "secrets left"], rows)


def _large(logs: Logs, projects: Path, megabytes: int, runs: int) -> None:
    say(f"copying the logs up to {megabytes} MB")
    multiply(logs, projects, megabytes)
    growing = max(projects.rglob("*.jsonl"), key=lambda path: path.stat().st_size)
    steps: dict[str, list[Measured]] = {"first collect": [], "nothing changed": [], "one log grew": []}
    outcomes = {}
    for number in range(runs):
        with _home(projects) as home:
            for step, times in steps.items():
                say(f"timing: {step}, run {number + 1}")
                if step == "one log grew":
                    add_turn(growing, number)
                times.append(_run(OURS, home))
                outcomes[step] = [json.loads(times[-1].output)[key] for key in ("traces", "new", "updated")]
    size, first = size_of(projects), _medians(steps["first collect"])
    rows = []
    for step, times in steps.items():
        time = _medians(times)
        rows.append([step, *_figures(time, size), f"{time.cpu_seconds / first.cpu_seconds:.1%}", *outcomes[step]])
    print("Copies of the Claude Code logs under new ids\n")
    print_table(["", *FIGURES, "of the first's CPU time", "traces", "new", "updated"], rows)


def _compare(tools: list[str], projects: Path, runs: int, *others: Path) -> dict[str, Result]:
    """The tools take turns, so that a busy spell of the machine falls on both."""
    times: dict[str, list[Measured]] = {tool: [] for tool in tools}
    records = {}
    for number in range(runs):
        for tool in tools:
            say(f"timing {tool}, run {number + 1}")
            with _home(projects) as home:
                times[tool].append(_run(tool, home, *others))
                records[tool] = list(map(json.loads, (home / OUT).read_bytes().splitlines()))
    sessions = len(list(projects.glob("*/*.jsonl")))
    if PEER in records and len(records[PEER]) < sessions:
        print(f"{PEER} exported only {len(records[PEER])} of {sessions} sessions, so it did less work.")
    return {tool: Result(_medians(times[tool]), records[tool]) for tool in tools}


@contextmanager
def _home(projects: Path) -> Iterator[Path]:
    """A home folder that holds only the logs. Both tools keep their state below it."""
    with tempfile.TemporaryDirectory(dir=projects.parent) as home:
        shutil.copytree(projects, Path(home, ".claude/projects"), copy_function=os.link)
        yield Path(home)


def _run(tool: str, home: Path, *others: Path) -> Measured:
    """Offline and with no token, so that nothing can be uploaded."""
    out = home / OUT
    argv: Argv = (
        [sys.executable, "-m", "training.collect", home / ".claude/projects", *others, "--out", out, "--json"]
        if tool == OURS
        else [peer("dataclaw"), "export", "--no-push", "--source", "claude", "--all-projects", "--output", out]
    )
    return measure(argv, environment(home), cwd=home)


def count_left(planted: list[Case], records: list[dict]) -> int:
    """How many of the planted secrets have a piece in any text of the records."""
    pieces = list(map(_pieces, planted))
    owners = Counter(piece for own in pieces for piece in own)
    # What several secrets share, such as a vendor's prefix, gives none away.
    finder = AhoCorasick([piece for piece, count in owners.items() if count == 1])
    found = {piece for text in _texts(records) for piece in finder.find_matches_as_strings(text, overlapping=True)}
    return sum(not own.isdisjoint(found) for own in pieces)


def _pieces(case: Case) -> set[str]:
    """A short secret is one piece. The short last line of a key is none."""
    size = min(PIECE, max(map(len, case.planted)))
    return {value[start : start + size] for value in case.planted for start in range(len(value) - size + 1)}


def _texts(records: list[dict]) -> Iterator[str]:
    return (text.encode(errors="replace").decode() for record in records for _, text in leaves(record))


def _medians(times: list[Measured]) -> Measured:
    figures = zip(*((time.seconds, time.cpu_seconds, time.peak_mb) for time in times), strict=True)
    seconds, cpu_seconds, peak_mb = map(median, figures)
    return Measured(seconds, cpu_seconds, peak_mb, "")


def _figures(time: Measured, size: int) -> list[str]:
    rate = size / 1e6 / time.cpu_seconds
    return [f"{size / 1e6:.0f}", f"{rate:.1f}", f"{time.cpu_seconds:.2f}", f"{time.seconds:.2f}", f"{time.peak_mb:.0f}"]


def _row(result: Result, *folders: Path) -> list[object]:
    return [*_figures(result.time, size_of(*folders)), len(result.records), result.calls]


def _print_ratio(title: str, results: dict[str, Result]) -> None:
    if PEER in results:
        title += f": {results[PEER].time.cpu_seconds / results[OURS].time.cpu_seconds:.1f}x dataclaw per CPU-second"
    print(f"{title}\n")


if __name__ == "__main__":
    sys.exit(exit_status(main))
