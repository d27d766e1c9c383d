"""python -m training.train"""

import shlex
import sys
from pathlib import Path

import msgspec

from python_vibe.commands.printable import printable
from python_vibe.console import Parser, duration, exit_status, print_json, say
from python_vibe.errors import require
from training.manifest import Manifest
from training.train.data import add_recipe_options, recipe_for_this_machine
from training.train.group import joined
from training.train.process import tune_process


def main(argv: list[str] | None = None) -> int:
    tune_process()
    parser = Parser(
        prog="python -m training.train",
        description="Train a LoRA adapter. Run the same command again to resume after an interruption.",
        example="python -m training.train python-vibe-0.5b --set lora.rank=8 train.epochs=3",
    )
    add_recipe_options(parser)
    parser.add_argument("--data", type=Path, metavar="DIR", help="a dataset (default: build data/<recipe name>)")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="the adapter's folder (default: adapters/<recipe name>)"
    )
    parser.add_argument("--dry-run", action="store_true", help="check the machine and estimate the time, then stop")
    parser.add_argument("--overwrite", action="store_true", help="replace what another recipe or dataset left in --out")
    args = parser.parse_args(argv)
    recipe = recipe_for_this_machine(args.recipe, args.set)
    require("train", "numpy", "safetensors", "huggingface_hub")
    from training.train.folder import AdapterFolder
    from training.train.run import run

    out = args.out or Path("adapters", recipe.name)
    with joined() as group:
        result = run(recipe, args.data, AdapterFolder(out, overwrite=args.overwrite), group, dry_run=args.dry_run)
    if not group.leads:
        return 0
    if args.json:
        print_json({"adapter": out, **msgspec.to_builtins(result)})
    elif result.status == "trained" and result.manifest:
        print(_summary(result.manifest, out))
        say(f"Next: python -m training.export {shlex.quote(str(out))}")
    else:
        print(f"{out} is up to date" if result.status == "up_to_date" else f"{recipe.name} can run on this machine")
    return 0


def _summary(manifest: Manifest, out: Path) -> str:
    losses = manifest.losses
    text = f"Trained {out}: {manifest.steps} steps in {duration(manifest.seconds)}, loss {losses.train:.3f}"
    if losses.valid is not None:
        text += f", validation loss {losses.valid_before:.3f} -> {losses.valid:.3f}"
    if manifest.best_step < manifest.steps:
        text += f" ({'stopped early; ' * manifest.stopped_early}kept step {manifest.best_step})"
    for name, source in losses.by_source.items() if len(losses.by_source) > 1 else ():
        text += f"\n  {printable(name)}: {source.valid_before:.3f} -> {source.valid:.3f} on {source.rows} of the rows"
    return text


if __name__ == "__main__":
    sys.exit(exit_status(main))
