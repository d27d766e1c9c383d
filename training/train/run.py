"""One run, from a recipe and a dataset to a finished adapter folder."""

import errno
import hashlib
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

import python_vibe
from python_vibe.errors import UserError
from python_vibe.formats import protocol
from training.base_model import fetch, load_tokenizer
from training.manifest import Manifest
from training.recipe import Recipe
from training.train import preflight
from training.train.adapter import Adapter, write_mlx, write_peft
from training.train.backend import OUT_OF_MEMORY, Backend, Step, Tensors, learning_rate
from training.train.checkpoint import Checkpoint
from training.train.data import data_folder, ensure_data, expected_workload, is_fresh
from training.train.folder import MLX, AdapterFolder
from training.train.group import Group
from training.train.hardware import Hardware
from training.train.metrics import tracker_classes
from training.train.monitor import Monitor
from training.train.plan import plan_steps
from training.train.rows import load_examples, survey
from training.train.shapes import shape_of

LIBRARIES = {"torch": ("torch", "transformers", "trl", "peft"), "mlx": ("mlx", "mlx-lm", "transformers")}
SAMPLE_BYTES = 2**20


@dataclass(frozen=True)
class Result:
    status: Literal["trained", "up_to_date", "dry_run"]
    manifest: Manifest | None = None
    estimate: preflight.Estimate | None = None


def run(recipe: Recipe, data: Path | None, folder: AdapterFolder, group: Group, *, dry_run: bool) -> Result:
    tracker_classes(recipe)
    if data is None:
        data = data_folder(recipe)
        if not is_fresh(recipe):
            estimate = preflight.check(recipe, expected_workload(recipe), folder.path, group.size)
            group.say(f"{recipe.name}, with {data} still to build: {estimate}")
            if dry_run:
                return Result("dry_run", estimate=estimate)
            ensure_data(recipe)
    rows = survey(data)
    wanted = Manifest(recipe=recipe, base_hash=_base_hash(recipe), data_hash=rows.hash, protocol=protocol.VERSION)
    if finished := group.from_leader(lambda: folder.up_to_date(wanted)):
        return Result("up_to_date", finished)
    estimate = preflight.check(recipe, rows.workload, folder.path, group.size)
    group.say(f"{recipe.name}: {estimate}")
    if dry_run:
        return Result("dry_run", estimate=estimate)
    with _explained(recipe, folder), ExitStack() as stack:
        group.from_leader(lambda: stack.enter_context(folder.claimed()))
        # Another run may have finished here during the checks.
        if finished := group.from_leader(lambda: folder.up_to_date(wanted)):
            return Result("up_to_date", finished)
        monitor = _prepare(wanted, data, folder, estimate.hardware, group)
        weights = monitor.train()
        if group.leads:
            _finish(monitor.manifest, weights, folder, group)
    return Result("trained", monitor.manifest, estimate)


def _prepare(manifest: Manifest, data: Path, folder: AdapterFolder, hardware: Hardware, group: Group) -> Monitor:
    recipe = manifest.recipe
    checkpoint: Checkpoint | None = group.from_leader(lambda: folder.resumable(manifest))
    # A resumed run stays on its commit of the base, even if the branch has moved.
    revision = checkpoint.progress.manifest.base_revision if checkpoint else recipe.revision
    texts = fetch(recipe.base_model, revision, weights=False)
    manifest.base_revision = None if manifest.base_hash else texts.name
    tokenizer = load_tokenizer(texts)
    examples = load_examples(data, tokenizer, recipe)
    manifest.rows = {"train": len(examples.train), "valid": len(examples.valid), "too_long": examples.too_long}
    if examples.too_long:
        group.say(f"Dropped {examples.too_long} of the rows for being longer than max_length ({recipe.max_length})")
    plan = plan_steps(examples.train, recipe.train.batch_size, recipe.train.epochs, recipe.train.seed)
    steps = [
        Step([examples.train[index] for index in indices], learning_rate(recipe.train, number, len(plan)))
        for number, indices in enumerate(plan)
    ]
    group.say(f"Training on {len(examples.train)} rows in {len(steps)} steps, validating on {len(examples.valid)}")
    backend = _load_backend(recipe, fetch(recipe.base_model, manifest.base_revision), tokenizer, hardware, group)
    monitor = Monitor(backend, steps, examples.valid, folder, group)
    if checkpoint:
        checkpoint.progress.manifest.recipe = recipe
        monitor.resume(checkpoint)
    else:
        manifest.seed, manifest.hardware, manifest.precision = recipe.train.seed, hardware.name, hardware.precision
        manifest.versions = _versions(recipe)
        monitor.begin(manifest)
    return monitor


def _load_backend(recipe: Recipe, base: Path, tokenizer: Any, hardware: Hardware, group: Group) -> Backend:
    if recipe.backend == "mlx":
        from training.train.mlx_backend import MlxBackend

        return MlxBackend(recipe, base, hardware)
    # peft imports bitsandbytes, which warns about optional CPU kernels that training does not use.
    logging.getLogger("bitsandbytes").setLevel(logging.ERROR)
    from training.train.torch_backend import TorchBackend

    return TorchBackend(recipe, base, tokenizer, hardware, group)


def _finish(manifest: Manifest, weights: Tensors, folder: AdapterFolder, group: Group) -> None:
    recipe, shape = manifest.recipe, shape_of(manifest.recipe)
    manifest.finished = datetime.now(UTC).isoformat(timespec="seconds")
    lora = (weights, recipe.lora.rank, recipe.lora.alpha / recipe.lora.rank)
    trained = Adapter(*lora, recipe.base_model, manifest.base_revision)
    original = recipe.peft_base or shape.original
    with folder.finishing(manifest) as draft:
        write_peft(Adapter(*lora, original) if original else trained, draft)
        if recipe.backend == "mlx":
            write_mlx(trained, draft / MLX)
    if shape.mlx_bits and not original:
        group.say("peft cannot load a base quantised for MLX. Give it the unquantised model, or set peft_base.")


def _base_hash(recipe: Recipe) -> str | None:
    """Stands in for the revision of a local base. Of each large file, only the size and the two ends count."""
    folder = Path(recipe.base_model)
    if not folder.is_dir():
        return None
    digest = hashlib.sha256()
    for path in sorted(path for pattern in ("*.json", "*.jinja", "*.safetensors") for path in folder.glob(pattern)):
        size = path.stat().st_size
        with path.open("rb") as file:
            digest.update(f"{path.name} {size}".encode() + file.read(SAMPLE_BYTES))
            file.seek(max(size - SAMPLE_BYTES, 0))
            digest.update(file.read())
    return digest.hexdigest()


def _versions(recipe: Recipe) -> dict[str, str]:
    names = [*LIBRARIES[recipe.backend], *["bitsandbytes"] * (recipe.quantisation == "nf4")]
    return {"python-vibe": python_vibe.__version__} | {name: metadata.version(name) for name in names}


@contextmanager
def _explained(recipe: Recipe, folder: AdapterFolder) -> Iterator[None]:
    """Name the setting to change when the disk or the memory runs out."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise UserError(
            f"the disk is full. Free some space and run the same command to go on, or move {folder.path} "
            "to another disk and name it with --out."
        ) from None
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not OUT_OF_MEMORY.search(str(error)):
            raise
        raise UserError(
            f"training ran out of memory. Close other programs, or {preflight.less_memory(recipe)}."
        ) from None
