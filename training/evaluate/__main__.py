"""Score a model, and its base, by giving held-out tasks to the real runner and checking the results."""

import sys

from python_vibe.console import Parser, exit_status, positive, print_json, working


def _parser() -> Parser:
    parser = Parser(
        prog="python -m training.evaluate",
        description=__doc__,
        example="python -m training.evaluate --model adapters/demo/export --suite demo",
    )
    add = parser.add_argument
    add("--model", required=True, help="anything that `python-vibe --model` takes")
    add(
        "--suite",
        default="standard",
        help="standard (the default: generated and written), generated, written, demo, dev, review-100, "
        "a TOML file, or a HumanEval-format .jsonl or .jsonl.gz file",
    )
    add("--kind", dest="kinds", metavar="KIND", action="extend", nargs="+", default=[], help="only these kinds of task")
    add("--limit", type=positive, metavar="N", help="at most N tasks of a suite, spread over its kinds")
    add("--base", metavar="MODEL", help="compare with this, not with the base of an export or adapter")
    add(
        "--baselines",
        choices=("all", "base", "none"),
        default="all",
        help="all (the default): the base in the runner and with no harness; base: only in the runner",
    )
    add("--base-url", help="the server of an openai:NAME model")
    add("--no-grammar", dest="grammar", action="store_false", help="let the model write actions unconstrained")
    add("--fresh", action="store_true", help="reuse no result of an earlier run")
    add("--json", action="store_true", help="print the figures and each task's steps as JSON")
    return parser


def main(argv: list[str] | None = None) -> int:
    arguments = vars(_parser().parse_args(argv))
    as_json = arguments.pop("json")

    from msgspec import to_builtins

    from training.evaluate.run import Options, evaluate
    from training.evaluate.tables import as_text

    with working("evaluating"):
        report = evaluate(Options(**arguments))
    gate = report.gate
    if as_json:
        pairs = zip(to_builtins(report.figures), to_builtins(report.results), strict=True)
        suites = [figures | {"results": results} for figures, results in pairs]
        print_json({"version": 1, "passed": gate and gate.passed, "reason": gate and gate.reason, "suites": suites})
        return 0
    print("\n\n".join(map(as_text, report.figures)))
    if gate:
        print(f"\nThe tuned model {'passes' if gate.passed else 'does not pass'} the gate: {gate.reason}.")
    else:
        print("\nThis run does not count towards the gate, which takes a whole test suite on an export and its base.")
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
