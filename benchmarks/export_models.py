"""Random models of the production bases' shapes, each with a finished run."""

import itertools
import json
import math
from pathlib import Path

import numpy as np

from tests.support.exports import finish_run
from tests.support.tiny import tiny_tokenizer
from training.adapter import PEFT_PREFIX, Adapter, write_peft
from training.train.shapes import Shape

RANK = 16
TOKENS = 151_643  # Qwen's, before its special ones


def save_run(folder: Path, shape: Shape, filled: float = 1) -> Path:
    """Only the `filled` share of each matrix's rows is random. The rest are holes in the file, which read as zero."""
    import torch
    from transformers import Qwen2Config, Qwen2ForCausalLM

    config = Qwen2Config(
        vocab_size=shape.vocabulary,
        hidden_size=shape.hidden,
        intermediate_size=shape.intermediate,
        num_hidden_layers=shape.layers,
        num_attention_heads=shape.heads,
        num_key_value_heads=shape.kv_heads,
        tie_word_embeddings=shape.tied,
        rope_parameters={"rope_type": "default", "rope_theta": 1e6},
        architectures=["Qwen2ForCausalLM"],
        dtype="bfloat16",
    )
    with torch.device("meta"):
        shapes = {name: tuple(tensor.shape) for name, tensor in Qwen2ForCausalLM(config).named_parameters()}
    base, run, generator = folder / "base", folder / "run", np.random.default_rng(0)
    config.save_pretrained(base)
    _save_tokenizer(base)
    _save_weights(base / "model.safetensors", shapes, filled, generator)
    factors = {}
    for name in (name for name in shapes if name.endswith("_proj.weight")):
        module, (rows, columns) = PEFT_PREFIX + name.removesuffix(".weight"), shapes[name]
        factors[f"{module}.lora_A.weight"] = 0.02 * generator.standard_normal((RANK, columns), np.float32)
        factors[f"{module}.lora_B.weight"] = b = 0.02 * generator.standard_normal((rows, RANK), np.float32)
        b[math.ceil(rows * filled) :] = 0
    write_peft(Adapter(factors, RANK, 2.0, str(base)), run)
    finish_run(base, run)
    return run


def _save_weights(
    path: Path, shapes: dict[str, tuple[int, ...]], filled: float, generator: np.random.Generator
) -> None:
    """One random block, repeated."""
    noise = 0.02 * generator.standard_normal(4_000_037, np.float32)
    ends = list(itertools.accumulate(2 * math.prod(shape) for shape in shapes.values()))
    spans = dict(zip(shapes, itertools.pairwise([0, *ends]), strict=True))
    header = json.dumps(
        {name: {"dtype": "BF16", "shape": shapes[name], "data_offsets": spans[name]} for name in shapes}
    )
    with path.open("wb") as file:
        start = file.write(len(header).to_bytes(8, "little") + header.encode())
        for name, (rows, *columns) in shapes.items():
            count = math.ceil(rows * filled) * columns[0] if columns else rows
            values = np.resize(np.roll(noise, generator.integers(len(noise))), count) + np.float32("norm" in name)
            file.seek(start + spans[name][0])
            file.write((values.view(np.uint32) >> 16).astype("<u2"))
        file.truncate(start + ends[-1])


def _save_tokenizer(folder: Path) -> None:
    """The tests' tokenizer, grown to Qwen's size by merging pairs of its tokens."""
    tiny_tokenizer().save_pretrained(folder)
    spec = json.loads((folder / "tokenizer.json").read_bytes())
    vocabulary, merges = spec["model"]["vocab"], spec["model"]["merges"]
    for pair in itertools.product(list(vocabulary), repeat=2):
        if len(vocabulary) < TOKENS and "".join(pair) not in vocabulary:
            vocabulary["".join(pair)] = len(vocabulary)
            merges.append(pair)
    for index, token in enumerate(spec["added_tokens"], TOKENS):
        token["id"] = index
    (folder / "tokenizer.json").write_text(json.dumps(spec))
