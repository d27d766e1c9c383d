"""Opening an adapter folder with its base model, or a model's own folder."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec

from python_vibe.engines.hub import fetch_weights
from python_vibe.engines.limits import check_protocol, context_for, min_confidence, wants_resampling
from python_vibe.engines.local.model import Model
from python_vibe.errors import UserError, require
from python_vibe.files import read_text
from python_vibe.formats.prompt import SYSTEM_WITH_NOTES

PEFT_WEIGHTS = "adapter_model.safetensors"
MLX_WEIGHTS = "adapters.safetensors"


def load_folder(folder: Path, context_size: int | None) -> Model:
    is_adapter = (folder / "adapter_config.json").is_file()
    manifest = read_json(folder / "manifest.json") if is_adapter and (folder / "manifest.json").is_file() else {}
    style = manifest.get("recipe", {}).get("data", {}).get("style")
    tuned = style != "native" and check_protocol(str(folder), manifest.get("protocol"))
    base = _base_of(folder, manifest) if is_adapter else folder
    config = read_json(base / "config.json")
    context_size = context_for(str(folder), context_size, config.get("max_position_embeddings"), tuned=tuned)
    native = next((path for path in (folder / "mlx", folder) if (path / MLX_WEIGHTS).is_file()), None)
    portable = (folder / PEFT_WEIGHTS).is_file()
    if is_adapter and not (native or portable):
        raise UserError(f"{folder} has no {PEFT_WEIGHTS}. Finish training it, or name another model.")
    if "quantization" in config or (native and (find_spec("mlx_lm") or not portable)):
        if is_adapter and not native:
            raise UserError(f"{folder} has an MLX base but no mlx/{MLX_WEIGHTS}. Export it, and run the GGUF file.")
        require("mlx", "mlx_lm")
        from python_vibe.engines.local.mlx_model import MlxModel as Loaded
    else:
        require("train", "torch", "transformers", "peft")
        from python_vibe.engines.local.torch_model import TorchModel as Loaded  # type: ignore[assignment]

        native = None
    from safetensors import SafetensorError

    try:
        model = Loaded(base, config, native or (folder if is_adapter else None), context_size)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        cause = " ".join(str(error).split())[:200]
        raise UserError(f"cannot load {folder} ({cause}). Check that it is whole and fits its base model.") from None
    model.tuned = tuned
    model.notes = tuned and manifest.get("system") == SYSTEM_WITH_NOTES
    model.resample = wants_resampling(tuned and manifest.get("recipe", {}).get("resample"), tuned=tuned)
    model.min_confidence = min_confidence(str(folder), tuned and manifest.get("recipe", {}).get("min_confidence"))
    return model


def read_json(path: Path) -> dict[str, Any]:
    try:
        return msgspec.json.decode(read_text(path), type=dict)
    except msgspec.DecodeError as error:
        raise UserError(f"{path} is not a JSON object ({error}). Restore it, or name another model.") from None


def _base_of(adapter: Path, manifest: dict[str, Any]) -> Path:
    config = read_json(adapter / "adapter_config.json")
    if config.get("num_virtual_tokens"):
        raise UserError(f"{adapter} holds a learned prompt, not LoRA weights. Name another model.")
    recipe = manifest.get("recipe", {})
    named = (config.get("base_model_name_or_path"), config.get("model"), recipe.get("base_model"))
    if not (names := [name for name in named if name and isinstance(name, str)]):
        raise UserError(f"{adapter} does not name its base model. Set base_model_name_or_path in adapter_config.json.")
    for path in (Path(name).expanduser() for name in names):
        if path.is_dir():
            return path
    if names[-1].startswith(("/", ".", "~")) or Path(names[-1]).is_absolute():
        raise UserError(
            f"{adapter} needs its base model at {names[-1]}. "
            "Put it back, or set base_model_name_or_path in adapter_config.json."
        )
    return fetch_weights(names[-1], manifest.get("base_revision") or config.get("revision"))
