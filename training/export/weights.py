"""A base model's weights and an adapter's updates to them, in float32, a few rows at a time."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from python_vibe.engines.local.folders import read_json
from python_vibe.errors import UserError, require
from training.export.lora import read_updates
from training.export.tensors import Tensors

EMBEDDING = "model.embed_tokens.weight"
HEAD = "lm_head.weight"
SAMPLE_VALUES = 2**18
Rows = Callable[[slice], np.ndarray]
GainFor = Callable[[np.ndarray, np.ndarray], float]


class Weights:
    def __init__(self, base: Path, adapter: Path | None, *, nf4: bool = False) -> None:
        """With `nf4`, the layers' matrices are rounded as QLoRA training rounds them."""
        self.folder, self.config, self._nf4 = base, read_json(base / "config.json"), nf4
        self._stored = Tensors(base, "model*.safetensors")
        self.shapes = {name: self._shape(name) for name in self._stored.shapes if name.endswith((".weight", ".bias"))}
        if self.config.get("tie_word_embeddings"):
            self.shapes.pop(HEAD, None)
        if missing := self._missing():
            raise UserError(f"{base} lacks {missing}. Download the model again, with all its safetensors files.")
        self.updates = read_updates(adapter, self.shapes) if adapter else {}

    @property
    def parameters(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    @property
    def head(self) -> str:
        return HEAD if HEAD in self.shapes else EMBEDDING

    @property
    def is_rounded(self) -> bool:
        """Whether the base's values lie on a quantiser's grid."""
        return self._nf4 or bool(self.config.get("quantization"))

    def base(self, name: str) -> Rows:
        if self._is_packed(name):
            return partial(self._unpacked, name)
        if self._nf4 and name.endswith("_proj.weight"):
            return _through_nf4(self._stored.read(name)).__getitem__
        return partial(self._stored.read, name)

    def merged(self, name: str, gain_for: GainFor | None = None) -> Rows:
        """`gain_for` sees the last rows of the base and of its update, and returns a factor for the update."""
        base, gain = self.base(name), np.float32(1)
        if gain_for and name in self.updates:
            b, a = self.updates[name]
            sample = slice(-max(1, SAMPLE_VALUES // a.shape[1]), None)
            gain = np.float32(gain_for(base(sample), b[sample] @ a))

        def read(rows: slice) -> np.ndarray:
            values = base(rows)
            if name in self.updates:
                b, a = self.updates[name]
                values = values + gain * b[rows] @ a
            if not np.isfinite(values).all():
                raise UserError(f"{name} is not finite after merging. Train again with a lower train.learning_rate.")
            return values

        return read

    def _missing(self) -> str | None:
        """A shard that was never downloaded would otherwise make a shorter model."""
        parts = [f"self_attn.{x}_proj" for x in "qkvo"] + [f"mlp.{x}_proj" for x in ("gate", "up", "down")]
        parts += ["input_layernorm", "post_attention_layernorm"]
        layers = [f"model.layers.{n}.{part}.weight" for n in range(self.config["num_hidden_layers"]) for part in parts]
        head = EMBEDDING if self.config.get("tie_word_embeddings") else HEAD
        return next((name for name in (EMBEDDING, *layers, "model.norm.weight", head) if name not in self.shapes), None)

    def _is_packed(self, name: str) -> bool:
        return name.endswith(".weight") and name.removesuffix("weight") + "scales" in self._stored.shapes

    def _bits(self, name: str) -> int:
        scheme = self.config["quantization"]
        own = scheme.get(name.removesuffix(".weight"))
        return (own if isinstance(own, dict) else scheme)["bits"]

    def _shape(self, name: str) -> tuple[int, ...]:
        shape = self._stored.shapes[name]
        return (shape[0], shape[1] * 32 // self._bits(name)) if self._is_packed(name) else shape

    def _unpacked(self, name: str, rows: slice) -> np.ndarray:
        """MLX packs values from the low bits up, with a scale and an offset for each group in a row."""
        bits, module, packed = self._bits(name), name.removesuffix("weight"), self._stored.read(name, rows)
        scales, offsets = (self._stored.read(module + part, rows)[..., None] for part in ("scales", "biases"))
        values = np.stack([(packed >> shift) & (2**bits - 1) for shift in range(0, 8, bits)], axis=-1)
        return (values.reshape(*scales.shape[:2], -1) * scales + offsets).reshape(len(packed), -1)


def _through_nf4(matrix: np.ndarray) -> np.ndarray:
    require("cuda", "torch", "bitsandbytes")
    import torch
    from bitsandbytes.functional import dequantize_4bit, quantize_4bit

    return dequantize_4bit(*quantize_4bit(torch.from_numpy(matrix), quant_type="nf4", compress_statistics=True)).numpy()
