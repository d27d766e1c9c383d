import json

import pytest
import torch
from peft import PeftModel

from tests.support.gradients import assert_same_step, forest, nf4_model, plain_step, with_lora
from tests.support.tiny import tiny_model
from training.base_model import load_tokenizer
from training.examples import read_examples
from training.manifest import read_manifest
from training.train.__main__ import main
from training.train.fast import Stepper, attention

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
checkpointing = pytest.mark.parametrize("checkpointing", [False, True])
pass_tokens = pytest.mark.parametrize("pass_tokens", [None, 120])


@checkpointing
@pass_tokens
@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3"])
def test_loss_and_gradients_equal_plain_training(architecture, pass_tokens, checkpointing):
    model = with_lora(tiny_model(architecture)).cuda()
    reference = plain_step(model, forest())
    stepper = Stepper(model, pass_tokens=pass_tokens, checkpointing=checkpointing)
    assert stepper.obstacle is None
    assert_same_step(stepper, model, forest(), reference)


@checkpointing
def test_nf4_layers_give_the_gradients_of_bitsandbytes(tiny_qwen, checkpointing):
    model = with_lora(nf4_model(tiny_qwen, device="cuda"))
    reference = plain_step(model, forest())
    stepper = Stepper(model, checkpointing=checkpointing)
    assert stepper.obstacle is None
    assert_same_step(stepper, model, forest(), reference)


@checkpointing
@pass_tokens
@pytest.mark.parametrize(
    ("dtype", "flash", "tolerance"),
    [(torch.bfloat16, True, 0.08), (torch.float16, True, 0.01), (torch.float16, False, 0.01)],
)
def test_half_precision_stays_close_to_float32(dtype, flash, tolerance, pass_tokens, checkpointing, monkeypatch):
    if not flash:
        monkeypatch.setattr(attention, "has_flash_attention", lambda query: False)
    elif torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("this card has no FlashAttention")
    model = with_lora(tiny_model()).cuda()
    reference = plain_step(model, forest())
    for parameter in model.parameters():
        parameter.data = parameter.data if parameter.requires_grad else parameter.data.to(dtype)
    stepper = Stepper(model, pass_tokens=pass_tokens, checkpointing=checkpointing)
    assert_same_step(stepper, model, forest(), reference, tolerance)


@pytest.mark.parametrize("precision", ["auto", "float16"])
def test_a_qlora_run_learns_and_its_adapter_loads_in_stock_peft(precision, tiny_qwen, tmp_path):
    turns = [
        ("system", "Edit the project. " * 20),
        ("user", "Read file {}."),
        ("assistant", "Action: read\nPath: a.py"),
    ]
    rows = [{"messages": [{"role": role, "content": text.format(n)} for role, text in turns]} for n in range(88)]
    for name, part in (("train", rows[:80]), ("valid", rows[80:])):
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in part))
    settings = [f"base_model={tiny_qwen}", "train.learning_rate=0.01", f"train.precision={precision}"]
    assert main(["python-vibe-0.5b", "--data", str(tmp_path), "--out", str(tmp_path / "out"), "--set", *settings]) == 0
    manifest = read_manifest(tmp_path / "out")
    assert manifest.hardware == torch.cuda.get_device_name()
    assert manifest.losses.valid < manifest.losses.valid_before / 2
    tuned = PeftModel.from_pretrained(nf4_model(tiny_qwen, device="cuda"), tmp_path / "out", is_trainable=True)
    loss, _ = plain_step(tuned, read_examples(tmp_path / "valid.jsonl", load_tokenizer(tiny_qwen)))
    assert loss == pytest.approx(manifest.losses.valid, abs=0.05)
