"""Filling an empty folder with a checked export."""

import shutil
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from python_vibe.errors import UserError
from python_vibe.files import sha256_of
from python_vibe.formats.prompt import SYSTEM_WITH_NOTES
from training.export.check import check
from training.export.gguf_file import write_lora, write_merged
from training.export.merged_folder import write_merged_folder
from training.export.modelfile import write_modelfile
from training.export.quantise import stored_bytes, tensor_types
from training.export.record import LOCAL, RECORD, Export, gguf_name
from training.export.run import Run
from training.export.support import supported_tokenizer
from training.export.weights import EMBEDDING, Weights
from training.records import write_record

CONTEXT_SIZE = 8192
# Up to here, four bits cost a model much of what it learnt and save little.
SMALL_MODEL = 3.5e9
BYTES_PER_TOKEN = 200  # in a GGUF file and a tokenizer.json together
GB = 1e9


def build(run: Run, draft: Path, quant: str | None, onto: str | None, extras: Collection[str]) -> Export:
    recipe, base = run.manifest.recipe, run.base()
    tokenizer = supported_tokenizer(base)
    weights = Weights(base, run.folder, nf4=onto == "trained")
    quant = quant or default_quant(weights.parameters)
    _check_disk(weights, quant, extras, draft)

    file = draft / gguf_name(recipe, quant)
    context_size = min(max(CONTEXT_SIZE, recipe.max_length), weights.config["max_position_embeddings"])
    write_modelfile(file, tokenizer, run.system(), context_size, tools=recipe.data.style == "native")
    habits = {"resample": recipe.resample, "notes": run.system() == SYSTEM_WITH_NOTES}
    write_merged(weights, tokenizer, file, quant, run.protocol, recipe.min_confidence, **habits)
    figures = check(file, quant, weights, tokenizer, run.rows("valid", "test"))
    if "merged" in extras:
        write_merged_folder(weights, tokenizer, draft / "merged")
    if "lora" in extras:
        (draft / "lora").mkdir()
        write_lora(weights, draft / "lora" / gguf_name(recipe, "lora"))

    record = Export(
        file=file.name,
        quant=quant,
        tensor_types=dict(Counter(kind.name for kind in tensor_types(weights, quant).values()).most_common()),
        base_model=LOCAL if Path(recipe.base_model).is_absolute() else recipe.base_model,
        base_revision=run.manifest.base_revision,
        onto=onto,
        adapter_sha256=run.adapter_sha256,
        inputs=run.inputs,
        files={p.relative_to(draft).as_posix(): sha256_of(p) for p in sorted(draft.rglob("*")) if p.is_file()},
        check=figures,
    )
    write_record(draft / RECORD, record)
    return record


def default_quant(parameters: int) -> str:
    return "q8_0" if parameters <= SMALL_MODEL else "q4_k_m"


def _check_disk(weights: Weights, quant: str, extras: Collection[str], place: Path) -> None:
    """An earlier export stays until the new one is whole, so its space does not count as free."""
    needed = sum(stored_bytes(weights.shapes[name], kind) for name, kind in tensor_types(weights, quant).items())
    needed += BYTES_PER_TOKEN * weights.shapes[EMBEDDING][0] + 2 * weights.parameters * ("merged" in extras)
    needed += sum(b.nbytes + a.nbytes for b, a in weights.updates.values()) * ("lora" in extras)
    if needed > (free := shutil.disk_usage(place).free):
        raise UserError(
            f"the export needs {needed / GB:.2f} GB, and its disk has {free / GB:.2f} GB free. "
            "Free some space, or point --out at another disk."
        )
