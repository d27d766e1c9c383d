"""Which base models can be exported, judged from their config and tokenizer files alone."""

from pathlib import Path
from typing import Any

from python_vibe.engines.local.folders import read_json
from python_vibe.errors import UserError
from training.base_model import load_tokenizer
from training.export.template import go_template

ARCHITECTURES = ("llama", "qwen2", "qwen3")
SETTINGS = (
    *("num_hidden_layers", "hidden_size", "intermediate_size"),
    *("num_attention_heads", "max_position_embeddings", "rms_norm_eps"),
)
_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}%s| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# llama.cpp has its splitting rules built in and chooses by name. A wrong name changes token ids without an error.
SPLITTERS = {
    (_WORDS % "", "bytes"): "qwen2",
    (_WORDS % "{1,3}", "bytes"): "llama-bpe",
    ("each digit", "words and bytes"): "smollm",
    ("words and bytes",): "gpt-2",
}


def why_unsupported(folder: Path) -> str | None:
    """A sentence that names what export cannot handle in this base model, or None."""
    try:
        go_template(supported_tokenizer(folder))
    except UserError as error:
        return str(error)
    return None


def supported_tokenizer(folder: Path) -> Any:
    """The tokenizer of a model that llama.cpp can run as transformers does. Any other model is refused by name."""
    for name, find in (("config.json", _model_obstacle), ("tokenizer.json", _tokenizer_obstacle)):
        if obstacle := find(read_json(folder / name)) if (folder / name).is_file() else f"a model without a {name}":
            raise UserError(f"export does not support {obstacle}.")
    return load_tokenizer(folder)


def head_size_of(config: dict[str, Any]) -> int:
    return config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]


def rope_of(config: dict[str, Any]) -> dict[str, Any]:
    """transformers 5 moved `rope_theta` and `rope_scaling` under `rope_parameters`. Both forms are read."""
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    older = {"rope_type": rope.get("type", "default"), "rope_theta": config.get("rope_theta", 10_000.0)}
    return older | rope


def splitter_of(tokenizer: dict[str, Any]) -> str | None:
    """llama.cpp's name for the pre-tokenizer in a tokenizer.json."""
    return SPLITTERS.get(_steps(tokenizer.get("pre_tokenizer") or {}))


def _model_obstacle(config: dict[str, Any]) -> str | None:
    rope, mlx = rope_of(config), config.get("quantization")
    if (architecture := config.get("model_type")) not in ARCHITECTURES:
        return f"{architecture} models (only {', '.join(ARCHITECTURES)})"
    if absent := [key for key in SETTINGS if key not in config]:
        return f"a config.json without {absent[0]}"
    if architecture == "qwen2" and head_size_of(config) * config["num_attention_heads"] != config["hidden_size"]:
        return "a qwen2 model whose heads are not as wide together as the model"
    if rope["rope_type"] != "default":
        return f"{rope['rope_type']} RoPE scaling"
    if (config | rope).get("partial_rotary_factor") not in (None, 1):
        return "partial RoPE"
    if config.get("use_sliding_window"):
        return "sliding-window attention"
    if (activation := config.get("hidden_act", "silu")) != "silu":
        return f"the {activation} activation"
    if not mlx and (stored := config.get("quantization_config")):
        return f"a base stored quantised by {stored.get('quant_method', 'another tool')} (name the unquantised model)"
    for scheme in (mlx, *mlx.values()) if mlx else ():
        if isinstance(scheme, dict) and (
            scheme.get("bits") not in (2, 4, 8) or scheme.get("mode", "affine") != "affine"
        ):
            return f"MLX's {scheme.get('bits')}-bit {scheme.get('mode', 'affine')} weights (only affine 2, 4 or 8 bits)"
    return None


def _tokenizer_obstacle(tokenizer: dict[str, Any]) -> str | None:
    model, normaliser = tokenizer.get("model") or {}, tokenizer.get("normalizer") or {}
    if model.get("type") != "BPE" or model.get("byte_fallback"):
        kind = "SentencePiece" if model.get("byte_fallback") else model.get("type")
        return f"{kind} tokenizers (only byte-level BPE)"
    # llama.cpp normalises nothing. Qwen's NFC is let through, since nearly all text is in that form already.
    for step in normaliser.get("normalizers", [normaliser]):
        if step.get("type", "NFC") != "NFC":
            return f"a tokenizer with a {step['type']} normaliser"
    if splitter_of(tokenizer) is None:
        return f"this tokenizer's pre-tokenizer (only those of {', '.join(SPLITTERS.values())})"
    return None


def _steps(step: dict[str, Any]) -> tuple[str, ...]:
    match step:
        case {"type": "Sequence", "pretokenizers": parts}:
            return tuple(name for part in parts for name in _steps(part))
        case {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}:
            return (pattern,)
        case {"type": "Digits", "individual_digits": True}:
            return ("each digit",)
        case {"type": "ByteLevel", "add_prefix_space": False}:
            return ("words and bytes" if step.get("use_regex", True) else "bytes",)
    return ("unknown",)
