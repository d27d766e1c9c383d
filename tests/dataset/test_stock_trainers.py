"""A built folder trains in other people's tools, unchanged."""

import math
import shutil
import sys

import pytest

from tests.support.real import need_module
from tests.support.traces import call, numbered_session, read_rows, trl_template


@pytest.fixture
def model(tiny_qwen, tmp_path):
    folder = shutil.copytree(tiny_qwen, tmp_path / "model")
    (folder / "chat_template.jinja").write_text(trl_template("qwen2_5"))
    return folder


@pytest.fixture(params=["protocol", "native"])
def folder(request, built, model, tmp_path):
    """Each trace has a tool of its own, so that no two splits have the same shapes."""
    traces = [numbered_session(number) for number in range(6)]
    for number, trace in enumerate(traces):
        trace.messages[1:1] = call(
            f"tool{number}", "no", failed=number == 3, **{f"key{number}": [number, "x"][number % 2]}
        )
    built(traces, base_model=model, style=request.param, valid=0.1, test=0.1)
    return tmp_path / "out"


def test_datasets_loads_it_and_stock_trl_trains_a_step(folder, model, tmp_path, monkeypatch):
    from datasets import load_dataset
    from trl import SFTConfig, SFTTrainer

    monkeypatch.setattr(SFTTrainer, "_send_telemetry", lambda self: None)
    files = {split: str(folder / f"{split}.jsonl") for split in ("train", "valid", "test")}
    data = load_dataset("json", data_files=files, cache_dir=str(tmp_path / "cache"))
    assert data["valid"][0] == read_rows(folder / "valid.jsonl")[0]
    settings = {"max_steps": 1, "per_device_train_batch_size": 2, "use_cpu": True, "bf16": False, "report_to": "none"}
    config = SFTConfig(str(tmp_path / "trl"), save_strategy="no", activation_checkpointing=False, **settings)
    result = SFTTrainer(str(model), config, train_dataset=data["train"], eval_dataset=data["valid"]).train()
    assert result.global_step == 1
    assert 0 < result.training_loss < math.inf


def test_stock_mlx_lm_trains_a_step(folder, model, tmp_path, monkeypatch):
    need_module("mlx_lm")
    import mlx.core as mx
    from mlx_lm import lora

    options = ["--train", "--iters=1", "--batch-size=1", "--num-layers=1", "--val-batches=1", "--mask-prompt"]
    paths = ["--model", str(model), "--data", str(folder), "--adapter-path", str(tmp_path / "adapter")]
    monkeypatch.setattr(sys, "argv", ["lora", *options, *paths])
    lora.main()
    weights = mx.load(str(tmp_path / "adapter/adapters.safetensors"))
    assert all(0 < mx.abs(value).sum().item() < math.inf for value in weights.values())
