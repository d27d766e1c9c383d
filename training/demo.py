"""Run the whole path on the project's own samples: collect, synth, dataset, train, export, evaluate, fix a file."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

import python_vibe
from python_vibe.console import Parser, duration, exit_status, print_json, say
from python_vibe.errors import UserError, require
from python_vibe.files import read_text, sha256_of, write_atomic
from training.bundled import bundled
from training.evaluate.gate import EVALUATION
from training.evaluate.suites import DEMO_KINDS
from training.export.record import gguf_name
from training.manifest import MANIFEST, read_manifest
from training.recipe import Recipe, load_recipe

QUANT = "q8_0"
# A kind's share is the number of times that it is named. Short traces get more, since they cost little, and those that
# write code get fewest: they are long, and minutes of training do little for them.
_SHARES = {"locate": 5, "constant": 7, "misspelt": 3, "rename": 3}
KINDS = tuple(kind for kind in DEMO_KINDS for _ in range(_SHARES.get(kind, 2)))
BROKEN = '''\
def average(numbers):
    """The mean of a list."""
    total = sum(numbers)
    return totl / len(numbers)
'''
REQUEST = "average crashes with NameError: name 'totl' is not defined"


@dataclass(frozen=True)
class Stage:
    name: str
    arguments: Sequence[str | Path]
    reads: Sequence[Path]
    writes: Sequence[Path]
    # Whether its old output is the demo's own, and so may be replaced.
    overwrite: bool = False


def stages(recipe_name: str, recipe: Recipe) -> list[Stage]:
    data, adapter = _work(recipe), Path("adapters", recipe.name)
    samples, export = bundled("data/samples"), adapter / "export"
    collected, synthetic, dataset = data / "collected.jsonl", data / "synthetic.jsonl", data / "dataset"
    weights, rows = adapter / "adapter_model.safetensors", dataset / "train.jsonl"
    gguf = export / gguf_name(recipe, QUANT)
    code = [Path(python_vibe.__file__).parent, Path(__file__).parent]
    synth = ["stdlib", "--count", str(recipe.data.synthetic), "--seed", str(recipe.train.seed), "--kind", *KINDS]
    return [
        Stage("collect", [samples, "--out", collected], [samples, *code], [collected]),
        Stage("synth", [*synth, "--out", synthetic], code, [synthetic]),
        Stage(
            "dataset",
            [collected, synthetic, "--recipe", recipe_name, "--out", dataset],
            [collected, synthetic, *code],
            [dataset],
        ),
        Stage(
            "train",
            [recipe_name, "--data", dataset, "--out", adapter],
            [rows],
            [weights],
            _is_the_demos(adapter, recipe),
        ),
        Stage("export", [adapter, "--out", export, "--quant", QUANT], [weights, *code], [gguf, export / "Modelfile"]),
        Stage(
            "evaluate",
            ["--model", export, "--suite", "demo", "--baselines", "base"],
            [gguf, bundled("eval"), *code],
            [export / EVALUATION],
        ),
    ]


def run_stage(stage: Stage, recipe: Recipe, label: str) -> str:
    """Run a stage unless nothing that it reads or writes has changed since it last ran. Returns what it printed."""
    argv = ["-m", f"training.{stage.name}", *map(str, stage.arguments), *["--overwrite"] * stage.overwrite]
    stamp = _work(recipe) / "stamps" / stage.name
    if stamp.is_file():
        fingerprint, _, output = read_text(stamp).partition("\n")
        if fingerprint == _fingerprint(stage, recipe):
            say(f"{label} {stage.name}: up to date")
            return output
    say(f"{label} python {shlex.join(argv)}")
    started = time.monotonic()
    finished = subprocess.run([sys.executable, *argv], stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if finished.returncode:
        raise UserError(f"the {stage.name} stage failed. Run the demo again to go on from there.")
    write_atomic(stamp, f"{_fingerprint(stage, recipe)}\n{finished.stdout}")
    say(f"{label} {stage.name}: {duration(time.monotonic() - started)}")
    return finished.stdout


def _is_the_demos(adapter: Path, recipe: Recipe) -> bool:
    """Whether a folder holds a run on the demo's own data, or an unfinished demo. Only those are replaced."""
    if (adapter / MANIFEST).is_file():
        return Path(read_manifest(adapter).data).resolve().is_relative_to(_work(recipe).resolve())
    return recipe.name == "demo"


def _work(recipe: Recipe) -> Path:
    return Path("data", f"{recipe.name}-run")


def _fingerprint(stage: Stage, recipe: Recipe) -> str:
    digest = hashlib.sha256(msgspec.json.encode(recipe))
    for top in (*stage.reads, *stage.writes):
        for path in (top, *sorted(top.rglob("*"))):
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(os.fsencode(path.name) + sha256_of(path).encode())
    return digest.hexdigest()


def fix_a_file(model: Path, *, as_json: bool) -> bool:
    """Drive the real command on a scratch project, leaving nothing in the user's own history."""
    arguments = ["run", REQUEST, "--model", str(model), "--yes"]
    say(f"python-vibe {shlex.join(arguments)}")
    with tempfile.TemporaryDirectory(prefix="python-vibe-") as folder:
        write_atomic(Path(folder, "project", "stats.py"), BROKEN)
        finished = subprocess.run(
            [sys.executable, "-m", "python_vibe", *arguments, "--root", Path(folder, "project")],
            env=os.environ | {"PYTHON_VIBE_STATE": str(Path(folder, "state"))},
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr if as_json else None,
            check=False,
        )
    return finished.returncode == 0


def main(argv: list[str] | None = None) -> int:
    parser = Parser(prog="python -m training.demo", description=__doc__, example="python -m training.demo")
    parser.add_argument("--recipe", default="demo", help="a name or a path (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="print the evaluation as JSON")
    args = parser.parse_args(argv)
    require("train,embedded", "torch", "llama_cpp")
    recipe = load_recipe(args.recipe)
    plan = stages(args.recipe, recipe)
    for number, stage in enumerate(plan, 1):
        output = run_stage(stage, recipe, f"[{number}/{len(plan)}]")
        print(output, file=sys.stderr if args.json else sys.stdout, flush=True)
    export = Path("adapters", recipe.name, "export")
    fixed = fix_a_file(export, as_json=args.json)
    if args.json:
        print_json({"export": export, "evaluation": json.loads(read_text(export / EVALUATION)), "fixed_file": fixed})
    return 0 if fixed else 1


if __name__ == "__main__":
    sys.exit(exit_status(main))
