"""Reading a LoRA adapter, in peft's layout or in mlx-lm's."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from python_vibe.engines.local.folders import read_json
from python_vibe.errors import UserError
from training.adapter import CONFIG, MLX_WEIGHTS, PEFT_PREFIX, PEFT_WEIGHTS, Adapter, from_mlx, is_plain
from training.export.tensors import Tensors

# peft settings under which an update is not simply one scale times the product of two factors.
NOT_PLAIN = (
    *("use_dora", "use_qalora", "rank_pattern", "alpha_pattern", "modules_to_save", "lora_bias", "fan_in_fan_out"),
    *("layer_replication", "alora_invocation_tokens", "trainable_token_indices", "target_parameters"),
    *("arrow_config", "kasa_config", "use_bdlora"),
)
# These ways to start an adapter also rewrite the base's weights, and the adapter fits only the rewritten ones.
REWRITING = ("pissa", "olora", "corda", "astra", "loftq", "lora_ga")
# For each adapted weight, B times the scale, and A.
Updates = dict[str, tuple[np.ndarray, np.ndarray]]


def weights_file(folder: Path) -> Path:
    return folder / (MLX_WEIGHTS if (folder / MLX_WEIGHTS).is_file() else PEFT_WEIGHTS)


def read_adapter(folder: Path) -> Adapter:
    """With peft's tensor names, whichever layout the folder has."""
    file = weights_file(folder)
    stored, config = Tensors(folder, file.name), read_json(folder / CONFIG)
    tensors = {name: stored.read(name) for name in stored.shapes}
    weights = from_mlx(tensors) if file.name == MLX_WEIGHTS else tensors
    if setting := next((key for key in NOT_PLAIN if config.get(key)), None):
        raise UserError(f"{folder} is not plain LoRA: it uses {setting}. Train an adapter without it.")
    if (start := str(config.get("init_lora_weights")).lower()).startswith(REWRITING):
        raise UserError(
            f"{folder} is not plain LoRA: init_lora_weights={start} changed its base. "
            "Have peft convert it, with path_initial_model_for_weight_conversion."
        )
    if len(weights) != len(tensors) or not all(map(is_plain, weights)):
        raise UserError(f"{folder} is not plain LoRA on the layers' linear modules. Train an adapter that is.")
    try:
        return Adapter(weights, *(_mlx_settings if file.name == MLX_WEIGHTS else _peft_settings)(config))
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        raise UserError(
            f"{folder / CONFIG} lacks a rank or a scale. Name a folder written by peft or mlx-lm."
        ) from None


def read_updates(folder: Path, shapes: dict[str, tuple[int, ...]]) -> Updates:
    """`shapes` are the base model's."""
    adapter, updates = read_adapter(folder), {}
    for module in sorted({name.rpartition(".lora_")[0] for name in adapter.weights}):
        a, b = (adapter.weights.get(f"{module}.lora_{factor}.weight") for factor in "AB")
        name = f"{module.removeprefix(PEFT_PREFIX)}.weight"
        if a is None or b is None or not len(a) == b.shape[-1] == adapter.rank:
            raise UserError(f"{folder} is damaged: {name} lacks two factors of rank {adapter.rank}. Restore it.")
        if shapes.get(name) != (len(b), a.shape[-1]):
            raise UserError(f"{folder} does not fit its base model, which has no {name} of that shape.")
        updates[name] = (b * np.float32(adapter.scale), a)
    return updates


def _mlx_settings(config: dict[str, Any]) -> tuple[int, float, str]:
    return config["lora_parameters"]["rank"], float(config["lora_parameters"]["scale"]), config.get("model") or ""


def _peft_settings(config: dict[str, Any]) -> tuple[int, float, str, str | None]:
    rank = config["r"]
    scale = config["lora_alpha"] / (math.sqrt(rank) if config.get("use_rslora") else rank)
    return rank, scale, config.get("base_model_name_or_path") or "", config.get("revision")
