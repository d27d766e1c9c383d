"""Exported weights against peft, mlx-lm, bitsandbytes and llama.cpp themselves."""

import json

import gguf
import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, BitsAndBytesConfig

from tests.support.exports import chat_ids, export_status, exported, finish_run, gguf_logits, save_adapter, torch_logits
from tests.support.real import need_module
from tests.support.tiny import save_tiny, tiny_model, tiny_tokenizer
from training.base_model import load_tokenizer
from training.export.build import default_quant
from training.export.gguf_file import write_untuned
from training.export.record import read_export
from training.export.reference import Reference
from training.export.weights import Weights

QWEN_ROPE = {"rope_type": "default", "rope_theta": 1e6}
MODELS = {
    "tied qwen2": ("qwen2", {"rope_parameters": QWEN_ROPE}),
    "untied llama": ("llama", {"tie_word_embeddings": False}),
    "llama with biases": ("llama", {"attention_bias": True}),
    "qwen3 with wide heads": ("qwen3", {"head_dim": 32}),
}


def distance(found, expected):
    return np.abs(found - expected).max()


def tensors_of(file):
    return {tensor.name: tensor for tensor in gguf.GGUFReader(file).tensors}


@pytest.mark.parametrize("name", MODELS)
def test_every_form_of_export_predicts_as_peft_does(tmp_path, name):
    architecture, settings = MODELS[name]
    base, run = save_tiny(tmp_path / "base", architecture, **settings), tmp_path / "run"
    model, ids = save_adapter(base, run, use_rslora=architecture == "llama"), chat_ids(base)
    tuned = torch_logits(model, ids)
    with model.disable_adapter():
        untuned = torch_logits(model, ids)
    assert distance(untuned, tuned) > 0.3

    file = exported(run, "f16", "--safetensors", "--lora-gguf")
    assert distance(gguf_logits(file, ids), tuned) < 0.03
    assert ("output.weight" in tensors_of(file)) == (name == "untied llama")

    write_untuned(base, tmp_path / "base.gguf", "f16")
    assert distance(gguf_logits(tmp_path / "base.gguf", ids), untuned) < 0.03
    lora = str(file.parent / "lora/tiny-lora.gguf")
    assert distance(gguf_logits(tmp_path / "base.gguf", ids, lora_path=lora), tuned) < 0.03

    merged = AutoModelForCausalLM.from_pretrained(file.parent / "merged", dtype=torch.float32)
    assert distance(torch_logits(merged, ids), tuned) < 0.03
    assert chat_ids(file.parent / "merged") == ids

    reference = Reference(Weights(base, run), [ids, ids[::-1]]).logits(len(ids), lambda: None)
    assert distance(reference, np.stack([tuned, torch_logits(model, ids[::-1])])) < 1e-3


def test_a_sharded_bfloat16_base_with_the_older_rope_key(tmp_path, monkeypatch):
    base, run = tmp_path / "base", tmp_path / "run"
    tiny_model(rope_parameters=QWEN_ROPE).bfloat16().save_pretrained(base, max_shard_size="60KB")
    tiny_tokenizer().save_pretrained(base)
    config = json.loads((base / "config.json").read_text())
    config["rope_theta"] = config.pop("rope_parameters")["rope_theta"]
    (base / "config.json").write_text(json.dumps(config))
    assert len(list(base.glob("*.safetensors"))) > 2
    model, ids = save_adapter(base, run), chat_ids(base)
    monkeypatch.setattr("training.export.quantise.BLOCK_VALUES", 1000)
    monkeypatch.setattr("training.export.merged_folder.SHARD_VALUES", 30_000)

    file = exported(run, "f16", "--safetensors")
    assert distance(gguf_logits(file, ids), torch_logits(model, ids)) < 0.03
    merged = AutoModelForCausalLM.from_pretrained(file.parent / "merged", dtype=torch.float32)
    assert distance(torch_logits(merged, ids), torch_logits(model, ids)) < 0.03
    assert len(list((file.parent / "merged").glob("*.safetensors"))) > 2
    config = json.loads((file.parent / "merged/config.json").read_text())
    assert config["rope_theta"] == config["rope_parameters"]["rope_theta"] == 1e6


def test_an_mlx_adapter_on_a_4_bit_base_predicts_as_mlx_lm_does(tmp_path):
    need_module("mlx_lm")
    import mlx.core as mx
    from mlx.utils import tree_flatten
    from mlx_lm.tuner.utils import linear_to_lora_layers
    from mlx_lm.utils import load_model

    from tests.support.tiny_mlx import save_tiny_4bit

    base, _ = save_tiny_4bit(tmp_path)
    model, _ = load_model(base)
    model.freeze()
    lora = {"rank": 4, "scale": 20.0, "dropout": 0.0}
    linear_to_lora_layers(model, 1, lora)
    mx.random.seed(0)
    factors = {name: 0.04 * mx.random.normal(array.shape) for name, array in tree_flatten(model.trainable_parameters())}
    model.load_weights(list(factors.items()), strict=False)
    (run := tmp_path / "run").mkdir()
    mx.save_safetensors(str(run / "adapters.safetensors"), factors)
    (run / "adapter_config.json").write_text(json.dumps({"model": str(base), "num_layers": 1, "lora_parameters": lora}))

    file, ids = exported(run, "f16", "--safetensors"), chat_ids(base)[-40:]
    assert distance(gguf_logits(file, ids), np.array(model(mx.array([ids])))[0]) < 0.03
    assert read_export(file.parent).check.adapter_effect == pytest.approx(1, abs=0.02)
    assert "quantization" not in (file.parent / "merged/config.json").read_text()


def test_rounding_to_four_bits_again_keeps_the_whole_of_a_small_update(tmp_path, monkeypatch, capsys):
    need_module("mlx_lm")
    from mlx_lm import convert

    shape = {"hidden_size": 256, "intermediate_size": 512, "head_dim": 64, "rope_parameters": QWEN_ROPE}
    original, run = save_tiny(tmp_path / "original", **shape, initializer_range=0.02), tmp_path / "run"
    convert(str(original), str(tmp_path / "4bit"), quantize=True, q_bits=4)
    save_adapter(original, run, spread=0.002)
    finish_run(tmp_path / "4bit", run, backend="mlx")
    assert read_export(exported(run, "q4_k_m").parent).check.adapter_effect == pytest.approx(1, abs=0.05)

    monkeypatch.setattr(Weights, "is_rounded", False)
    assert export_status(run, "--quant", "q4_k_m", "--out", tmp_path / "uncorrected") == 1
    assert "of the adapter's update" in capsys.readouterr().err


def test_a_qlora_adapter_merges_onto_the_weights_that_it_was_trained_on_or_the_originals(tmp_path, tiny_qwen):
    need_module("bitsandbytes")
    nf4 = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True)
    quantised = AutoModelForCausalLM.from_pretrained(tiny_qwen, quantization_config=nf4, device_map="cpu")
    run, ids = tmp_path / "run", chat_ids(tiny_qwen)
    # In training mode, bitsandbytes keeps to float32 on every processor.
    trained = torch_logits(save_adapter(tiny_qwen, run, model=quantised).train(), ids)
    finish_run(tiny_qwen, run, quantisation="nf4")
    assert distance(gguf_logits(exported(run), ids), trained) < 0.03

    from peft import PeftModel

    original = torch_logits(PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tiny_qwen), run), ids)
    assert distance(gguf_logits(exported(run, "f16", "--onto", "original"), ids), original) < 0.03
    assert distance(original, trained) > 0.3


@pytest.mark.parametrize(("width", "tied"), [(256, False), (256, True), (96, True)])
def test_q4_k_m_is_what_llama_cpps_own_tool_writes(tmp_path, width, tied):
    """The base holds float16 values, so that going through an F16 file loses nothing."""
    need_module("llama_cpp")
    import llama_cpp

    shape = {"hidden_size": width, "intermediate_size": 256, "head_dim": width // 4, "num_hidden_layers": 9}
    tiny_model(**shape, tie_word_embeddings=tied).half().save_pretrained(tmp_path)
    tiny_tokenizer().save_pretrained(tmp_path)
    for quant in ("f16", "q4_k_m"):
        write_untuned(tmp_path, tmp_path / quant, quant)
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = gguf.LlamaFileType.MOSTLY_Q4_K_M
    assert llama_cpp.llama_model_quantize(bytes(tmp_path / "f16"), bytes(tmp_path / "theirs"), settings) == 0
    ours, theirs = tensors_of(tmp_path / "q4_k_m"), tensors_of(tmp_path / "theirs")
    assert {name: t.tensor_type for name, t in ours.items()} == {name: t.tensor_type for name, t in theirs.items()}
    assert all(np.array_equal(ours[name].data, theirs[name].data) for name in ours)


def test_the_real_tensor_types_are_reported(run, capsys):
    file = exported(run, "Q4_K_M")
    kinds = [tensor.tensor_type.name for tensor in tensors_of(file).values()]
    assert "Q4_K" not in kinds
    assert read_export(file.parent).tensor_types == {kind: kinds.count(kind) for kind in kinds}
    assert f"{kinds.count('Q5_0')} Q5_0" in capsys.readouterr().out


def test_the_default_quantisation_follows_the_size():
    assert [default_quant(int(size * 1e9)) for size in (0.135, 0.49, 3.1, 7.6)] == ["q8_0"] * 3 + ["q4_k_m"]


def test_the_vocabulary_is_padded_to_the_embeddings_and_adds_no_token(run, tiny_llama):
    fields, tokenizer = gguf.GGUFReader(exported(run)).fields, load_tokenizer(tiny_llama)
    kinds = fields["tokenizer.ggml.token_type"].contents()
    assert kinds[len(tokenizer) :] == [gguf.TokenType.UNUSED] * (640 - len(tokenizer))
    assert kinds[tokenizer.eos_token_id] == gguf.TokenType.CONTROL
    assert fields["tokenizer.ggml.add_bos_token"].contents() is False
