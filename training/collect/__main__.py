"""Read the logs of coding agents and add them, redacted, to a file of traces."""

import sys
from dataclasses import asdict
from pathlib import Path

from python_vibe.commands.printable import printable
from python_vibe.commands.table import print_table
from python_vibe.console import Parser, exit_status, print_json, progress, say
from python_vibe.errors import UserError
from python_vibe.formats.trace import Trace
from training.collect.filters import Filters, add_filter_options, filters_from
from training.collect.reading import Tally, count_calls, read_log
from training.collect.run import NoSessions, Summary, collect, find_logs, why_nothing
from training.redact import add_rule_options, rules_from


def main(argv: list[str] | None = None) -> int:
    parser = Parser(
        prog="python -m training.collect",
        description=__doc__,
        example="python -m training.collect --source claude-code --since 2026-01-01 --out data/traces.jsonl",
    )
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="logs or folders (default: the usual ones)")
    parser.add_argument("--out", type=Path, metavar="FILE", help="the file of traces to create or add to")
    parser.add_argument("--list", action="store_true", help="show the sessions and write nothing")
    parser.add_argument("--if-any", action="store_true", help="succeed, writing nothing, if there is no session")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_filter_options(parser)
    add_rule_options(parser)
    args = parser.parse_intermixed_args(argv)
    filters, rules = filters_from(args), rules_from(args)
    if args.list:
        _list(args.paths, filters, args.json)
        return 0
    if args.out is None:
        parser.error("name the file to write with --out, or use --list")
    try:
        summary = collect(args.paths, args.out, filters, rules)
    except NoSessions:
        if not args.if_any:
            raise
        say("no sessions to collect")
        if args.json:
            print_json({"traces": 0})
        return 0
    _warn(summary.unreadable)
    if args.json:
        print_json(asdict(summary))
    else:
        _print_summary(summary)
    return 0


def _list(paths: list[Path], filters: Filters, as_json: bool) -> None:
    tally = Tally()
    logs, sessions = find_logs(paths, tally), []
    with progress("reading", len(logs)) as advance:
        for path in logs:
            sessions += [_describe(found.trace, path) for found in read_log(path, filters, tally) if found.wanted]
            advance()
    if not sessions:
        raise UserError(why_nothing(paths, tally))
    _warn(tally.unreadable)
    if as_json:
        print_json({"sessions": sessions, "skipped": +tally.skipped})
    else:
        print_table([list(sessions[0]), *(list(session.values()) for session in sessions)])


def _describe(trace: Trace, log: Path) -> dict[str, object]:
    return {
        "source": trace.source,
        "started": trace.started,
        "calls": count_calls(trace),
        "model": trace.model,
        "project": trace.project,
        "log": str(log),
    }


def _print_summary(summary: Summary) -> None:
    print_table(
        [["source", "traces", "calls"], *([name, *counts.values()] for name, counts in summary.sources.items())]
    )
    for label, counts in (("Redacted", summary.redacted), ("Skipped", summary.skipped)):
        if counts:
            print(f"{label}: " + ", ".join(f"{reason}: {count}" for reason, count in counts.items()))
    if summary.unchanged_logs:
        print(f"Unchanged since the last run: {summary.unchanged_logs} log{'s' * (summary.unchanged_logs != 1)}")
    traces = f"{summary.traces} trace{'s' * (summary.traces != 1)}"
    print(printable(f"{summary.out} holds {traces} ({summary.new} new, {summary.updated} updated)."))


def _warn(unreadable: list[str]) -> None:
    for problem in unreadable:
        say(printable(f"warning: could not read {problem}"))


if __name__ == "__main__":
    sys.exit(exit_status(main))
