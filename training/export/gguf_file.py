"""Writing a merged model as one GGUF file."""

import math
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch

from python_vibe.console import progress
from python_vibe.errors import UserError, require
from python_vibe.formats.protocol import VERSION
from training.base_model import load_tokenizer
from training.export.vocabulary import add_vocabulary
from training.export.weights import Merged, read_json

ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "qwen2": gguf.MODEL_ARCH.QWEN2, "qwen3": gguf.MODEL_ARCH.QWEN3}
Type = gguf.GGMLQuantizationType
FILE_TYPES = {
    "f16": gguf.LlamaFileType.MOSTLY_F16,
    "q8_0": gguf.LlamaFileType.MOSTLY_Q8_0,
    "q4_k_m": gguf.LlamaFileType.MOSTLY_Q4_K_M,
}


def write_gguf(base: Path, adapter: Path | None, out: Path, quant: str, protocol: int | None = VERSION) -> None:
    """Merge `adapter` into the model in `base`. With no adapter, write the base as it is."""
    if quant == "q4_k_m":
        require("embedded", "llama_cpp")
        full = out.with_suffix(".f16")
        write_gguf(base, adapter, full, "f16", protocol)
        _k_quantise(full, out)
        full.unlink()
        return
    config = read_json(base / "config.json")
    if (architecture := config.get("model_type")) not in ARCHITECTURES:
        raise UserError(f"export does not support {architecture} models. It supports: {', '.join(ARCHITECTURES)}.")
    weights = Merged(base, adapter)
    writer = gguf.GGUFWriter(out, architecture)
    writer.add_file_type(FILE_TYPES[quant])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    _add_shape(writer, config)
    add_vocabulary(writer, base, load_tokenizer(base), weights.shapes["model.embed_tokens.weight"][0])
    if adapter and protocol:
        writer.add_uint32("python_vibe.protocol", protocol)
    try:
        _write_tensors(writer, weights, config, quant)
    finally:
        writer.close()


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    # transformers 5 moved `rope_theta` and `rope_scaling` under `rope_parameters`.
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    if (scaling := rope.get("rope_type", rope.get("type", "default"))) != "default":
        raise UserError(f"export does not support {scaling} RoPE scaling. Use a base model without it.")
    if config.get("use_sliding_window"):
        raise UserError("export does not support sliding-window attention. Use a base model without it.")
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(rope.get("rope_theta") or config.get("rope_theta", 10_000))


def _write_tensors(writer: gguf.GGUFWriter, weights: Merged, config: dict[str, Any], quant: str) -> None:
    """Declare every tensor first, so that each can then be merged, written and dropped."""
    names = gguf.get_tensor_name_map(ARCHITECTURES[config["model_type"]], config["num_hidden_layers"])
    types = {}
    for name, shape in weights.shapes.items():
        if (renamed := names.get_name(name, try_suffixes=(".weight", ".bias"))) is None:
            raise UserError(f"export does not know the tensor {name}.")
        kind = types[name] = _tensor_type(shape, quant)
        size = math.prod(gguf.quant_shape_to_byte_shape(shape, kind))
        writer.add_tensor_info(renamed, shape, np.dtype("float32"), size, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    with progress("export", sum(map(math.prod, weights.shapes.values()))) as advance:
        for name, kind in types.items():
            tensor = _in_llama_cpp_order(name, weights[name], config)
            if not tensor.sum().isfinite():
                raise UserError(f"{name} is not finite after merging. Train again with a lower train.learning_rate.")
            writer.write_tensor_data(tensor.half().numpy() if kind == Type.F16 else gguf.quantize(tensor.numpy(), kind))
            advance(tensor.numel())


def _tensor_type(shape: tuple[int, ...], quant: str) -> gguf.GGMLQuantizationType:
    if len(shape) == 1:
        return Type.F32
    return Type.Q8_0 if quant == "q8_0" and shape[-1] % gguf.GGML_QUANT_SIZES[Type.Q8_0][0] == 0 else Type.F16


def _in_llama_cpp_order(name: str, tensor: torch.Tensor, config: dict[str, Any]) -> torch.Tensor:
    """For llama alone, llama.cpp rotates neighbouring rows of a head where transformers pairs its two halves."""
    if config["model_type"] != "llama" or not (".q_proj." in name or ".k_proj." in name):
        return tensor
    heads = (".k_proj." in name and config.get("num_key_value_heads")) or config["num_attention_heads"]
    return tensor.unflatten(0, (heads, 2, -1)).transpose(1, 2).reshape(tensor.shape)


def _k_quantise(source: Path, out: Path) -> None:
    """The `gguf` package cannot write K-quants."""
    import llama_cpp
    from llama_cpp._logger import set_verbose

    set_verbose(False)
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = FILE_TYPES["q4_k_m"]
    if llama_cpp.llama_model_quantize(bytes(source), bytes(out), settings):
        raise UserError(f"llama.cpp could not write {out.name}. Check the free disk space, or use --quant q8_0.")
