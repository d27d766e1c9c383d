"""Where the trainer agrees with stock TRL, and what it does not take over from it."""

import json
import os

import pytest
from datasets import Dataset
from trl import SFTConfig, SFTTrainer

from python_vibe.errors import UserError
from tests.support.runs import Run, chat, write_rows
from tests.support.tiny import tiny_tokenizer
from tests.support.traces import trl_template
from training.base_model import load_tokenizer
from training.examples import encode, read_examples
from training.train.torch_backend import CHECKPOINTING_OPTION


def stock(model, tokenizer, rows, folder, **settings):
    quiet = {"use_cpu": True, "bf16": False, "report_to": "none", "save_strategy": "no", CHECKPOINTING_OPTION: False}
    config = SFTConfig(str(folder), max_length=None, **quiet, **settings)
    return SFTTrainer(str(model), config, train_dataset=Dataset.from_list(rows), processing_class=tokenizer)


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    monkeypatch.setattr(SFTTrainer, "_send_telemetry", lambda self: None)


def calling(arguments):
    call = {"type": "function", "function": {"name": "read", "arguments": arguments}}
    asked = {"role": "user", "content": "Read it"}
    return {"messages": [asked, {"role": "assistant", "content": "", "tool_calls": [call]}]}


@pytest.mark.parametrize("template", ["qwen2_5", "smollm2"])
def test_assistant_only_loss_is_ours_plus_a_line_break_after_each_turn(template, tiny_qwen, tmp_path):
    tokenizer, row = tiny_tokenizer(trl_template(template)), chat(1)
    (theirs,) = stock(tiny_qwen, tokenizer, [row], tmp_path, assistant_only_loss=True).train_dataset
    ours = encode(row, tokenizer)
    assert theirs["input_ids"][:-1] == ours.ids
    pairs = zip(theirs["labels"], [*ours.mask, False], strict=True)
    assert [tokenizer.decode(label) for label, target in pairs if (label != -100) != target] == ["\n", "\n"]


def test_a_step_has_the_loss_that_trl_accumulates_over_uneven_rows(tiny_qwen, tmp_path):
    run = Run(tmp_path, tiny_qwen)
    write_rows(run.data / "train.jsonl", map(chat, range(3)))
    assert run() == 0
    tokenizer = load_tokenizer(tiny_qwen)
    rows = [
        {"input_ids": example.ids, "assistant_masks": example.mask}
        for example in read_examples(run.data / "train.jsonl", tokenizer)
    ]
    steps = {"max_steps": 1, "per_device_train_batch_size": 1, "gradient_accumulation_steps": 3}
    loss = stock(tiny_qwen, tokenizer, rows, tmp_path / "trl", **steps).train().training_loss
    assert run.metrics("loss") == [(1, pytest.approx(loss, rel=1e-4))]


def test_the_launchers_saved_settings_do_not_reach_the_trainer(tiny_qwen, tmp_path, monkeypatch):
    for name, value in {"MIXED_PRECISION": "fp16", "USE_DEEPSPEED": "true", "USE_CPU": "true"}.items():
        monkeypatch.setenv(f"ACCELERATE_{name}", value)
    assert Run(tmp_path, tiny_qwen)("--set", "train.epochs=0.2") == 0
    assert "ACCELERATE_MIXED_PRECISION" not in os.environ
    assert "ACCELERATE_USE_CPU" in os.environ


def test_arguments_in_a_json_string_give_the_tokens_of_an_object():
    tokenizer, arguments = tiny_tokenizer(trl_template("qwen2_5")), {"path": "a.py"}
    assert encode(calling(json.dumps(arguments)), tokenizer) == encode(calling(arguments), tokenizer)


def test_tool_calls_that_the_template_would_leave_out_are_refused(tmp_path):
    write_rows(tmp_path / "train.jsonl", [chat(0), calling({"path": "a.py"})])
    assert len(read_examples(tmp_path / "train.jsonl", tiny_tokenizer(trl_template("qwen2_5")))) == 2
    with pytest.raises(UserError, match=r"train\.jsonl:2 .* leaves out tool calls"):
        read_examples(tmp_path / "train.jsonl", tiny_tokenizer(trl_template("smollm2")))
