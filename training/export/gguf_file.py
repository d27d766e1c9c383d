"""Writing GGUF files: a merged model, or the adapter by itself."""

import math
import struct
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from python_vibe.console import Advance, progress
from python_vibe.engines.limits import CONFIDENCE_KEY, NOTES_KEY, PROTOCOL_KEY, RESAMPLE_KEY
from python_vibe.errors import UserError
from training.export.quantise import Type, encode_merged, stored_bytes, tensor_types
from training.export.support import head_size_of, rope_of, supported_tokenizer
from training.export.vocabulary import add_vocabulary
from training.export.weights import EMBEDDING, Weights

Value = gguf.GGUFValueType


class _Writer(gguf.GGUFWriter):
    """The library takes seconds to pack a large vocabulary, since it works out each item's type afresh."""

    def _pack_val(self, val: Any, vtype: Any, add_vtype: bool, sub_type: Any = None) -> bytes:
        if vtype != Value.ARRAY:
            return super()._pack_val(val, vtype, add_vtype, sub_type)
        if isinstance(val[0], str):
            kind, items = (
                Value.STRING,
                b"".join(len(text).to_bytes(8, "little") + text for text in map(str.encode, val)),
            )
        else:
            kind, items = Value.INT32, np.array(val, "<i4").tobytes()
        return struct.pack("<IIQ", vtype, kind, len(val)) + items

    def write(self, tensors: Iterable[np.ndarray]) -> None:
        """In the order in which they were declared. The library's own way, numpy's, hides why a write failed."""
        self.write_header_to_file()
        self.write_kv_data_to_file()
        self.write_ti_data_to_file()
        (file,) = self.fout
        for tensor in tensors:
            self.write_padding(file, file.tell())
            file.write(np.ascontiguousarray(tensor).data)
        self.write_padding(file, file.tell())


def write_untuned(base: Path, out: Path, quant: str) -> None:
    """The model in `base` as it is, unchecked."""
    tokenizer = supported_tokenizer(base)
    write_merged(Weights(base, None), tokenizer, out, quant, None)


def write_merged(
    weights: Weights,
    tokenizer: Any,
    out: Path,
    quant: str,
    protocol: int | None,
    min_confidence: float = 0.0,
    *,
    resample: bool = False,
    notes: bool = False,
) -> None:
    """Every tensor is declared first, so that each can then be merged, written and dropped."""
    types, names = tensor_types(weights, quant), _gguf_names(weights)
    with closing(_Writer(out, weights.config["model_type"])) as writer:
        writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quant.upper()}"])
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        if protocol:
            writer.add_uint32(PROTOCOL_KEY, protocol)
            writer.add_bool(RESAMPLE_KEY, resample)
            if notes:
                writer.add_bool(NOTES_KEY, notes)
            if min_confidence:
                writer.add_float32(CONFIDENCE_KEY, min_confidence)
        _add_shape(writer, weights)
        add_vocabulary(writer, weights.folder, tokenizer, weights.shapes[EMBEDDING][0])
        for name, shape in weights.shapes.items():
            writer.add_tensor_info(names[name], shape, np.dtype("f4"), stored_bytes(shape, types[name]), types[name])
        with progress(f"writing {out.name}", weights.parameters) as advance:
            writer.write(_merged_tensors(weights, types, advance))


def _merged_tensors(weights: Weights, types: dict[str, Type], advance: Advance) -> Iterator[np.ndarray]:
    for name, shape in weights.shapes.items():
        yield in_llama_cpp_order(name, encode_merged(weights, name, types[name]), weights.config)
        advance(math.prod(shape))


def write_lora(weights: Weights, out: Path) -> None:
    """The scale is already in B, so alpha equals the rank."""
    names, factors = _gguf_names(weights), dict[str, np.ndarray]()
    for name, (b, a) in weights.updates.items():
        factors |= {f"{names[name]}.lora_a": a, f"{names[name]}.lora_b": in_llama_cpp_order(name, b, weights.config)}
    with closing(_Writer(out, weights.config["model_type"])) as writer:
        writer.add_type(gguf.GGUFType.ADAPTER)
        writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
        writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, len(a))
        for name, factor in factors.items():
            writer.add_tensor_info(name, factor.shape, factor.dtype, factor.nbytes)
        writer.write(factors.values())


def _add_shape(writer: gguf.GGUFWriter, weights: Weights) -> None:
    config, head_size = weights.config, head_size_of(weights.config)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_vocab_size(weights.shapes[EMBEDDING][0])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config.get("num_key_value_heads") or config["num_attention_heads"])
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(rope_of(config)["rope_theta"])


def _gguf_names(weights: Weights) -> dict[str, str]:
    architecture = gguf.MODEL_ARCH[weights.config["model_type"].upper()]
    table = gguf.get_tensor_name_map(architecture, weights.config["num_hidden_layers"])
    names = {name: table.get_name(name, try_suffixes=(".weight", ".bias")) for name in weights.shapes}
    if unknown := [name for name in names if names[name] is None]:
        raise UserError(f"export does not support the tensor {unknown[0]} of {weights.folder}.")
    return names


def in_llama_cpp_order(name: str, rows: np.ndarray, config: dict[str, Any]) -> np.ndarray:
    """For llama alone, llama.cpp rotates neighbouring rows of a head where transformers pairs its two halves."""
    if config["model_type"] != "llama" or not (".q_proj." in name or ".k_proj." in name):
        return rows
    return rows.reshape(-1, 2, head_size_of(config) // 2, rows.shape[-1]).swapaxes(1, 2).reshape(rows.shape)
