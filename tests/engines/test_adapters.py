"""Adapter folders through transformers and MLX, and models on the Hub."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import pytest

from python_vibe.engines import open_engine
from python_vibe.engines.base import Request
from python_vibe.errors import UserError
from python_vibe.formats.protocol import VERSION
from tests.support.engines import CHAT, export, greedy_reply, ollama_create, web_server
from tests.support.real import REPO, need_module

REQUEST = Request(CHAT, max_tokens=12)
COMMIT = "c" * 40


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


def hub(repos):
    def answer(path, _):
        path = unquote(path.partition("?")[0])
        repo = next((name for name in repos if f"/{name}/" in f"{path}/"), None)
        if not repo:
            return 404, {"error": "not found"}, {"X-Error-Code": "RepoNotFound"}
        files = {name: (data, hashlib.sha1(data).hexdigest()) for name, data in repos[repo].items()}
        if "/resolve/" in path:
            data, oid = files[path.split("/", 5)[5]]
            return 200, data, {"X-Repo-Commit": COMMIT, "ETag": oid}
        if "/tree/" in path:
            return 200, [{"type": "file", "path": n, "size": len(d), "oid": oid} for n, (d, oid) in files.items()]
        return 200, {"id": repo, "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}

    return web_server(answer)


def replies_from(url, cache, *models):
    """In a process of its own, because the Hub client reads its address on import."""
    code = f"""
import json, sys
from python_vibe.engines import open_engine
from python_vibe.engines.base import Request
from python_vibe.errors import UserError
for model in sys.argv[1:]:
    try:
        print(json.dumps(open_engine(model).generate({REQUEST!r}).text))
    except UserError as error:
        print(json.dumps(str(error)))
"""
    settings = {"HF_ENDPOINT": url, "HF_HUB_CACHE": str(cache), "HF_HUB_OFFLINE": "0", "no_proxy": "127.0.0.1"}
    output = subprocess.check_output([sys.executable, "-c", code, *models], env=os.environ | settings, cwd=REPO)
    return list(map(json.loads, output.splitlines()))


def test_a_gguf_on_the_hub_is_fetched_alone_and_then_works_offline(exported, expected, tmp_path):
    model = (exported / "model.gguf").read_bytes()
    repos = {
        "me/many": {"m-Q8_0.gguf": model, "m-f16.gguf": b"x", "mmproj-Q8_0.gguf": b"x", "README.md": b"x"},
        "me/odd": {"a.gguf": b"x", "b.gguf": model},
        "me/empty": {"README.md": b"x"},
    }
    with hub(repos) as (url, seen):
        many, odd, named, empty, absent = replies_from(
            url, tmp_path, "hf:me/many", "hf:me/odd", "hf:me/odd:b.gguf", "hf:me/empty", "hf:me/absent"
        )
    assert many == named == expected
    assert "a.gguf, b.gguf" in odd
    assert "holds no GGUF" in empty
    assert "cannot fetch me/absent" in absent
    assert {request.path.split("/")[-1] for request in seen if "/resolve/" in request.path} == {"m-Q8_0.gguf", "b.gguf"}
    cached, new = replies_from(url, tmp_path, "hf:me/many", "hf:me/empty")
    assert cached == expected
    assert "cannot fetch me/empty" in new


def test_an_adapter_on_the_hub_brings_its_base_at_the_recorded_revision(adapter, base, tuned, tmp_path):
    config = json.loads((adapter / "adapter_config.json").read_text()) | {"base_model_name_or_path": "me/base"}
    (adapter / "adapter_config.json").write_text(json.dumps(config))
    (adapter / "manifest.json").write_text(json.dumps({"protocol": VERSION, "base_revision": "v1"}))
    folders = {"me/lora": adapter, "me/base": base}
    with hub({repo: {f.name: f.read_bytes() for f in path.iterdir()} for repo, path in folders.items()}) as (url, seen):
        assert replies_from(url, tmp_path / "cache", "hf:me/lora") == [tuned[1]]
    assert any(request.path.startswith("/api/models/me/base/revision/v1") for request in seen)
