"""The export folder: one GGUF file, Ollama's settings, and a record of what they were made from."""

from pathlib import Path

import msgspec

from python_vibe import __version__
from python_vibe.errors import require
from python_vibe.files import atomic_dir, sha256_of
from python_vibe.formats import prompt
from training.base_model import fetch, load_tokenizer
from training.manifest import read_manifest
from training.recipe import Recipe
from training.records import read_record, write_record

RECORD = "export.json"
QUANTS = ("f16", "q8_0", "q4_k_m")
CONTEXT_SIZE = 8192
# Four bits cost a small model much of what it learnt, and save little.
SMALL_MODEL_WIDTH = 2048


class Export(msgspec.Struct, kw_only=True):
    version: int = 1
    file: str
    quant: str
    base_model: str
    base_revision: str | None
    adapter_sha256: str
    python_vibe: str = __version__


def read_export(folder: Path) -> Export | None:
    return read_record(folder / RECORD, Export)


def gguf_name(recipe: Recipe, quant: str) -> str:
    return f"{recipe.name.replace(' ', '-')}-{quant}.gguf"


def export(adapter: Path, out: Path, quant: str | None = None) -> Export:
    manifest = read_manifest(adapter)
    require("train", "torch", "gguf")
    from training.export.gguf_file import write_gguf
    from training.export.modelfile import write_modelfile
    from training.export.weights import read_json

    recipe = manifest.recipe
    base = fetch(recipe.base_model, manifest.base_revision)
    config = read_json(base / "config.json")
    quant = quant or ("q8_0" if config.get("hidden_size", 0) <= SMALL_MODEL_WIDTH else "q4_k_m")
    record = Export(
        file=gguf_name(recipe, quant),
        quant=quant,
        base_model=recipe.base_model,
        base_revision=manifest.base_revision,
        adapter_sha256=sha256_of(adapter / "adapter_model.safetensors"),
    )
    speaks_protocol = recipe.data.style == "protocol"
    previous = read_export(out)
    with atomic_dir(out, marker=RECORD, stale=[previous.file, "system"] if previous else []) as draft:
        write_gguf(base, adapter, draft / record.file, quant, manifest.protocol if speaks_protocol else None)
        context_size = min(max(CONTEXT_SIZE, recipe.max_length), config["max_position_embeddings"])
        system = prompt.SYSTEM if speaks_protocol else ""
        write_modelfile(draft / record.file, load_tokenizer(base), system, context_size)
        write_record(draft / RECORD, record)
    return record
