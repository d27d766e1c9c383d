"""Building a recipe's own dataset from the collected traces and synthetic ones: python -m training.train.data"""

import hashlib
import sys
from contextlib import suppress
from pathlib import Path

import python_vibe
from python_vibe.console import Parser, exit_status, print_json, say, working
from python_vibe.errors import UserError
from python_vibe.files import claimed, read_text, sha256_of, write_atomic
from python_vibe.formats import protocol
from python_vibe.formats.trace import write_traces
from training.dataset.stats import Stats, read_stats
from training.recipe import Recipe, load_recipe
from training.survey import Workload
from training.train.hardware import has_cuda

DATA = Path("data")
COLLECTED = DATA / "traces.jsonl"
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
    with working("looking for a GPU"):
        if chosen or not recipe.on_cuda or not has_cuda():
            return recipe
    other = load_recipe(recipe.on_cuda, overrides)
    say(f"This machine has CUDA, so {recipe.name} uses the recipe {recipe.on_cuda} ({other.base_model}).")
    return other


def data_folder(recipe: Recipe) -> Path:
    return DATA / recipe.name


def is_fresh(recipe: Recipe) -> bool:
    """Whether the recipe's dataset holds today's traces and settings. Its synthetic traces may be any release's."""
    from training.dataset.freshness import is_current

    sources = _sources(recipe)
    choices = [sources]
    if recipe.data.synthetic:
        choices = [[*sources[:-1], made] for made in DATA.glob(_synthetic_name(recipe, "*"))]
    return any(is_current(paths, recipe, data_folder(recipe)) for paths in choices)


def build_record(folder: Path) -> Stats | None:
    """None for rows that training.dataset did not build, which may have a dataset.json of another kind."""
    with suppress(UserError):
        if (stats := read_stats(folder)) and stats.inputs:
            return stats
    return None


def advise_rebuild(folder: Path, *, is_ours: bool) -> None:
    """Say so if this release would make better rows. `is_ours` tells that a recipe's own run built the folder."""
    from training.dataset.freshness import why_rebuild

    if (built := build_record(folder)) and (reason := why_rebuild(built)):
        how = "training.train.data RECIPE --rebuild" if is_ours else "training.dataset on its traces again"
        say(
            f"{folder} still serves, but a rebuild would give better rows: {reason}. "
            f"Run python -m {how}, then train with --overwrite."
        )


def expected_workload(recipe: Recipe) -> Workload:
    collected = COLLECTED.stat().st_size if COLLECTED.is_file() else 0
    return Workload(recipe.data.synthetic * SYNTHETIC_TOKENS + collected / COLLECTED_BYTES_PER_TOKEN, recipe.max_length)


def ensure_data(recipe: Recipe, *, improve: bool = False) -> bool:
    """Build the recipe's dataset if it is stale or, with `improve`, if that gives better rows. Tell whether it did."""
    from training.dataset.build import build
    from training.dataset.freshness import inputs_hash, why_rebuild

    sources, folder = _sources(recipe), data_folder(recipe)
    # The processes of one run all arrive here. The first builds; the others then find the data fresh.
    with claimed(folder, wait=True):
        stats = read_stats(folder)
        if is_fresh(recipe) and not (improve and stats and why_rebuild(stats)):
            return False
        ours = DATA / f".{recipe.name}.built"
        hashes = read_text(ours).split() if ours.is_file() else []
        if stats and stats.inputs not in hashes:
            raise UserError(f"{folder} was built from other traces. Train on it with --data {folder}, or move it.")
        if COLLECTED not in sources:
            say(f"No {COLLECTED}: using synthetic traces only. `make data` collects your own sessions.")
        if not sources[-1].is_file():
            _synthesise(recipe, sources[-1])
        say(f"Building {folder} from {' and '.join(map(str, sources))}")
        write_atomic(ours, "\n".join([stats.inputs if stats else "", inputs_hash(sources, recipe)]))
        build(sources, recipe, folder)
    return True


def _sources(recipe: Recipe) -> list[Path]:
    """The synthetic file is named after all that decides its content, so only another release makes it again."""
    sources = [COLLECTED] if COLLECTED.is_file() else []
    if recipe.data.synthetic:
        makers = Path(__file__).parents[1] / "synth", Path(protocol.__file__).parent
        code = sorted(path for folder in makers for path in folder.rglob("*") if path.suffix in (".py", ".toml"))
        maker = hashlib.sha256(f"{python_vibe.__version__} {protocol.VERSION} {[*map(sha256_of, code)]}".encode())
        sources.append(DATA / _synthetic_name(recipe, maker.hexdigest()[:8]))
    if not sources:
        raise UserError(f"there is no {COLLECTED} and data.synthetic is 0. Run `make data`, or pass --data DIR.")
    return sources


def _synthetic_name(recipe: Recipe, maker: str) -> str:
    return f"synthetic-{recipe.data.synthetic}-{recipe.train.seed}-{maker}.jsonl"


def _synthesise(recipe: Recipe, path: Path) -> None:
    from training.dataset.build import tokenizer_of
    from training.synth.make import make_traces
    from training.synth.sources import default_sources

    tokenizer_of(recipe)  # an unreachable model should stop the build before the minutes that follow
    say(f"Making {recipe.data.synthetic} synthetic traces")
    write_traces(path, make_traces(default_sources(), recipe.data.synthetic, recipe.train.seed))


def main(argv: list[str] | None = None) -> int:
    parser = Parser(
        prog="python -m training.train.data",
        description=f"Build {DATA}/<recipe name>/ from {COLLECTED}, if there is one, and synthetic traces.",
        example="python -m training.train.data python-vibe-0.5b --set data.synthetic=4000",
    )
    add_recipe_options(parser)
    parser.add_argument("--rebuild", action="store_true", help="also build if this release would make better rows")
    args = parser.parse_args(argv)
    recipe = recipe_for_this_machine(args.recipe, args.set)
    built = ensure_data(recipe, improve=args.rebuild)
    if built and (stats := read_stats(data_folder(recipe))):
        from training.dataset.report import own_share

        say(own_share(stats))
    advise_rebuild(data_folder(recipe), is_ours=True)
    if args.json:
        print_json({"data": data_folder(recipe), "status": "built" if built else "up_to_date"})
    else:
        print(f"Built {data_folder(recipe)}" if built else f"{data_folder(recipe)} is up to date")
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
