"""List, read, search and forget the traces in a file."""

import sys
from pathlib import Path

from python_vibe.console import Parser, exit_status
from training.collect.filters import add_filter_options, filters_from
from training.traces.forget import forget, lift, list_forgotten
from training.traces.views import Selection, list_traces, search_traces, show_trace

# Each command's operands and purpose.
COMMANDS = {
    "list": ("", "one line for each trace, oldest first"),
    "show": ("ID", "one trace as a conversation; ID is the start of its id, or of the hash in it"),
    "search": ("TEXT", "where messages and calls hold TEXT, in any letter case"),
    "forget": ("ID...", "delete traces and keep them out of later collects; --project TEXT covers later sessions too"),
}


def _parser() -> Parser:
    """One parser for all the commands, so that an option may stand on either side of a command."""
    forms = {f"{name} {operands}".strip(): purpose for name, (operands, purpose) in COMMANDS.items()}
    parser = Parser(
        prog="python -m training.traces",
        usage=f"%(prog)s {' | '.join(forms)} [options]",
        description="\n".join([f"{__doc__}\n\ncommands:", *(f"  {form:15}{text}" for form, text in forms.items())]),
        example="python -m training.traces list --source claude-code --since 2026-01-01",
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of those above")
    parser.add_argument("operands", nargs="*", default=[], metavar="ID | TEXT", help="after -- if it starts with -")
    parser.add_argument("--file", type=Path, default="data/traces.jsonl", help="the traces (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    forgetting = parser.add_argument_group("for forget").add_mutually_exclusive_group()
    forgetting.add_argument("--lift", action="store_true", help="let these IDs or projects be collected again")
    forgetting.add_argument("--list", action="store_true", help="show what is forgotten")
    add_filter_options(parser, any_source=True)
    return parser


def main(argv: list[str] | None = None) -> int:
    parser, words = _parser(), sys.argv[1:] if argv is None else argv
    # In Python 3.11, parse_intermixed_args reads options after `--` too.
    end = words.index("--") if "--" in words else len(words)
    args = parser.parse_intermixed_args(words[:end])
    selection = Selection(args.file.expanduser(), filters_from(args))
    if (args.lift or args.list) and args.command != "forget":
        parser.error("--lift and --list go with forget")
    match args.command, args.operands + words[end + 1 :]:
        case "list", []:
            list_traces(selection, args.json)
        case "show", [prefix]:
            show_trace(selection, prefix, args.json)
        case "search", [_, *_] as text:
            search_traces(selection, " ".join(text), args.json)
        case "forget", prefixes if args.list:
            if prefixes:
                parser.error("--list takes no ID")
            list_forgotten(selection.file, args.json)
        case "forget", prefixes:
            (lift if args.lift else forget)(selection.file, prefixes, selection.filters, args.json)
        case command, _:
            parser.error(f"write it as: {command} {COMMANDS[command][0]}".strip())
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
