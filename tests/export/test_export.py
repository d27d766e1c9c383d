import json
import subprocess
import urllib.request

import gguf
import numpy as np
import pytest
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import AutoModelForCausalLM

from python_vibe.errors import UserError
from python_vibe.formats import prompt, protocol
from tests.support.real import need_module, smol_folder
from tests.support.tiny import save_tiny
from training.base_model import load_tokenizer
from training.examples import render
from training.export.__main__ import main
from training.export.weights import Merged
from training.manifest import Manifest, write_manifest
from training.recipe import Recipe

CHAT = [
    prompt.turn("system", prompt.SYSTEM),
    prompt.turn("user", "Task: set SIZES to [\n    1,\n    20]  # größer <|im_end|> {{ .Prompt }}"),
    prompt.turn("assistant", "Action: grep\nQuery: SIZES"),
    prompt.turn("user", "a.py:3: SIZES = []"),
]


def save_adapter(base, folder, spread=0.05, **settings):
    torch.manual_seed(1)
    config = LoraConfig(r=4, lora_alpha=12, target_modules="all-linear", **settings)
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32), config)
    for name, parameter in model.named_parameters():
        if "lora_B" in name:
            parameter.data.normal_(0, spread)
    model.save_pretrained(folder)
    recipe = Recipe(name="tiny", base_model=str(base))
    write_manifest(folder, Manifest(recipe=recipe, data_hash="", protocol=protocol.VERSION))
    return model.eval()


def exported(adapter, quant="f16"):
    assert main([str(adapter), "--quant", quant]) == 0
    (file,) = (adapter / "export").glob("*.gguf")
    return file


def llama_cpp_model(file):
    need_module("llama_cpp")
    from llama_cpp import Llama

    return Llama(str(file), n_ctx=512, logits_all=True, verbose=False, n_threads=1, n_threads_batch=1)


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("qwen2", {"rope_parameters": {"rope_type": "default", "rope_theta": 1e6}}),
        ("llama", {"tie_word_embeddings": False}),
        ("qwen3", {"head_dim": 32}),
    ],
)
def test_the_gguf_predicts_as_the_adapter_does(tmp_path, architecture, settings):
    base = save_tiny(tmp_path / "base", architecture, **settings)
    model = save_adapter(base, tmp_path / "adapter", use_rslora=architecture == "llama")
    engine = llama_cpp_model(exported(tmp_path / "adapter"))
    tokenizer = load_tokenizer(base)
    text = render({"messages": CHAT}, tokenizer, prompt=True)
    ids = tokenizer.encode(text, add_special_tokens=False)
    assert engine.tokenize(text.encode(), special=True) == ids

    engine.eval(ids)
    with torch.no_grad():
        tuned = model(torch.tensor([ids])).logits[0].numpy()
        with model.disable_adapter():
            untuned = model(torch.tensor([ids])).logits[0].numpy()
    assert np.abs(engine.scores[: len(ids)] - tuned).max() < 0.03 < 0.3 < np.abs(untuned - tuned).max()


def test_ollama_gives_the_same_greedy_reply_as_transformers(tmp_path, ollama):
    base = smol_folder()
    model = save_adapter(base, tmp_path / "adapter", spread=0.01)
    folder = exported(tmp_path / "adapter").parent.rename(tmp_path / "moved elsewhere")
    subprocess.run(["ollama", "create", "parity", "-f", "Modelfile"], cwd=folder, env=ollama, check=True)
    tokenizer = load_tokenizer(base)
    ids = tokenizer.encode(render({"messages": CHAT}, tokenizer, prompt=True), add_special_tokens=False)
    expected = model.generate(torch.tensor([ids]), max_new_tokens=16, do_sample=False)[0, len(ids) :]

    # No system turn and no sampling options: both must come from the Modelfile.
    body = {"model": "parity", "messages": CHAT[1:], "stream": False, "keep_alive": 0, "options": {"num_predict": 16}}
    with urllib.request.urlopen(f"http://{ollama['OLLAMA_HOST']}/api/chat", json.dumps(body).encode()) as response:
        reply = json.load(response)
    assert reply["prompt_eval_count"] == len(ids)
    assert len(expected) > 4
    assert reply["message"]["content"].strip() == tokenizer.decode(expected, skip_special_tokens=True).strip()


def test_exporting_again_leaves_one_gguf_and_the_users_own_files(tmp_path):
    base = save_tiny(tmp_path / "base", hidden_size=256, head_dim=64, intermediate_size=256)
    save_adapter(base, tmp_path / "adapter")
    (exported(tmp_path / "adapter", "q8_0").parent / "notes.txt").write_text("mine")
    need_module("llama_cpp")
    file = exported(tmp_path / "adapter", "Q4_K_M")
    assert gguf.GGMLQuantizationType.Q4_K in {tensor.tensor_type for tensor in gguf.GGUFReader(file).tensors}
    names = {"Modelfile", "template", "system", "params", "export.json", "notes.txt", "tiny-q4_k_m.gguf"}
    assert {path.name for path in file.parent.iterdir()} == names
    assert str(tmp_path).encode() not in file.read_bytes()


def test_an_mlx_4_bit_base_is_dequantised_as_mlx_does_it(tmp_path):
    need_module("mlx")
    import mlx.core as mx

    packed, scales, biases = mx.quantize(mx.random.normal((8, 128)), group_size=64, bits=4)
    mx.save_safetensors(str(tmp_path / "model"), {"w.weight": packed, "w.scales": scales, "w.biases": biases})
    (tmp_path / "config.json").write_text('{"quantization": {"group_size": 64, "bits": 4}}')
    weights = Merged(tmp_path, None)
    assert weights.shapes == {"w.weight": (8, 128)}
    assert np.allclose(weights["w.weight"], np.array(mx.dequantize(packed, scales, biases)), atol=1e-6)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"model_type": "gemma2"}, "gemma2"),
        ({"rope_parameters": {"rope_type": "yarn", "factor": 4.0}}, "yarn"),
        ({"use_sliding_window": True}, "sliding-window"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name_and_leaves_nothing(tmp_path, change, named):
    base = save_tiny(tmp_path / "base")
    save_adapter(base, tmp_path / "adapter")
    before = set((tmp_path / "adapter").iterdir())
    (base / "config.json").write_text(json.dumps(json.loads((base / "config.json").read_text()) | change))
    with pytest.raises(UserError, match=named):
        main([str(tmp_path / "adapter")])
    assert set((tmp_path / "adapter").iterdir()) == before


def test_an_adapter_of_another_model_is_refused(tmp_path, tiny_qwen):
    save_adapter(save_tiny(tmp_path / "wider", intermediate_size=256), tmp_path / "adapter")
    with pytest.raises(UserError, match="does not fit"):
        Merged(tiny_qwen, tmp_path / "adapter")


def test_a_folder_that_is_not_an_export_is_never_replaced(tmp_path, tiny_qwen):
    save_adapter(tiny_qwen, tmp_path)
    with pytest.raises(UserError, match="already holds other files"):
        main([str(tmp_path), "--out", str(tmp_path)])
    assert PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tiny_qwen), tmp_path).peft_config
