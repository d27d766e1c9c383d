"""Which models the tuned path computes exactly."""

from typing import Any

from peft.tuners.lora import LoraLayer
from torch import nn

from training.train.fast.modules import GROUPS
from training.train.fast.projection import base_of, factors_of
from training.train.fast.weights import can_join

ARCHITECTURES = ("llama", "mistral", "qwen2", "qwen3")
# Other kinds change their frequencies with the length of the input.
FIXED_ROPE = ("default", "linear", "llama3", "yarn")


def obstacle(model: Any) -> str | None:
    """What keeps a peft model from sharing prefixes, if anything does."""
    config = model.config
    if config.model_type not in ARCHITECTURES:
        return f"the {config.model_type} architecture"
    groups = [[layer.get_submodule(name) for name in group] for layer in model.get_decoder().layers for group in GROUPS]
    adapted = [module for module in model.modules() if isinstance(module, LoraLayer)]
    trained = {parameter for parameter in model.parameters() if parameter.requires_grad}
    found = {
        "sliding-window attention": getattr(config, "sliding_window", None),
        "rotary positions that depend on length": config.rope_parameters["rope_type"] not in FIXED_ROPE,
        f"the {config.hidden_act} activation": config.hidden_act != "silu",
        "dropout": config.attention_dropout or any(isinstance(m, nn.Dropout) and m.p for m in model.modules()),
        "weights on several devices": len({parameter.device for parameter in model.parameters()}) > 1,
        "this kind of quantisation": not all(can_join([base_of(layer) for layer in group]) for group in groups),
        "an adapter other than plain LoRA": not all(map(_is_plain, adapted)),
    }
    reason = next((reason for reason, present in found.items() if present), None)
    if not reason and trained != {factor for group in groups for layer in group for factor in factors_of(layer)}:
        return "trained weights other than the layers' LoRA factors"
    return reason


def _is_plain(layer: Any) -> bool:
    return (
        len(layer.active_adapters) == 1
        and layer.active_adapters[0] in layer.lora_A
        and not (layer.lora_variant or layer.merged or layer.disable_adapters)
    )
