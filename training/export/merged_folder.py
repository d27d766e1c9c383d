"""The merged model in the Hugging Face layout, for transformers, mlx-lm and vLLM."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import save_file

from python_vibe.console import progress
from python_vibe.engines.local.folders import read_json
from python_vibe.errors import UserError
from training.export.quantise import Type, encode_merged
from training.export.support import rope_of
from training.export.template import end_of_turn
from training.export.weights import Weights

SHARD_VALUES = 2**28
SETTINGS = ("tokenizer_config.json", "special_tokens_map.json")
GENERATION = "generation_config.json"
COPIED = ("tokenizer.json", "chat_template.jinja")
# Keys that name a folder on this machine, or describe the base's storage.
DROPPED = ("name_or_path", "_file", "quantization", "quantization_config")


def write_merged_folder(weights: Weights, tokenizer: Any, out: Path) -> None:
    """In float16, which keeps three more bits of a small update than bfloat16."""
    out.mkdir()
    shards = list(_shards(weights))
    places: dict[str, str] = {}
    with progress("safetensors", len(weights.shapes)) as advance:
        for number, names in enumerate(shards, 1):
            file = f"model-{number:05}-of-{len(shards):05}.safetensors" if len(shards) > 1 else "model.safetensors"
            try:
                save_file({name: _half(name, weights) for name in names}, out / file, {"format": "pt"})
            except SafetensorError as error:
                raise UserError(f"cannot write {out.name}/{file} ({error}). Check the disk's free space.") from None
            places |= dict.fromkeys(names, file)
            advance(len(names))
    if len(shards) > 1:
        _write_json(out / "model.safetensors.index.json", {"metadata": {}, "weight_map": places})
    # Some readers know only the newer form of RoPE's settings, and others only the older.
    rope = rope_of(weights.config)
    changed = {"rope_parameters": rope, "rope_theta": rope["rope_theta"], "dtype": "float16", "torch_dtype": "float16"}
    _write_json(out / "config.json", weights.config | changed)
    _write_json(out / GENERATION, _generation(weights, tokenizer))
    for source in weights.folder.iterdir():
        if source.name in SETTINGS:
            _write_json(out / source.name, read_json(source))
        elif source.name in COPIED:
            (out / source.name).write_bytes(source.read_bytes())


def _generation(weights: Weights, tokenizer: Any) -> dict[str, Any]:
    """A base's own settings may not stop where a turn ends: Qwen2.5-Coder's config.json has named another token."""
    settings = read_json(weights.folder / GENERATION) if (weights.folder / GENERATION).is_file() else {}
    known = settings.get("eos_token_id", weights.config.get("eos_token_id"))
    ends = [tokenizer.convert_tokens_to_ids(end_of_turn(tokenizer)), *(known if isinstance(known, list) else [known])]
    return settings | {"eos_token_id": [end for end in dict.fromkeys(ends) if end is not None]}


def _half(name: str, weights: Weights) -> np.ndarray:
    return encode_merged(weights, name, Type.F16).view(np.float16).reshape(weights.shapes[name])


def _shards(weights: Weights) -> Iterator[list[str]]:
    names: list[str] = []
    values = 0
    for name, shape in weights.shapes.items():
        values += math.prod(shape)
        if names and values > SHARD_VALUES:
            yield names
            names, values = [], math.prod(shape)
        names.append(name)
    yield names


def _write_json(path: Path, settings: dict[str, Any]) -> None:
    kept = {key: value for key, value in settings.items() if not key.endswith(DROPPED)}
    path.write_bytes(json.dumps(kept, indent=2).encode() + b"\n")
