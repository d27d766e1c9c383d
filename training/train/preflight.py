"""Estimating memory, disk and time, and refusing a hopeless run before anything is downloaded."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from python_vibe.console import duration
from python_vibe.errors import UserError, require
from training.base_model import has_weights
from training.recipe import Recipe, bundled_recipes, load_recipe
from training.survey import Workload
from training.train.hardware import WORKER_TOKENS, Hardware, detect, foresee
from training.train.shapes import KNOWN, Shape, shape_of

GB = 1e9
# The interpreter, the libraries, and a slice of logits.
OVERHEAD = 0.8 * GB
NF4_BYTES = 0.52
# Checkpointing is turned on if a run without it would fill more than this share of the memory.
COMFORTABLE = 0.6


@dataclass(frozen=True)
class Estimate:
    hardware: Hardware
    memory: float
    download: float
    disk: float
    seconds: float
    checkpointing: bool

    def __str__(self) -> str:
        download = f", {self.download / GB:.1f} GB to download" if self.download else ""
        return (
            f"{self.hardware.name}, {self.hardware.precision}{', checkpointing' * self.checkpointing}: "
            f"about {self.memory / GB:.1f} of {self.hardware.memory / GB:.1f} GB of memory{download}, "
            f"{self.disk / GB:.1f} GB of disk, and roughly {duration(self.seconds)}"
        )


def check(recipe: Recipe, workload: Workload, out: Path, processes: int = 1) -> Estimate:
    """The estimate for a run that can work here; a UserError for one that cannot."""
    shape = shape_of(recipe)
    if shape.mlx_bits and recipe.backend != "mlx":
        raise UserError(f"{recipe.base_model} is quantised for MLX. Use --set backend=mlx, or a 16-bit base_model.")
    if recipe.backend == "mlx" and processes > 1:
        raise UserError("MLX trains in one process. Run the command without torchrun or accelerate launch.")
    found = estimate(recipe, shape, detect(recipe, shape.stored), workload, processes)
    if problem := _hopeless(recipe, found):
        fit = largest_that_fits(lambda other: workload, processes)
        raise UserError(problem + (f" A recipe that fits: python -m training.train {fit[0]}" if fit else ""))
    if recipe.quantisation == "nf4":
        require("cuda", "bitsandbytes")
    _check_disk(found, out)
    return found


def estimate(recipe: Recipe, shape: Shape, hardware: Hardware, workload: Workload, processes: int = 1) -> Estimate:
    row = min(workload.longest, recipe.max_length)
    checkpointing = recipe.train.checkpointing
    if checkpointing == "auto":
        checkpointing = _memory(recipe, shape, hardware, row, False) > COMFORTABLE * hardware.memory
    # A frozen weight costs two operations forwards and two backwards, and two more if the forward pass is repeated.
    per_token = (6 if checkpointing else 4) * shape.body + shape.vocabulary * shape.hidden
    seconds = workload.tokens * recipe.train.epochs * per_token / (hardware.speed * processes)
    stored = (shape.body + shape.embeddings) * _bytes_each(shape, 2)
    # Two checkpoints exist while one replaces the other. Each has the weights, the best weights and two moments.
    disk = 2 * 4 * 4 * shape.lora(recipe.lora.rank)
    download = 0 if find_spec("huggingface_hub") and has_weights(recipe.base_model, recipe.revision) else stored
    memory = _memory(recipe, shape, hardware, row, checkpointing)
    return Estimate(hardware, memory, download, disk, seconds, checkpointing)


def _memory(recipe: Recipe, shape: Shape, hardware: Hardware, row: float, checkpointing: bool) -> float:
    width = 4 if hardware.precision == "float32" else 2
    each = _bytes_each(shape, width)
    weights = shape.body * (NF4_BYTES if recipe.quantisation == "nf4" else each) + shape.embeddings * each
    # Weights, gradients and two moments; where the device shares the host's memory, a checkpoint's copies too.
    lora = shape.lora(recipe.lora.rank) * 4 * (4 if hardware.kind == "cuda" else 10)
    # MLX fills each pass with as many rows as fit in max_length.
    side_by_side = min(hardware.workers, recipe.train.batch_size) * min(row, WORKER_TOKENS)
    tokens = recipe.max_length if recipe.backend == "mlx" else max(row, side_by_side)
    layer = tokens * (8 * shape.hidden + 3 * shape.intermediate) * width
    if recipe.backend == "mlx":
        layer += shape.heads * tokens * row / 2 * 4  # its backward pass holds the unmasked scores, in float32
    kept = shape.layers * (2 * tokens * shape.hidden * width if checkpointing else layer)
    return OVERHEAD + weights + lora + kept + 2 * layer


def _bytes_each(shape: Shape, unquantised: int) -> float:
    # MLX keeps a 16-bit scale and offset for every 64 values.
    return (shape.mlx_bits + 0.5) / 8 if shape.mlx_bits else unquantised


def _hopeless(recipe: Recipe, found: Estimate) -> str | None:
    where = f"{recipe.name} on this machine ({found.hardware.name})"
    if found.memory > found.hardware.memory:
        return (
            f"{where} needs about {found.memory / GB:.1f} GB of memory and has {found.hardware.memory / GB:.1f} GB. "
            f"To need less, {less_memory(recipe)}."
        )
    if found.seconds > recipe.train.max_hours * 3600:
        return (
            f"{where} would take roughly {found.seconds / 3600:,.1f} hours. "
            f"To run it anyway, raise train.max_hours from {recipe.train.max_hours:g}."
        )
    return None


def less_memory(recipe: Recipe) -> str:
    first = "" if recipe.train.checkpointing else "set train.checkpointing=true or "
    return f"{first}lower max_length from {recipe.max_length}"


def largest_that_fits(
    workload: Callable[[Recipe], Workload], processes: int = 1, *, installed: bool = True
) -> tuple[str, Estimate] | None:
    """The bundled recipe with the largest model that this machine can train, or could with its extra installed."""
    recipes = {name: load_recipe(name) for name in bundled_recipes()}
    known = [(name, recipe) for name, recipe in recipes.items() if recipe.base_model in KNOWN]
    for name, recipe in sorted(known, key=lambda pair: -KNOWN[pair[1].base_model].body):
        shape = KNOWN[recipe.base_model]
        if recipe.quantisation == "nf4" and sys.platform == "darwin":  # no extra installs bitsandbytes there
            continue
        try:
            hardware = detect(recipe, shape.stored) if installed else foresee(recipe)
            found = estimate(recipe, shape, hardware, workload(recipe), processes)
        except UserError:
            continue
        if not _hopeless(recipe, found):
            return name, found
    return None


def _check_disk(found: Estimate, out: Path) -> None:
    from huggingface_hub.constants import HF_HUB_CACHE

    cache, folder = (next(p for p in (path, *path.parents) if p.exists()) for path in (Path(HF_HUB_CACHE), out))
    together = cache.stat().st_dev == folder.stat().st_dev
    for place, needed, setting in (
        (cache, found.download, "HF_HOME"),
        (folder, found.disk + together * found.download, "--out"),
    ):
        if needed > (free := shutil.disk_usage(place).free):
            raise UserError(
                f"the run needs {needed / GB:.2f} GB in {place}, which has {free / GB:.2f} GB free. "
                f"Free some space, or point {setting} at another disk."
            )
