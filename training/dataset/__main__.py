"""python -m training.dataset"""

import shlex
import sys
from pathlib import Path

import msgspec

from python_vibe.console import Parser, exit_status, positive, print_json, say
from python_vibe.errors import UserError, require
from training.recipe import load_recipe


def _parser() -> Parser:
    parser = Parser(
        prog="python -m training.dataset",
        description="Turn traces into train, valid and test rows for a recipe's base model.",
        example="python -m training.dataset traces.jsonl synthetic.jsonl --recipe demo --out data/demo --show",
    )
    parser.add_argument("traces", nargs="+", type=Path, metavar="TRACES", help="files from training.collect or synth")
    parser.add_argument("--recipe", required=True, help="a recipe's name or path")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="the dataset folder to write")
    parser.add_argument(
        "--set",
        action="extend",
        nargs="+",
        default=[],
        metavar="KEY=VALUE",
        help="change a key, e.g. data.style=native",
    )
    parser.add_argument("--outcomes", metavar="FILE", help="a table of sessions and whether each succeeded")
    parser.add_argument(
        "--show", nargs="?", const=1, type=positive, metavar="N", help="print training row N with its targets in colour"
    )
    parser.add_argument("--json", action="store_true", help="print the counts as JSON")
    return parser


def main(argv: list[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    if args.outcomes:
        args.set.append(f"data.outcomes={Path(args.outcomes).expanduser().absolute()}")
    recipe = load_recipe(args.recipe, args.set)
    for path in args.traces:
        if not path.is_file():
            raise UserError(f"{path} is not a file. Name trace files from training.collect or training.synth.")
    require("train", "transformers")
    from training.dataset import build, report

    stats = build.build(args.traces, recipe, args.out)
    if unused := recipe.data.weights.keys() - stats.sources.keys():
        say(f"data.weights names {', '.join(sorted(unused))}, but no trace has that source.")
    if recipe.data.outcomes:
        named = sum(source.with_outcome for source in stats.sources.values())
        advice = "" if named else " Collect again if these traces are from an earlier release."
        say(f"The file of outcomes names {named} of the traces.{advice}")
    for split, size in stats.splits.items():
        if not size.rows and getattr(recipe.data, split):
            say(f"{split}.jsonl is left out: training can spare no {stats.split_by} for it.")
    spans = report.example_spans(args.out / "train.jsonl", args.show, build.tokenizer_of(recipe)) if args.show else []
    if args.json:
        print_json(msgspec.to_builtins(stats) | ({"example": spans} if spans else {}))
        return 0
    report.print_stats(stats)
    if spans:
        print()
        report.print_example(spans)
    print(f"\nWrote {args.out}. Next: {_next_command(args.recipe, args.out, args.set)}")
    return 0


def _next_command(recipe: str, out: Path, settings: list[str]) -> str:
    words = ["python", "-m", "training.train", recipe, "--data", str(out)]
    return shlex.join([*words, "--set", *settings] if settings else words)


if __name__ == "__main__":
    sys.exit(exit_status(main))
