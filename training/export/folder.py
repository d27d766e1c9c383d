"""The export folder: whether it is up to date, and how a new export takes the old one's place."""

import shutil
from collections.abc import Collection
from pathlib import Path

from python_vibe.console import say
from python_vibe.errors import UsageError, UserError, require
from python_vibe.files import atomic_dir, claimed, read_text, sha256_of, state_dir, write_atomic
from training.export.record import LOCAL, RECORD, Export, read_export
from training.manifest import MANIFEST, read_manifest

QUANTS = ("f16", "q8_0", "q4_k_m")
# What a QLoRA adapter is added to: the 4-bit weights that it was trained on, or the 16-bit originals.
ONTO = ("trained", "original")
EXTRAS = ("merged", "lora")


def current_export(
    adapter: Path, out: Path, quant: str | None = None, onto: str | None = None, extras: Collection[str] = ()
) -> Export | None:
    """The export in `out`, if it is whole, made from this adapter, and has what is asked for. Needs no network."""
    require("train,embedded", "gguf", "safetensors")
    from training.export.run import open_run

    run, record = open_run(adapter), read_export(out)
    if not record or record.inputs != run.inputs or quant not in (None, record.quant):
        return None
    if onto not in (None, record.onto) or not set(extras) <= _top_names(record):
        return None
    whole = all((out / name).is_file() and sha256_of(out / name) == digest for name, digest in record.files.items())
    return record if whole else None


def export(
    adapter: Path, out: Path, quant: str | None = None, onto: str | None = None, extras: Collection[str] = ()
) -> Export:
    """Export unless `out` is up to date. What is not chosen stays as in an earlier export of the same run."""
    if record := current_export(adapter, out, quant, onto, extras):
        return record
    require("train,embedded", "transformers", "threadpoolctl", "llama_cpp")
    from training.export.build import build
    from training.export.run import open_run

    run, out = open_run(adapter), out.resolve()
    if onto and run.manifest.recipe.quantisation != "nf4":
        raise UsageError(f"--onto is for QLoRA runs, and {adapter} is not one. Leave it out.")
    with claimed(out):
        previous = read_export(out)
        ours = _top_names(previous) if previous else set()
        if previous and previous.inputs == run.inputs:
            quant, onto, extras = quant or previous.quant, onto or previous.onto, {*extras, *ours & set(EXTRAS)}
        if run.manifest.recipe.quantisation == "nf4":
            onto = onto or ONTO[0]
        if taken := [name for name in extras if name not in ours and (out / name).exists()]:
            raise UserError(f"{out / taken[0]} is not part of an export. Move it, or choose another --out.")
        with atomic_dir(out, marker=RECORD, stale=ours) as draft:
            record = build(run, draft, quant, onto, extras)
            if previous:
                _keep_edits(out, previous, draft)
    if record.base_model == LOCAL and (out.parent != adapter.resolve() or not (adapter / MANIFEST).exists()):
        write_atomic(_base_note(record), run.manifest.recipe.base_model)
    return record


def fetch_base_of(folder: Path, record: Export) -> Path:
    """The base model of an export. A local one is named by the run around it, or by a note outside both."""
    from training.export.run import fetch_base

    name, run = record.base_model, folder.resolve().parent
    if name == LOCAL and _base_note(record).is_file():
        name = read_text(_base_note(record))
    elif name == LOCAL and (run / MANIFEST).is_file():
        name = read_manifest(run).recipe.base_model
    elif name == LOCAL:
        raise UserError(f"{folder} was made from a local base model. Move it back into its run, or export it again.")
    return fetch_base(name, record.base_revision)


def _keep_edits(out: Path, previous: Export, draft: Path) -> None:
    for name in ("Modelfile", "template", "system", "params"):
        if (out / name).is_file() and sha256_of(out / name) != previous.files.get(name):
            shutil.copyfile(out / name, draft / f"{name}.edited")
            say(f"{out / name} was edited. That version is kept as {name}.edited.")


def _base_note(record: Export) -> Path:
    return state_dir() / "bases" / Path(record.inputs).name


def _top_names(record: Export) -> set[str]:
    return {name.partition("/")[0] for name in record.files}
