"""Write one HTML page about traces, a dataset, a run or an export. It quotes your data: keep it private."""

import sys
from pathlib import Path

from python_vibe.console import Parser, exit_status, print_json, working
from python_vibe.errors import UsageError, require
from python_vibe.files import write_atomic


def main(argv: list[str] | None = None) -> int:
    parser = Parser(
        prog="python -m training.report",
        description=__doc__,
        example="python -m training.report adapters/demo --out report.html",
    )
    parser.add_argument(
        "path", metavar="PATH", type=Path, help="a file of traces, or a dataset, adapter or export folder"
    )
    parser.add_argument("--out", type=Path, default=Path("report.html"), help="the page (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="print the page's path and sections as JSON")
    args = parser.parse_args(argv)
    if args.out.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--out {args.out} does not end in .html. Name a page, such as report.html.")
    require("train", "jinja2", "safetensors")

    with working("reading"):
        from training.report.contents import gather
        from training.report.page import render

        contents = gather(args.path.expanduser())
    write_atomic(args.out, render(contents), mode=0o600)
    if args.json:
        print_json({"out": args.out, "sections": contents.sections})
    else:
        print(f"Wrote {args.out}: {', '.join(contents.sections)}.")
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
