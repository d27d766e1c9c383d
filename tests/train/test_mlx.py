import json
from functools import partial

import numpy as np
import pytest
import torch
from peft import AutoPeftModelForCausalLM, LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

from python_vibe.console import exit_status
from tests.support.gradients import forest
from tests.support.real import need_module
from tests.support.runs import Run, one_error, plain_loss, relative_error
from tests.support.tiny import save_tiny, tiny_model
from tests.support.tiny_mlx import save_tiny_4bit
from training.adapter import from_mlx
from training.examples import Example
from training.manifest import read_manifest
from training.recipe import load_recipe
from training.train import convert
from training.train.backend import count_supervised
from training.train.group import Group
from training.train.hardware import detect
from training.train.torch_backend import TorchBackend

need_module("mlx_lm")

import mlx.core as mx  # noqa: E402
import mlx_lm  # noqa: E402

from training.train import mlx_step  # noqa: E402
from training.train.mlx_backend import MlxBackend  # noqa: E402

IDS = [5, 300, 17, 602, 44, 9, 128, 77]


@pytest.fixture(scope="module")
def four_bit(tmp_path_factory):
    return save_tiny_4bit(tmp_path_factory.mktemp("mlx"))


def assert_gradients_equal_plain_torch(mlx_base, torch_base, *overrides):
    recipe = load_recipe("demo", ["lora.rank=4", "lora.alpha=6", "backend=mlx", *overrides])
    ours, plain = (
        MlxBackend(recipe, mlx_base, detect(recipe)),
        TorchBackend(recipe, torch_base, None, detect(recipe), Group()),
    )
    generator = np.random.default_rng(0)
    weights = {name: generator.normal(0, 0.1, w.shape).astype(np.float32) for name, w in plain.weights().items()}
    for backend in (ours, plain):
        backend.restore(weights, (weights, weights), 0)
    examples = forest()
    expected = plain_loss(plain.model, examples)
    expected.backward()
    loss, gradients = ours.stepper.gradients(examples, count_supervised(examples))
    assert loss == pytest.approx(expected.item(), rel=1e-5)
    assert ours.loss(examples) == pytest.approx(plain.loss(examples), rel=1e-5)
    wanted = {n.replace(".default", ""): p.grad.numpy() for n, p in plain.model.named_parameters() if p.requires_grad}
    assert relative_error(from_mlx({name: np.array(g) for name, g in gradients.items()}), wanted) < 1e-4
    return ours


@pytest.mark.parametrize("checkpointing", [False, True])
@pytest.mark.parametrize("in_pieces", [False, True])
def test_a_4_bit_qwen2_has_the_loss_and_gradients_of_plain_torch(four_bit, monkeypatch, checkpointing, in_pieces):
    if in_pieces:
        monkeypatch.setattr(mlx_step, "SEGMENT_TOKENS", 32)
        monkeypatch.setattr(mlx_step, "LOGIT_ROWS", 10)
    overrides = (f"train.checkpointing={checkpointing}", f"max_length={150 if in_pieces else 1000}")
    assert assert_gradients_equal_plain_torch(*four_bit, *overrides).stepper.shares


@pytest.mark.parametrize(
    ("architecture", "settings", "shares"),
    [
        (
            "llama",
            {
                "tie_word_embeddings": False,
                "rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 500.0},
            },
            True,
        ),
        ("qwen3", {}, True),
        ("granite", {"logits_scaling": 2.0, "residual_multiplier": 0.5}, False),
    ],
)
def test_other_architectures_agree_too_with_or_without_sharing(tmp_path, architecture, settings, shares):
    base = save_tiny(tmp_path, architecture, **settings)
    assert assert_gradients_equal_plain_torch(base, base, "train.checkpointing=true").stepper.shares is shares


def test_a_shared_opening_is_computed_once_and_only_targets_get_logits(four_bit, monkeypatch):
    recipe = load_recipe("demo", ["backend=mlx"])
    backend = MlxBackend(recipe, four_bit[0], detect(recipe))
    read, scored, embedding = [], [], type(backend.model.model.embed_tokens)
    embed, project = embedding.__call__, embedding.as_linear
    monkeypatch.setattr(embedding, "__call__", lambda self, ids: read.append(ids.size) or embed(self, ids))
    monkeypatch.setattr(embedding, "as_linear", lambda self, rows: scored.append(len(rows)) or project(self, rows))
    examples = [Example([*range(40), n, n, n], [False] * 41 + [True] * 2) for n in (100, 101, 102)]
    backend.stepper.gradients(examples, 6)
    assert (sum(read), sum(scored)) == (40 + 3 * 2, 6)


def test_attention_scores_past_the_range_of_float16_do_no_harm(tmp_path):
    model = tiny_model()
    for projection in (model.model.layers[0].self_attn.q_proj, model.model.layers[0].self_attn.k_proj):
        projection.bias.data[7::16] = 600
    model.save_pretrained(tmp_path)
    losses = []
    for precision in ("float32", "float16"):
        recipe = load_recipe("demo", ["backend=mlx", f"train.precision={precision}"])
        stepper = MlxBackend(recipe, tmp_path, detect(recipe)).stepper
        loss, gradients = stepper.gradients([Example(IDS, [False] + [True] * 7)], 7)
        assert all(np.isfinite(gradient).all() for gradient in gradients.values())
        losses.append(loss)
    assert losses[1] == pytest.approx(losses[0], rel=0.05)


def peft_logits(folder):
    return AutoPeftModelForCausalLM.from_pretrained(folder)(input_ids=torch.tensor([IDS])).logits.detach().numpy()


def mlx_logits(base, folder=None):
    return np.array(mlx_lm.load(str(base), adapter_path=folder and str(folder))[0](mx.array([IDS])))


def assert_equal_logits(base, mlx_folder, peft_folder):
    logits = mlx_logits(base, mlx_folder)
    np.testing.assert_allclose(logits, peft_logits(peft_folder), atol=1e-4)
    assert np.abs(logits - mlx_logits(base)).max() > 0.1


def test_both_back_ends_train_the_same_adapter_and_it_loads_in_stock_peft_and_mlx_lm(tmp_path, four_bit):
    quantised, dequantised = four_bit
    with_mlx, with_torch = Run(tmp_path / "mlx", quantised), Run(tmp_path / "torch", dequantised)
    assert with_mlx("--set", "backend=mlx", f"peft_base={dequantised}") == with_torch() == 0
    assert relative_error(with_mlx.weights(), with_torch.weights()) < 2e-3
    for key in ("loss", "valid_loss", "grad_norm"):
        assert dict(with_mlx.metrics(key)) == pytest.approx(dict(with_torch.metrics(key)), rel=1e-3)
    assert read_manifest(with_mlx.out).supervised_tokens == read_manifest(with_torch.out).supervised_tokens
    assert_equal_logits(quantised, with_mlx.out / "mlx", with_mlx.out)
    assert with_mlx("--overwrite", "--set", f"base_model={dequantised}", "train.epochs=0.1") == 0
    assert not (with_mlx.out / "mlx").exists()


def test_torch_refuses_a_base_quantised_for_mlx(tmp_path, four_bit, capsys):
    assert Run(tmp_path, four_bit[0])() == 1
    assert "--set backend=mlx" in one_error(capsys)


def save_stock_peft(base, folder, **settings):
    settings.setdefault("init_lora_weights", False)
    config = LoraConfig(r=4, lora_alpha=5, target_modules=["q_proj", "down_proj"], **settings)
    get_peft_model(AutoModelForCausalLM.from_pretrained(base), config).save_pretrained(folder)


def test_a_stock_peft_adapter_converts_for_mlx_lm(tmp_path, four_bit):
    save_stock_peft(four_bit[1], tmp_path / "peft", use_rslora=True, task_type="CAUSAL_LM")
    assert convert.main([str(tmp_path / "peft"), "--out", str(tmp_path / "mlx")]) == 0
    assert_equal_logits(four_bit[0], tmp_path / "mlx", tmp_path / "peft")


def test_a_stock_mlx_lm_adapter_of_the_last_layer_converts_for_peft(tmp_path, four_bit):
    from mlx.utils import tree_flatten
    from mlx_lm.tuner.utils import linear_to_lora_layers

    model, lora = mlx_lm.load(str(four_bit[0]))[0], {"rank": 8, "scale": 20.0, "dropout": 0.0}
    model.freeze()
    linear_to_lora_layers(model, 1, lora)
    weights = {name: 0.03 * mx.random.normal(w.shape) for name, w in tree_flatten(model.trainable_parameters())}
    mx.save_safetensors(str(tmp_path / "adapters.safetensors"), weights)
    (tmp_path / "adapter_config.json").write_text(json.dumps({"num_layers": 1, "lora_parameters": lora}))
    assert convert.main([str(tmp_path), "--out", str(tmp_path / "peft"), "--base-model", str(four_bit[1])]) == 0
    assert_equal_logits(four_bit[0], tmp_path, tmp_path / "peft")


@pytest.mark.parametrize("settings", [{"use_dora": True}, {"init_lora_weights": "pissa"}])
def test_an_adapter_that_is_not_plain_lora_is_refused(tmp_path, four_bit, capsys, settings):
    save_stock_peft(four_bit[1], tmp_path / "peft", **settings)
    assert exit_status(partial(convert.main, [str(tmp_path / "peft"), "--out", str(tmp_path / "mlx")])) == 1
    assert "not plain LoRA" in one_error(capsys)
    assert not (tmp_path / "mlx").exists()
