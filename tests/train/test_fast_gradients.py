import pytest
import torch
from peft import PeftModel

from tests.support.gradients import (
    assert_same_step,
    forest,
    nf4_model,
    plain_step,
    take_gradients,
    target_count,
    with_lora,
)
from tests.support.real import need_module
from tests.support.tiny import tiny_model
from training.examples import Example
from training.train.fast import Stepper, head, products, stepper, weights, workers

checkpointing = pytest.mark.parametrize("checkpointing", [False, True])


@pytest.fixture(autouse=True)
def threads():
    """One thread, on which tiny products are fastest, unless a test sets more."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield torch.set_num_threads
    torch.set_num_threads(before)


def check(model, examples=None, *, obstacle=None, **options):
    examples = examples or forest()
    reference = plain_step(model, examples)
    fast = Stepper(model, **options)
    assert fast.obstacle == obstacle
    assert_same_step(fast, model, examples, reference)


@checkpointing
@pytest.mark.parametrize("pass_tokens", [1, 120, 10_000])
@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3"])
def test_loss_and_gradients_equal_plain_training(architecture, pass_tokens, checkpointing):
    check(with_lora(tiny_model(architecture)), pass_tokens=pass_tokens, checkpointing=checkpointing)


@checkpointing
@pytest.mark.parametrize("count", [2, 3])
def test_workers_side_by_side_give_the_same_gradients_every_time(count, checkpointing, threads, monkeypatch):
    model, examples = with_lora(tiny_model()), forest()
    reference = plain_step(model, examples)
    threads(count)
    monkeypatch.setattr(workers, "SPLIT_EFFICIENCY", 0)
    fast = Stepper(model, pass_tokens=60, checkpointing=checkpointing)
    # The second step begins with a prefix that every worker continues.
    for step in (examples, [example for example in examples if len(example.ids) > 70]):
        assert_same_step(fast, model, step, reference if step is examples else plain_step(model, step))
        first, second = ((fast.backward(step, 1), take_gradients(model)) for _ in range(2))
        torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert torch.get_num_threads() == count


def test_a_norm_with_a_gain_of_zero_trains_correctly():
    model = tiny_model()
    model.model.layers[1].input_layernorm.weight.data[3] = 0
    check(with_lora(model))


@pytest.mark.parametrize("pass_tokens", [1, 10_000])
def test_the_first_token_after_a_branch_is_learnt(pass_tokens):
    opening = list(range(50))
    examples = [Example([*opening, last], [False] * 50 + [True]) for last in (7, 8, 8)]
    examples += [Example([*opening, first, 3], [False] * 50 + [True, True]) for first in (7, 9)]
    check(with_lora(tiny_model()), examples, pass_tokens=pass_tokens)


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("llama", {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": False}),
        ("llama", {"num_key_value_heads": 4, "num_hidden_layers": 1}),
        ("mistral", {"sliding_window": None, "num_key_value_heads": 1, "head_dim": 24, "num_hidden_layers": 3}),
        ("qwen2", {"rope_parameters": {"rope_type": "yarn", "factor": 4.0, "rope_theta": 1e4}}),
    ],
)
def test_variants_of_the_architectures_share_prefixes(architecture, settings):
    check(with_lora(tiny_model(architecture, **settings)), pass_tokens=120)


@checkpointing
@pytest.mark.parametrize(
    "settings",
    [
        {"target_modules": ["q_proj", "v_proj"]},
        {"target_modules": ["down_proj"]},
        {"target_modules": ["k_proj", "up_proj"], "layers_to_transform": [1]},
        {"use_rslora": True, "rank_pattern": {"k_proj": 2}, "alpha_pattern": {"up_proj": 3}},
    ],
)
def test_any_choice_of_layers_and_ranks_shares_prefixes(settings, checkpointing):
    check(with_lora(tiny_model(), **settings), pass_tokens=120, checkpointing=checkpointing)


@pytest.mark.parametrize("onednn", [False, True])
def test_either_matrix_library_gives_the_same_gradients(onednn, monkeypatch):
    if onednn and not torch.backends.mkldnn.is_available():
        pytest.skip("this build of torch has no oneDNN")
    monkeypatch.setattr(products, "onednn_is_faster", lambda: onednn)
    check(with_lora(tiny_model()))


def test_logits_are_made_only_for_targets_and_a_few_at_a_time(monkeypatch):
    made = []

    def spy(left, right):
        made.extend([len(left)] * (right.shape[1] == 640))
        return products.product(left, right)

    monkeypatch.setattr(head, "CPU_LOGITS", 5 * 640)
    monkeypatch.setattr(head, "MIN_ROWS", 1)
    model = with_lora(tiny_model())
    check(model)
    monkeypatch.setattr(head, "product", spy)
    Stepper(model, pass_tokens=10_000).backward(forest(), 1)
    assert max(made) == 5
    assert sum(made) == len({tuple(e.ids[:i]) for e in forest() for i, target in enumerate(e.mask) if target})


@checkpointing
@pytest.mark.parametrize("few_weights", [0, weights.FEW_WEIGHTS])
def test_nf4_layers_give_the_gradients_of_bitsandbytes(tiny_qwen, few_weights, checkpointing, monkeypatch):
    need_module("bitsandbytes")
    monkeypatch.setattr(weights, "FEW_WEIGHTS", few_weights)
    check(with_lora(nf4_model(tiny_qwen)), pass_tokens=120, checkpointing=checkpointing)


def test_validation_leaves_an_unshared_nf4_model_trainable(tiny_qwen):
    need_module("bitsandbytes")
    model = nf4_model(tiny_qwen)
    model.config.sliding_window = 4096
    check(with_lora(model), obstacle="sliding-window attention")


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 0.08), (torch.float16, 0.01)])
def test_half_precision_stays_close_to_float32(dtype, tolerance):
    reference = plain_step(with_lora(tiny_model()), forest())
    model = with_lora(tiny_model())
    for parameter in model.parameters():
        parameter.data = parameter.data if parameter.requires_grad else parameter.data.to(dtype)
    assert_same_step(Stepper(model, pass_tokens=120), model, forest(), reference, tolerance)


def test_a_float16_step_that_overflows_is_redone_at_a_lower_scale(monkeypatch):
    model = with_lora(tiny_model().half())
    reference = plain_step(model, forest()[:2])
    monkeypatch.setattr(stepper, "FLOAT16_SCALES", (2.0**30, 1.0, 2.0**-30))
    assert_same_step(Stepper(model), model, forest()[:2], reference, 0.02)


@checkpointing
@pytest.mark.parametrize(
    ("architecture", "settings", "lora", "obstacle"),
    [
        ("gemma2", {"final_logit_softcapping": 2.0}, {}, "the gemma2 architecture"),
        ("mistral", {"sliding_window": 16}, {}, "sliding-window attention"),
        (
            "qwen2",
            {"use_sliding_window": True, "sliding_window": 16, "max_window_layers": 1},
            {},
            "sliding-window attention",
        ),
        (
            "llama",
            {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}},
            {},
            "rotary positions that depend on length",
        ),
        ("llama", {"hidden_act": "gelu"}, {}, "the gelu activation"),
        ("llama", {}, {"use_dora": True}, "an adapter other than plain LoRA"),
        ("qwen2", {}, {"bias": "lora_only"}, "trained weights other than the layers' LoRA factors"),
    ],
)
def test_a_model_that_cannot_share_trains_correctly_without(architecture, settings, lora, obstacle, checkpointing):
    model = with_lora(tiny_model(architecture, **settings), **lora)
    check(model, forest()[:3], obstacle=obstacle, checkpointing=checkpointing)


@pytest.mark.parametrize(("settings", "lora"), [({"attention_dropout": 0.3}, {}), ({}, {"lora_dropout": 0.3})])
def test_dropout_applies_in_training_and_not_in_validation(settings, lora):
    examples = forest()[:3]
    model = with_lora(tiny_model(**settings), **lora)
    torch.manual_seed(1)
    loss, gradients = plain_step(model, examples)
    plain = Stepper(model)
    assert plain.obstacle == "dropout"
    assert plain.loss(examples) == plain.loss(examples)
    torch.manual_seed(1)
    assert plain.backward(examples, target_count(examples)) == pytest.approx(loss, rel=1e-5)
    torch.testing.assert_close(take_gradients(model), gradients)


def test_gradients_add_up_over_calls_even_empty_ones():
    model, examples = with_lora(tiny_model()), forest()
    _, expected = plain_step(model, examples)
    fast = Stepper(model)
    for part in ([], examples[:4], examples[4:]):
        fast.backward(part, target_count(examples))
    torch.testing.assert_close(take_gradients(model), expected, rtol=1e-4, atol=1e-5)


def test_the_model_stays_plain_peft_between_steps(tmp_path):
    model, examples = with_lora(tiny_model()), forest()
    fast = Stepper(model)
    fast.backward(examples, target_count(examples))
    torch.optim.SGD(model.parameters(), lr=0.1).step()
    model.zero_grad()
    reference = plain_step(model, examples)
    assert_same_step(fast, model, examples, reference)
    model.save_pretrained(tmp_path)
    assert plain_step(PeftModel.from_pretrained(tiny_model(), tmp_path, is_trainable=True), examples)[0] == (
        pytest.approx(reference[0])
    )
