"""Time `training.dataset` as a whole process, on real logs and on one very large session made from them."""

import json
import statistics
import sys
import tempfile
from itertools import count
from pathlib import Path

import msgspec
from msgspec.structs import replace

from benchmarks.measure import environment, measure, print_table
from benchmarks.real_logs import add_logs_argument, lay_out
from python_vibe.console import Parser, exit_status, positive, say
from python_vibe.errors import UserError
from python_vibe.formats.trace import Message, Trace, encode_trace, read_traces, write_traces
from training.base_model import fetch
from training.recipe import load_recipe

PARTS = ("real", "large")
RECIPE = "demo"
PROJECT = "/testbed"
HEADER = ("Input", "MB", "Traces", "Seconds", "CPU seconds", "Peak MB", "Rows", "Tokens", "Supervised", "Ratio")


def main(argv: list[str] | None = None) -> int:
    parser = Parser(
        prog="python -m benchmarks.dataset", description=__doc__, example="python -m benchmarks.dataset --runs 1"
    )
    add_logs_argument(parser)
    parser.add_argument("--traces", type=Path, help="a file of traces, to use instead of collecting the logs")
    parser.add_argument("--only", action="append", choices=PARTS, help="one measurement; may be repeated")
    parser.add_argument("--megabytes", type=positive, default=80, help="size of the large session (default: 80)")
    parser.add_argument("--max-length", type=positive, default=4096, help="tokens in a row (default: 4096)")
    parser.add_argument("--runs", type=positive, default=3, help="runs behind each median (default: 3)")
    args = parser.parse_args(argv)
    fetch(load_recipe(RECIPE).base_model, weights=False)
    with tempfile.TemporaryDirectory() as name:
        scratch, parts = Path(name), args.only or PARTS
        traces = args.traces or _collected(args.logs.expanduser(), scratch)
        inputs = {"real logs": traces} if "real" in parts else {}
        if "large" in parts:
            inputs["one session"] = _one_session(traces, scratch / "large.jsonl", args.megabytes)
        print_table(
            HEADER, ([label, *_figures(path, scratch, args.max_length, args.runs)] for label, path in inputs.items())
        )
    return 0


def _collected(source: Path, scratch: Path) -> Path:
    say(f"collecting {source}")
    lay_out(source, logs := scratch / "logs")
    out = scratch / "traces.jsonl"
    measure([sys.executable, "-m", "training.collect", logs, "--out", out], environment(scratch))
    return out


def _one_session(traces: Path, out: Path, megabytes: int) -> Path:
    """The turns of all the traces in a row. Each further round numbers its texts, so that none is met twice."""
    messages: list[Message] = []
    size = 0
    for lap in count():
        for trace in read_traces(traces):
            turns = [message for message in _moved(trace).messages if message.role != "system"]
            messages += [
                replace(turn, content=f"{turn.content} {lap}") if lap and turn.content else turn for turn in turns
            ]
            size += len(encode_trace(replace(trace, messages=turns)))
            if size >= megabytes * 10**6:
                write_traces(
                    out, [replace(trace, source="claude-code", project=PROJECT, outcome="", messages=messages)]
                )
                return out
        if not size:
            break
    raise UserError(f"{traces} holds no trace. Name other logs.")


def _moved(trace: Trace) -> Trace:
    """As if it had worked in PROJECT: calls on files outside a session's project would give no rows."""
    if not trace.project.startswith("/") or trace.project == "/":
        return trace
    return msgspec.json.decode(encode_trace(trace).replace(trace.project.encode(), PROJECT.encode()), type=Trace)


def _figures(traces: Path, scratch: Path, max_length: int, runs: int) -> list[str]:
    options = ["--recipe", RECIPE, "--set", f"max_length={max_length}", "--out", str(scratch / "rows"), "--json"]
    argv = [sys.executable, "-m", "training.dataset", str(traces), *options]
    results = [measure(argv, environment(scratch)) for _ in range(runs)]
    stats = json.loads(results[0].output)
    rows, tokens, supervised = (
        sum(split[key] for split in stats["splits"].values()) for key in ("rows", "tokens", "supervised_tokens")
    )
    return [
        f"{traces.stat().st_size / 1e6:.0f}",
        str(sum(source["traces"] for source in stats["sources"].values())),
        f"{statistics.median(result.seconds for result in results):.1f}",
        f"{statistics.median(result.cpu_seconds for result in results):.1f}",
        f"{max(result.peak_mb for result in results):.0f}",
        *(f"{number:,}" for number in (rows, tokens, supervised)),
        f"{tokens / supervised:.1f}",
    ]


if __name__ == "__main__":
    sys.exit(exit_status(main))
