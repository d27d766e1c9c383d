"""Make verified traces from Python source, with no teacher model."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from python_vibe.console import Parser, exit_status, positive, print_json, say


def main(argv: list[str] | None = None) -> int:
    parser = Parser(
        prog="python -m training.synth",
        description=__doc__,
        example="python -m training.synth stdlib ~/code/shop --count 500 --out data/synthetic.jsonl",
    )
    parser.add_argument("sources", nargs="+", metavar="SRC", help="a folder, a file, an installed package or `stdlib`")
    parser.add_argument("--count", type=positive, default=300, help="traces to make (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="the same seed and sources give the same traces")
    parser.add_argument("--out", type=Path, required=True, help="the trace file to write")
    parser.add_argument("--json", action="store_true", help="print the counts as JSON")
    args = parser.parse_args(argv)

    from python_vibe.errors import UserError
    from python_vibe.formats.trace import Trace, read_traces, write_traces
    from training.synth.make import make_traces
    from training.synth.sources import find_source

    sources = [find_source(name) for name in args.sources]
    # Collected traces may be the only copy left of their sessions.
    if args.out.is_file() and any(trace.source != "synthetic" for trace in read_traces(args.out)):
        raise UserError(f"{args.out} holds collected traces, which would be lost. Name another file for --out.")
    kinds: Counter[str] = Counter()
    dropped: Counter[str] = Counter()

    def counted() -> Iterator[Trace]:
        for trace in make_traces(sources, args.count, args.seed, dropped):
            kinds[trace.kind] += 1
            yield trace

    write_traces(args.out, counted())
    if kinds.total() < args.count:
        say(f"The source has room for only {kinds.total()} distinct tasks. Add more source for {args.count}.")
    if args.json:
        print_json({"out": args.out, "traces": kinds.total(), "kinds": kinds, "dropped": dropped})
    else:
        print(f"{kinds.total()} traces in {args.out}: {_counts(kinds)}. Dropped: {_counts(dropped) or 'none'}.")
    return 0


def _counts(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())


if __name__ == "__main__":
    sys.exit(exit_status(main))
