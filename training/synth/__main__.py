"""Make verified traces from Python source. No teacher model is needed."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, nullcontext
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
    parser.add_argument(
        "--kind",
        action="extend",
        nargs="+",
        type=str.lower,
        help="only these kinds; one named twice gets twice the share",
    )
    parser.add_argument("--teacher", metavar="MODEL", help="let this model attempt the tasks, and keep its successes")
    parser.add_argument("--base-url", help="the server of an openai:NAME teacher")
    parser.add_argument("--json", action="store_true", help="print the counts as JSON")
    args = parser.parse_args(argv)

    from python_vibe.engines import open_engine
    from python_vibe.errors import UserError
    from python_vibe.files import claimed
    from python_vibe.formats.trace import Trace, read_traces, write_traces
    from training.synth.kinds import KINDS
    from training.synth.make import ALL_KINDS, MIX, make_traces
    from training.synth.sources import find_source

    known = tuple(KINDS) if args.teacher else ALL_KINDS
    wanted = args.kind or [kind for kind in MIX if kind in known]
    if unknown := [kind for kind in wanted if kind not in known]:
        parser.error(f"no kind {unknown[0]}; the kinds are {', '.join(known)}")
    sources = [find_source(name) for name in args.sources]
    # Collected traces may be the only copy left of their sessions.
    if args.out.is_file() and any(trace.source != "synthetic" for trace in read_traces(args.out)):
        raise UserError(f"{args.out} holds collected traces, which would be lost. Name another file for --out.")
    kinds: Counter[str] = Counter()
    dropped: Counter[str] = Counter()

    def counted(traces: Iterator[Trace]) -> Iterator[Trace]:
        for trace in traces:
            kinds[trace.kind] += 1
            yield trace

    with (
        claimed(args.out),
        closing(open_engine(args.teacher, base_url=args.base_url)) if args.teacher else nullcontext() as teacher,
    ):
        write_traces(args.out, counted(make_traces(sources, args.count, args.seed, dropped, wanted, teacher)))
    if kinds.total() < args.count:
        say(f"Only {kinds.total()} distinct traces of {args.count} could be made. More source or kinds would help.")
    if args.json:
        print_json({"out": args.out, "traces": kinds.total(), "kinds": kinds, "dropped": dropped})
    else:
        print(f"{kinds.total()} traces in {args.out}: {_counts(kinds)}. Dropped: {_counts(dropped) or 'none'}.")
    return 0


def _counts(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())


if __name__ == "__main__":
    sys.exit(exit_status(main))
