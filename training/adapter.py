"""An adapter's files, in peft's layout and in mlx-lm's."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from python_vibe.files import write_atomic

CONFIG = "adapter_config.json"
PEFT_WEIGHTS = "adapter_model.safetensors"
MLX_WEIGHTS = "adapters.safetensors"
# Where a run keeps its adapter in mlx-lm's layout.
MLX = "mlx"
PEFT_PREFIX = "base_model.model."
FACTORS = {".lora_A.weight": ".lora_a", ".lora_B.weight": ".lora_b"}

# float32 arrays under the names and shapes that peft saves.
Tensors = dict[str, np.ndarray]


@dataclass(frozen=True)
class Adapter:
    weights: Tensors
    rank: int
    # What multiplies B·A. mlx-lm stores it; peft stores alpha, which is this times the rank.
    scale: float
    base_model: str
    revision: str | None = None


def is_plain(name: str) -> bool:
    """Whether a peft tensor is a LoRA factor of a module inside a layer."""
    return name.endswith(tuple(FACTORS)) and _layer(name) is not None


def to_mlx(weights: Tensors) -> Tensors:
    """mlx-lm names the factors differently and keeps both transposed."""
    return {
        name.removeprefix(PEFT_PREFIX).removesuffix(peft) + mlx: np.ascontiguousarray(tensor.T)
        for name, tensor in weights.items()
        for peft, mlx in FACTORS.items()
        if name.endswith(peft)
    }


def from_mlx(weights: Tensors) -> Tensors:
    return {
        PEFT_PREFIX + name.removesuffix(mlx) + peft: np.ascontiguousarray(tensor.T)
        for name, tensor in weights.items()
        for peft, mlx in FACTORS.items()
        if name.endswith(mlx)
    }


def write_peft(adapter: Adapter, folder: Path) -> None:
    alpha = round(adapter.scale * adapter.rank, 10)
    config = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "base_model_name_or_path": adapter.base_model,
        "revision": adapter.revision,
        "r": adapter.rank,
        "lora_alpha": int(alpha) if alpha == int(alpha) else alpha,
        "lora_dropout": 0.0,
        "bias": "none",
        "target_modules": _targets(_modules(adapter)),
        "inference_mode": True,
    }
    _write(folder, config, PEFT_WEIGHTS, save(adapter.weights, {"format": "pt"}))


def write_mlx(adapter: Adapter, folder: Path) -> None:
    # Given whole paths as keys, mlx-lm adapts exactly those modules, whatever `num_layers` says.
    modules = _modules(adapter)
    config = {
        "fine_tune_type": "lora",
        "model": adapter.base_model,
        "num_layers": len({_layer(module) for module in modules}),
        "lora_parameters": {"rank": adapter.rank, "scale": adapter.scale, "dropout": 0.0, "keys": modules},
    }
    _write(folder, config, MLX_WEIGHTS, save(to_mlx(adapter.weights), {"format": "mlx"}))


def _modules(adapter: Adapter) -> list[str]:
    return sorted({name.removeprefix(PEFT_PREFIX).rpartition(".lora_")[0] for name in adapter.weights})


def _layer(module: str) -> int | None:
    return int(found[1]) if (found := re.search(r"\.(\d+)\.", module)) else None


def _targets(modules: list[str]) -> list[str]:
    """Short names, such as q_proj, when the layers from the first on all have them; whole paths otherwise."""
    names = sorted({module.rpartition(".")[2] for module in modules})
    layers = {_layer(module) for module in modules}
    return names if layers == set(range(len(layers))) and len(modules) == len(names) * len(layers) else modules


def _write(folder: Path, config: dict[str, Any], name: str, weights: bytes) -> None:
    write_atomic(folder / name, weights)
    write_atomic(folder / CONFIG, json.dumps(config, indent=2) + "\n")
