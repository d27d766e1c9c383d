"""Building a recipe's own dataset from the collected traces and synthetic ones: python -m training.train.data"""

import hashlib
import sys
from pathlib import Path

import msgspec

import python_vibe
from python_vibe.console import Parser, exit_status, print_json, say
from python_vibe.errors import UserError, require
from python_vibe.files import write_atomic
from python_vibe.formats import protocol
from python_vibe.formats.trace import write_traces
from training.recipe import Recipe, load_recipe
from training.train.hardware import has_cuda
from training.train.preflight import Workload

DATA = Path("data")
COLLECTED = DATA / "traces.jsonl"
# Holds the hash of what the folder was built from.
STAMP = "inputs.sha256"
# For an estimate before the data exists. Most of a collected file is tool output that the dataset shortens.
SYNTHETIC_TOKENS = 500
COLLECTED_BYTES_PER_TOKEN = 20


def add_recipe_options(parser: Parser) -> None:
    parser.add_argument("recipe", metavar="RECIPE", help="a bundled recipe's name or a TOML file")
    parser.add_argument(
        "--set", action="extend", nargs="+", default=[], metavar="KEY=VALUE", help="change a key of the recipe"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def recipe_for_this_machine(name: str, overrides: list[str]) -> Recipe:
    recipe = load_recipe(name, overrides)
    chosen = {override.partition("=")[0].strip() for override in overrides} & {"base_model", "backend"}
    if chosen or not recipe.on_cuda or not has_cuda():
        return recipe
    other = load_recipe(recipe.on_cuda, overrides)
    say(f"This machine has CUDA, so {recipe.name} uses the recipe {recipe.on_cuda} ({other.base_model}).")
    return other


def data_folder(recipe: Recipe) -> Path:
    return DATA / recipe.name


def is_fresh(recipe: Recipe) -> bool:
    folder = data_folder(recipe)
    if not (folder / "train.jsonl").is_file():
        return False
    if not (folder / STAMP).is_file():
        raise UserError(f"{folder} was built some other way. Train on it with --data {folder}, or move it away.")
    return (folder / STAMP).read_text().strip() == _inputs(recipe)


def expected_workload(recipe: Recipe) -> Workload:
    collected = COLLECTED.stat().st_size if COLLECTED.is_file() else 0
    return Workload(recipe.data.synthetic * SYNTHETIC_TOKENS + collected / COLLECTED_BYTES_PER_TOKEN, recipe.max_length)


def ensure_data(recipe: Recipe) -> bool:
    """Build the recipe's dataset unless it is fresh, and tell whether it had to."""
    require("train", "filelock")
    from filelock import FileLock

    from training.dataset.build import build

    folder = data_folder(recipe)
    if not (COLLECTED.is_file() or recipe.data.synthetic):
        raise UserError(f"there is no {COLLECTED} and data.synthetic is 0. Run `make data`, or pass --data DIR.")
    DATA.mkdir(exist_ok=True)
    # The processes of one run all arrive here. The first builds; the others then find the data fresh.
    with FileLock(DATA / ".lock"):
        if is_fresh(recipe):
            return False
        inputs = _inputs(recipe)
        sources = [COLLECTED] if COLLECTED.is_file() else []
        if not sources:
            say(f"No {COLLECTED}: using synthetic traces only. `make data` collects your own sessions.")
        if recipe.data.synthetic:
            sources.append(_synthetic(recipe))
        say(f"Building {folder} from {' and '.join(map(str, sources))}")
        if (folder / STAMP).is_file():
            write_atomic(folder / STAMP, "")
        build(sources, recipe, folder)
        write_atomic(folder / STAMP, inputs + "\n")
    return True


def _synthetic(recipe: Recipe) -> Path:
    """Kept between builds, since new sessions do not change them."""
    count, seed = recipe.data.synthetic, recipe.train.seed
    path = DATA / f"synthetic-{count}-seed{seed}-v{python_vibe.__version__}-p{protocol.VERSION}.jsonl"
    if not path.is_file():
        from training.synth.make import make_traces
        from training.synth.sources import default_sources

        say(f"Making {count} synthetic traces")
        write_traces(path, make_traces(default_sources(), count, seed))
    return path


def _inputs(recipe: Recipe) -> str:
    settings = (recipe.data, recipe.base_model, recipe.revision, recipe.max_length, recipe.train.seed)
    digest = hashlib.sha256(msgspec.json.encode([settings, python_vibe.__version__, protocol.VERSION], order="sorted"))
    if COLLECTED.is_file():
        with COLLECTED.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def main(argv: list[str] | None = None) -> int:
    parser = Parser(
        prog="python -m training.train.data",
        description=f"Build {DATA}/<recipe name>/ from {COLLECTED}, if there is one, and synthetic traces.",
        example="python -m training.train.data python-vibe-0.5b --set data.synthetic=4000",
    )
    add_recipe_options(parser)
    args = parser.parse_args(argv)
    recipe = recipe_for_this_machine(args.recipe, args.set)
    built = ensure_data(recipe)
    if args.json:
        print_json({"data": data_folder(recipe), "status": "built" if built else "up_to_date"})
    else:
        print(f"Built {data_folder(recipe)}" if built else f"{data_folder(recipe)} is up to date")
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
