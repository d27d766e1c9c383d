"""Adapter folders through transformers and MLX, and models on the Hub."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from python_vibe.engines import open_engine
from python_vibe.engines.base import Request
from python_vibe.errors import UserError
from python_vibe.formats.protocol import VERSION
from tests.support.engines import CHAT, export, greedy_reply, ollama_create
from tests.support.hub import loopback_hub
from tests.support.projects import contents
from tests.support.real import need_module

REQUEST = Request(CHAT, max_tokens=12)


@pytest.fixture(scope="module")
def tuned(base, expected, tmp_path_factory):
    """An adapter folder, and peft's own reply with it."""
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    torch.manual_seed(0)
    config = LoraConfig(r=4, lora_alpha=16, target_modules="all-linear", init_lora_weights=False)
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(base), config)
    model.save_pretrained(folder := tmp_path_factory.mktemp("adapter"))
    reply = greedy_reply(model, base, CHAT, 12)
    assert reply != expected
    return folder, reply


@pytest.fixture
def adapter(tuned, tmp_path):
    return shutil.copytree(tuned[0], tmp_path / "adapter")


def test_an_adapter_replies_as_peft_does_whatever_was_cached(tuned):
    engine = open_engine(str(tuned[0]))
    engine.generate(Request(CHAT[:2], max_tokens=5))
    assert [engine.generate(REQUEST).text for _ in range(2)] == [tuned[1]] * 2


def test_a_models_own_folder_runs_too(base, expected):
    assert open_engine(str(base)).generate(REQUEST).text == expected


def test_a_tokenizer_saved_with_a_length_neither_cuts_nor_pads_the_prompt(base, expected, tmp_path):
    from tokenizers import Tokenizer

    folder = shutil.copytree(base, tmp_path / "base")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(8)
    tokenizer.enable_padding(length=300)
    tokenizer.save(str(folder / "tokenizer.json"))
    assert open_engine(str(folder)).generate(REQUEST).text == expected


def test_an_adapter_whose_weights_fit_no_layer_is_not_run_as_its_base(adapter):
    from safetensors.numpy import load_file, save_file

    file = adapter / "adapter_model.safetensors"
    save_file({name.replace("layers", "blocks"): value.copy() for name, value in load_file(file).items()}, file)
    with pytest.raises(UserError, match="cannot load"):
        open_engine(str(adapter))


def test_an_mlx_run_uses_its_native_form_from_any_thread(adapter, tuned):
    need_module("mlx_lm")
    from safetensors.numpy import load_file, save_file

    weights = {
        name.removeprefix("base_model.model.").removesuffix(".weight").lower(): value.T.copy()
        for name, value in load_file(adapter / "adapter_model.safetensors").items()
    }
    (adapter / "mlx").mkdir()
    save_file(weights, adapter / "mlx/adapters.safetensors")
    config = {"num_layers": 2, "lora_parameters": {"rank": 4, "scale": 4, "dropout": 0}}
    (adapter / "mlx/adapter_config.json").write_text(json.dumps(config))
    engine = open_engine(str(adapter))
    assert type(engine.model).__name__ == "MlxModel"
    with ThreadPoolExecutor(1) as worker:
        assert [reply.text for reply in worker.map(engine.generate, [REQUEST] * 2)] == [tuned[1]] * 2


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("adapter_model.safetensors", None, "has no adapter_model.safetensors"),
        ("adapter_model.safetensors", "cut short", "cannot load"),
        ("adapter_config.json", "{", "not a JSON object"),
        ("adapter_config.json", "{}", "does not name its base"),
        ("adapter_config.json", '\ufeff{"base_model_name_or_path": "./moved"}\r\n', "needs its base model at ./moved"),
        ("adapter_config.json", '{"num_virtual_tokens": 8}', "not LoRA weights"),
        ("manifest.json", '{"protocol": 99}', "tuned for action protocol 99"),
    ],
)
def test_a_damaged_adapter_gets_one_line(adapter, name, text, message):
    (adapter / name).unlink(missing_ok=True)
    if text:
        (adapter / name).write_text(text, encoding="utf-8")
    with pytest.raises(UserError, match=message):
        open_engine(str(adapter))


def test_an_export_for_another_protocol_is_refused_in_process_and_in_ollama(base, tuned, tmp_path, ollama, monkeypatch):
    ours = export(base, tmp_path / "ours", tuned[0])
    assert open_engine(str(ours)).generate(REQUEST).text == tuned[1]
    other = export(base, tmp_path / "other", tuned[0], protocol=VERSION + 1)
    monkeypatch.setenv("OLLAMA_HOST", ollama["OLLAMA_HOST"])
    for model in (str(other), ollama_create(ollama, "engines-other", other)):
        with pytest.raises(UserError, match=f"tuned for action protocol {VERSION + 1}"):
            open_engine(model)


def reply_or_error(model):
    try:
        return open_engine(model).generate(REQUEST).text
    except UserError as error:
        return str(error)


def test_a_gguf_on_the_hub_is_fetched_alone_and_then_works_offline(exported, expected, tmp_path, monkeypatch):
    model = (exported / "model.gguf").read_bytes()
    with loopback_hub() as hub:
        hub.connect(monkeypatch, tmp_path)
        hub.add("me/many", {"m-Q8_0.gguf": model, "m-f16.gguf": b"x", "mmproj-Q8_0.gguf": b"x", "README.md": b"x"})
        hub.add("me/odd", {"a.gguf": b"x", "b.gguf": model})
        hub.add("me/empty", {"README.md": b"x"})
        assert reply_or_error("hf:me/many") == reply_or_error("hf:me/odd:b.gguf") == expected
        assert "a.gguf, b.gguf" in reply_or_error("hf:me/odd")
        assert "holds no GGUF" in reply_or_error("hf:me/empty")
        assert "cannot fetch me/absent" in reply_or_error("hf:me/absent")
    assert {path.name for path in tmp_path.rglob("*.gguf")} == {"m-Q8_0.gguf", "b.gguf"}
    assert reply_or_error("hf:me/many") == expected
    assert "cannot fetch me/empty" in reply_or_error("hf:me/empty")


def test_an_adapter_on_the_hub_brings_its_base_at_the_recorded_revision(adapter, base, tuned, tmp_path, monkeypatch):
    config = json.loads((adapter / "adapter_config.json").read_text()) | {"base_model_name_or_path": "me/base"}
    (adapter / "adapter_config.json").write_text(json.dumps(config))
    with loopback_hub() as hub:
        hub.connect(monkeypatch, tmp_path / "cache")
        repo = hub.add("me/base", contents(base))
        (adapter / "manifest.json").write_text(json.dumps({"protocol": VERSION, "base_revision": repo.head}))
        repo.commit({"README.md": b"The weights have gone"})
        hub.add("me/lora", contents(adapter))
        assert reply_or_error("hf:me/lora") == tuned[1]
