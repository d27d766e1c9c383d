"""Plain, unshared peft training: the reference that every fast path must equal."""

import random

import torch
from peft import LoraConfig, get_peft_model

from training.examples import Example


def with_lora(model, **settings):
    """lora_B starts at zero, which would hide every fault in lora_A's gradient."""
    config = LoraConfig(
        **{"r": 4, "lora_alpha": 12, "target_modules": "all-linear", "task_type": "CAUSAL_LM"} | settings
    )
    torch.manual_seed(0)
    model = get_peft_model(model, config)
    for name, parameter in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(parameter, std=0.05)
    return model


def nf4_model(folder, dtype=torch.float32, device="cpu"):
    from transformers import AutoModelForCausalLM, BitsAndBytesConfig

    quantisation = BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True, bnb_4bit_compute_dtype=dtype
    )
    return AutoModelForCausalLM.from_pretrained(
        folder, quantization_config=quantisation, dtype=dtype, device_map=device
    )


def forest():
    """Nested forks, targets on both sides of a fork and inside shared text, a repeat, a prefix and a stranger."""
    generator = random.Random(0)

    def text(length, supervised=False):
        return [(generator.randrange(600), supervised) for _ in range(length)]

    system = text(40)
    turn = system + text(30) + text(9, True)
    question = turn + text(35)
    retry = question + text(7, True)
    rows = [
        *(turn, retry, retry, question + text(12, True), question + text(3) + text(1, True)),
        [(token, False) for token, _ in turn] + text(5) + text(4, True),
        system + text(150) + text(20, True) + text(6) + text(5, True),
        system[:3] + text(20) + text(6, True),
        text(1) + text(1, True),
    ]
    generator.shuffle(rows)
    return [Example([token for token, _ in row], [supervised for _, supervised in row]) for row in rows]


def target_count(examples):
    return sum(sum(example.mask) for example in examples)


def take_gradients(model):
    gradients = {name: p.grad.float().cpu() for name, p in model.named_parameters() if p.requires_grad}
    model.zero_grad()
    return gradients


def plain_step(model, examples):
    model.train()
    total = 0.0
    for example in examples:
        ids = torch.tensor([example.ids], device=model.device)
        labels = ids.masked_fill(~torch.tensor([example.mask], device=model.device), -100)
        loss = model(input_ids=ids, labels=labels, num_items_in_batch=target_count(examples)).loss
        loss.backward()
        total += loss.item()
    return total, take_gradients(model)


def assert_same_step(stepper, model, examples, reference, tolerance=1e-4):
    """Each parameter's gradient is compared by itself, so that a small one cannot hide behind a large one."""
    expected_loss, expected = reference
    count = target_count(examples)
    assert abs(stepper.loss(examples) / count - expected_loss) <= tolerance * expected_loss
    assert abs(stepper.backward(examples, count) - expected_loss) <= tolerance * expected_loss
    for name, gradient in take_gradients(model).items():
        assert expected[name].norm() > 0, name
        assert (gradient - expected[name]).norm() <= tolerance * expected[name].norm(), name
