"""One run, from a recipe and a dataset to a finished adapter folder."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

import python_vibe
from python_vibe.console import say
from python_vibe.errors import UserError
from python_vibe.files import DISK_FULL
from python_vibe.formats import protocol
from training.adapter import MLX, Adapter, Tensors, write_mlx, write_peft
from training.base_model import base_hash, fetch, load_tokenizer
from training.collect.enforcement import Enforcement
from training.dataset.freshness import why_rebuild
from training.dataset.report import own_share
from training.export.support import why_unsupported
from training.manifest import Manifest, write_manifest
from training.recipe import Recipe
from training.survey import Survey, Workload, survey
from training.train import preflight
from training.train.backend import OUT_OF_MEMORY, Backend, steps_of
from training.train.checkpoint import Checkpoint
from training.train.data import advise_rebuild, build_record, data_folder, ensure_data, expected_workload, is_fresh
from training.train.folder import FOR_THE_RUNNER, AdapterFolder
from training.train.group import Group
from training.train.hardware import Hardware
from training.train.metrics import tracker_classes
from training.train.monitor import Monitor
from training.train.plan import plan_steps
from training.train.rows import load_examples
from training.train.shapes import KNOWN, shape_of

LIBRARIES = {"torch": ("torch", "transformers", "trl", "peft"), "mlx": ("mlx", "mlx-lm", "transformers")}


@dataclass(frozen=True)
class Result:
    status: Literal["trained", "up_to_date", "dry_run"]
    manifest: Manifest | None = None
    estimate: preflight.Estimate | None = None


def run(recipe: Recipe, data: Path | None, folder: AdapterFolder, group: Group, *, dry_run: bool) -> Result:
    tracker_classes(recipe)
    is_ours, data = data is None, data or data_folder(recipe)
    unbuilt = is_ours and not is_fresh(recipe)
    rows = group.from_leader(lambda: _needed_to_resume(data, folder)) if unbuilt else None
    if rows:
        group.say(f"{data} is out of date, but stays as it is for the unfinished run")
        unbuilt = False
    improve = is_ours and not unbuilt and group.from_leader(lambda: _is_outdated_and_unused(data, folder))
    if unbuilt := unbuilt or improve:
        estimate = _checked(recipe, expected_workload(recipe), folder, group)
        group.say(f"{recipe.name}, with {data} still to build: {estimate}")
        _warn_of_export(recipe, group)
        if dry_run:
            return Result("dry_run", estimate=estimate)
        ensure_data(recipe, improve=improve)
    rows, built = rows or survey(data), build_record(data)
    if group.leads:
        advise_rebuild(data, is_ours=is_ours)
    base = Path(recipe.base_model)
    wanted = Manifest(
        recipe=recipe,
        base_hash=base_hash(base) if base.is_dir() else None,
        data=str(data.resolve()),
        data_hash=rows.hash,
        sources=rows.sources,
        protocol=(built and built.protocol) or protocol.VERSION,
        system=rows.system if recipe.data.style == "protocol" else "",
    )
    if finished := group.from_leader(lambda: _already_trained(wanted, folder, dry_run=dry_run)):
        return Result("up_to_date", finished)
    if Enforcement().holds_forgotten(data / "train.jsonl"):
        raise UserError(f"{data} is stale: it holds a trace that you have forgotten. Build the dataset again.")
    estimate = _checked(recipe, rows.workload, folder, group)
    group.say(f"{recipe.name}: {estimate}")
    if built and (share := own_share(built)):
        group.say(share)
    if not unbuilt:
        _warn_of_export(recipe, group)
    if dry_run:
        return Result("dry_run", estimate=estimate)
    wanted.recipe = replace(recipe, train=replace(recipe.train, checkpointing=estimate.checkpointing))
    with _explained(wanted.recipe, folder), ExitStack() as stack:
        group.from_leader(lambda: stack.enter_context(folder.claimed()))
        # Another run may have finished here during the checks.
        if finished := group.from_leader(lambda: _already_trained(wanted, folder, dry_run=False)):
            return Result("up_to_date", finished)
        monitor = _prepare(wanted, data, folder, estimate.hardware, group)
        weights = monitor.train()
        if group.leads:
            _finish(monitor.manifest, weights, folder, group)
    return Result("trained", monitor.manifest, estimate)


def _already_trained(wanted: Manifest, folder: AdapterFolder, *, dry_run: bool) -> Manifest | None:
    """A finished adapter takes a new value for a key of the runner's with no training."""
    finished = folder.up_to_date(wanted)
    for key in FOR_THE_RUNNER:
        if finished and getattr(finished.recipe, key) != (value := getattr(wanted.recipe, key)) and not dry_run:
            finished.recipe = replace(finished.recipe, **{key: value})
            write_manifest(folder.path, finished)
            say(f"{key} is now {str(value).lower()}. Export again to put that in the GGUF file.")
    return finished


def _needed_to_resume(data: Path, folder: AdapterFolder) -> Survey | None:
    file = data / "train.jsonl"
    rows = survey(data) if file.is_file() and not Enforcement().holds_forgotten(file) else None
    return rows if rows and folder.resumes_on(rows.hash) else None


def _is_outdated_and_unused(data: Path, folder: AdapterFolder) -> bool:
    """Whether an earlier release's rows can be built again without making a run stale."""
    if not ((built := build_record(data)) and why_rebuild(built)):
        return False
    data_hash = survey(data).hash
    others = (AdapterFolder(path, overwrite=False) for path in Path("adapters").glob("*/"))
    return not any(each.was_trained_on(data_hash) for each in (folder, *others))


def _checked(recipe: Recipe, workload: Workload, folder: AdapterFolder, group: Group) -> preflight.Estimate:
    with group.working("checking this machine"):
        return preflight.check(recipe, workload, folder.path, group.size)


def _warn_of_export(recipe: Recipe, group: Group) -> None:
    """The bundled bases all export, and checking them would need the network."""
    if recipe.base_model in KNOWN:
        return
    if reason := why_unsupported(fetch(recipe.base_model, recipe.revision, weights=False)):
        group.say(f"warning: {reason} The adapter will load in peft, but cannot become a GGUF or an Ollama model.")


def _prepare(manifest: Manifest, data: Path, folder: AdapterFolder, hardware: Hardware, group: Group) -> Monitor:
    recipe = manifest.recipe
    checkpoint: Checkpoint | None = group.from_leader(lambda: folder.resumable(manifest))
    # A resumed run stays on its commit of the base, even if the branch has moved.
    revision = checkpoint.progress.manifest.base_revision if checkpoint else recipe.revision
    texts = fetch(recipe.base_model, revision, weights=False)
    manifest.base_revision = None if manifest.base_hash else texts.name
    group.say(f"Tokenising {sum(manifest.sources.values())} rows")
    with group.working("tokenising"):
        tokenizer = load_tokenizer(texts)
        # A run that an earlier release began keeps its validation rows, or its best loss would mean nothing.
        every_source = not checkpoint or bool(checkpoint.progress.manifest.losses.by_source)
        examples = load_examples(data, tokenizer, recipe, every_source=every_source)
    valid_rows = sum(map(len, examples.valid.values()))
    manifest.rows = {"train": len(examples.train), "valid": valid_rows, "too_long": examples.too_long}
    if examples.too_long:
        group.say(f"Dropped {examples.too_long} of the rows for being longer than max_length ({recipe.max_length})")
    plan = plan_steps(examples.train, recipe.train.batch_size, recipe.train.epochs, recipe.train.seed)
    steps = steps_of(plan, examples.train, recipe.train)
    group.say(f"Training on {len(examples.train)} rows in {len(steps)} steps, validating on {valid_rows}")
    base = fetch(recipe.base_model, manifest.base_revision)
    with group.working("loading the model"):
        backend = _load_backend(recipe, base, tokenizer, hardware, group)
    monitor = Monitor(backend, steps, examples.valid, folder, group)
    if checkpoint:
        checkpoint.progress.manifest.recipe, checkpoint.progress.manifest.data = recipe, manifest.data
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
    # The trainer reports copying the tokenizer's special ids into a config that is never saved.
    logging.getLogger("transformers.trainer_utils").setLevel(logging.ERROR)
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


def _versions(recipe: Recipe) -> dict[str, str]:
    names = [*LIBRARIES[recipe.backend], *["bitsandbytes"] * (recipe.quantisation == "nf4")]
    return {"python-vibe": python_vibe.__version__} | {name: metadata.version(name) for name in names}


@contextmanager
def _explained(recipe: Recipe, folder: AdapterFolder) -> Iterator[None]:
    """Name the setting to change when the disk or the memory runs out."""
    try:
        yield
    except OSError as error:
        if error.errno not in DISK_FULL:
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
