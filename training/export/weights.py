"""A base model's weights with an adapter merged in, in float32 and one tensor at a time."""

import json
import math
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open

from python_vibe.errors import UserError
from python_vibe.files import read_text

# peft settings under which an update is not simply a scaled product of its two factors.
UNMERGEABLE = ("use_dora", "rank_pattern", "alpha_pattern", "modules_to_save", "lora_bias", "fan_in_fan_out")


def read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise UserError(f"{path} is not valid JSON: {error}") from None


class Tensors:
    """The safetensors files of a folder, read on demand."""

    def __init__(self, folder: Path, pattern: str) -> None:
        self.shapes: dict[str, tuple[int, ...]] = {}
        self._paths: dict[str, Path] = {}
        for path in sorted(folder.glob(pattern)):
            try:
                with safe_open(path, "pt") as file:
                    for name in file.keys():  # noqa: SIM118
                        self.shapes[name], self._paths[name] = tuple(file.get_slice(name).get_shape()), path
            except SafetensorError as error:
                raise UserError(f"{path} is damaged: {error}") from None
        if not self.shapes:
            raise UserError(f"{folder} has no {pattern}.")

    def __getitem__(self, name: str) -> torch.Tensor:
        # Opened each time, so that the pages of tensors already written can be released.
        with safe_open(self._paths[name], "pt") as file:
            return file.get_tensor(name)


class Merged:
    def __init__(self, base: Path, adapter: Path | None) -> None:
        self._base = Tensors(base, "model*.safetensors")
        config = read_json(base / "config.json")
        self._mlx = config.get("quantization")
        if config.get("quantization_config") and not self._mlx:
            raise UserError(f"{base} is stored quantised. Export needs 16-bit, 32-bit or MLX weights.")
        if self._mlx and (self._mlx["bits"] not in (2, 4, 8) or self._mlx.get("mode", "affine") != "affine"):
            raise UserError(f"{base} uses an MLX quantisation that export cannot read. Use an affine 4- or 8-bit base.")
        self.shapes = {name: self._shape(name) for name in self._base.shapes if name.endswith((".weight", ".bias"))}
        self._updates = self._read_adapter(adapter) if adapter else {}

    def __getitem__(self, name: str) -> torch.Tensor:
        weight = self._dequantised(name) if self._is_packed(name) else self._base[name].float()
        if name in self._updates:
            weight = torch.addmm(weight, *self._updates[name])
        return weight

    def _read_adapter(self, folder: Path) -> dict[str, tuple[torch.Tensor, torch.Tensor]]:
        config = read_json(folder / "adapter_config.json")
        if setting := next((key for key in UNMERGEABLE if config.get(key)), None):
            raise UserError(f"{folder} uses {setting}, which export cannot merge. Train a plain LoRA adapter.")
        scale = config["lora_alpha"] / (math.sqrt(config["r"]) if config.get("use_rslora") else config["r"])
        factors = Tensors(folder, "adapter_model.safetensors")
        updates = {}
        for key in factors.shapes:
            if key.endswith(".lora_B.weight"):
                continue
            name = key.removeprefix("base_model.model.").replace(".lora_A.", ".")
            partner = key.replace(".lora_A.", ".lora_B.")
            if partner == key or self.shapes.get(name) != (factors.shapes[partner][0], factors.shapes[key][1]):
                raise UserError(f"{folder} does not fit its base model: {key} has no counterpart there.")
            updates[name] = (factors[partner].float() * scale, factors[key].float())
        return updates

    def _is_packed(self, name: str) -> bool:
        return name.endswith(".weight") and name.removesuffix("weight") + "scales" in self._base.shapes

    def _shape(self, name: str) -> tuple[int, ...]:
        shape = self._base.shapes[name]
        return (shape[0], shape[1] * 32 // self._mlx["bits"]) if self._mlx and self._is_packed(name) else shape

    def _dequantised(self, name: str) -> torch.Tensor:
        """MLX packs values from the low bits up, with a scale and an offset for each group in a row."""
        assert self._mlx
        bits, module = self._mlx["bits"], name.removesuffix("weight")
        scales, offsets = (self._base[module + part].float().unsqueeze(-1) for part in ("scales", "biases"))
        packed = self._base[name].view(torch.uint8).unsqueeze(-1)
        values = (packed >> torch.arange(0, 8, bits, dtype=torch.uint8)) & (2**bits - 1)
        return values.reshape(*scales.shape[:2], -1).float().mul_(scales).add_(offsets).flatten(1)
