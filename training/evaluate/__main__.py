"""Score a model, and its base, by giving held-out tasks to the real runner and checking the results."""

import sys

from python_vibe.console import Parser, exit_status, print_json, say


def main(argv: list[str] | None = None) -> int:
    parser = Parser(
        prog="python -m training.evaluate",
        description=__doc__,
        example="python -m training.evaluate --model adapters/demo/export",
    )
    parser.add_argument("--model", required=True, help="anything that `python-vibe --model` takes")
    parser.add_argument("--base", metavar="MODEL", help="compare with this (default for an export folder: its base)")
    parser.add_argument("--base-url", help="the server of an openai:NAME model")
    parser.add_argument("--suite", default="basic", help="a bundled suite or a TOML file (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="print each task's result as JSON")
    args = parser.parse_args(argv)

    import msgspec

    from python_vibe.safety import sandbox
    from training.evaluate.compare import compare
    from training.evaluate.gate import verdict
    from training.evaluate.scores import table
    from training.evaluate.suites import load_suite

    suite = load_suite(args.suite)
    if not sandbox.available():
        say("There is no sandbox here, so changes are compared with the reference solutions instead of being run.")
    columns = compare(suite, args.model, args.base, args.base_url)
    passed, reason = verdict(columns["base"], columns["tuned"]) if "base" in columns else (None, "")
    if args.json:
        solved = {label: sum(result.solved for result in results) for label, results in columns.items()}
        results = msgspec.to_builtins(columns)
        print_json(
            {"suite": suite.name, "tasks": len(suite.cases), "solved": solved, "passed": passed, "results": results}
        )
    else:
        print(table(columns))
        if reason:
            print(f"\nThe tuned model {'passes' if passed else 'does not pass'}: {reason}.")
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
