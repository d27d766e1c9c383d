"""The export folder: one GGUF file, Ollama's settings, and a record of what they were made from."""

import hashlib
from pathlib import Path
from typing import Literal

import msgspec

from python_vibe import __version__
from python_vibe.errors import UserError, require
from python_vibe.files import atomic_dir, read_text
from python_vibe.formats import prompt
from training.base_model import fetch, load_tokenizer
from training.manifest import read_manifest

RECORD = "export.json"
QUANTS = ("f16", "q8_0", "q4_k_m")
CONTEXT_SIZE = 8192
# Four bits cost a small model much of what it learnt, and save little.
SMALL_MODEL_WIDTH = 2048


class Export(msgspec.Struct, kw_only=True):
    version: Literal[1] = 1
    file: str
    quant: str
    base_model: str
    base_revision: str | None
    adapter_sha256: str
    python_vibe: str = __version__


def read_export(folder: Path) -> Export | None:
    if not (folder / RECORD).is_file():
        return None
    try:
        return msgspec.json.decode(read_text(folder / RECORD), type=Export)
    except msgspec.DecodeError as error:
        raise UserError(f"{folder / RECORD} is not the record of an export ({error}). Use another folder.") from None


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
    with (adapter / "adapter_model.safetensors").open("rb") as weights:
        record = Export(
            file=f"{recipe.name.replace(' ', '-')}-{quant}.gguf",
            quant=quant,
            base_model=recipe.base_model,
            base_revision=manifest.base_revision,
            adapter_sha256=hashlib.file_digest(weights, "sha256").hexdigest(),
        )
    speaks_protocol = recipe.data.style == "protocol"
    previous = read_export(out)
    with atomic_dir(out, marker=RECORD, stale=[previous.file, "system"] if previous else []) as draft:
        write_gguf(base, adapter, draft / record.file, quant, manifest.protocol if speaks_protocol else None)
        context_size = min(max(CONTEXT_SIZE, recipe.max_length), config["max_position_embeddings"])
        system = prompt.SYSTEM if speaks_protocol else ""
        write_modelfile(draft / record.file, load_tokenizer(base), system, context_size)
        (draft / RECORD).write_bytes(msgspec.json.format(msgspec.json.encode(record)) + b"\n")
    return record
