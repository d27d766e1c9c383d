"""The MLX back end: mlx-lm's models and LoRA layers, on Apple Silicon or MLX's CPU build."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mlx.core as mx
import numpy as np
from mlx import optimizers
from mlx.utils import tree_flatten, tree_unflatten
from mlx_lm.tuner.utils import linear_to_lora_layers
from mlx_lm.utils import load_config, load_model

from training.adapter import Tensors, from_mlx, to_mlx
from training.examples import Example
from training.recipe import Recipe
from training.train.backend import ADAM_BETAS, ADAM_EPSILON, AfterStep, Step, loading
from training.train.hardware import AS_STORED, Hardware
from training.train.mlx_step import MlxStepper


class MlxBackend:
    def __init__(self, recipe: Recipe, base: Path, hardware: Hardware) -> None:
        if hardware.kind == "metal":
            mx.set_wired_limit(int(hardware.memory))
        self._settings = recipe.train
        self.model = _load(recipe, base, hardware.precision)
        checkpointing = recipe.train.checkpointing is True
        self.stepper = MlxStepper(self.model, checkpointing=checkpointing, pass_tokens=recipe.max_length)
        self._optimiser = optimizers.AdamW(
            recipe.train.learning_rate, ADAM_BETAS, ADAM_EPSILON, recipe.train.weight_decay, bias_correction=True
        )

    def weights(self) -> Tensors:
        return _exported(self._lora())

    def moments(self) -> tuple[Tensors, Tensors]:
        means, squares = (_exported({name: self._optimiser.state[name][key] for name in self._lora()}) for key in "mv")
        return means, squares

    def restore(self, weights: Tensors, moments: tuple[Tensors, Tensors], steps_done: int) -> None:
        self._set_lora(_imported(weights))
        means, squares = map(_imported, moments)
        self._optimiser.state.update({name: {"m": means[name], "v": squares[name]} for name in means})
        self._optimiser.state["step"] = mx.array(steps_done, mx.uint64)

    def loss(self, examples: Sequence[Example]) -> float:
        return self.stepper.loss(examples)

    def train(self, steps: Sequence[Step], after_step: AfterStep) -> None:
        for step in steps:
            loss, gradients = self.stepper.gradients(step.examples, step.supervised)
            clipped, norm = optimizers.clip_grad_norm(gradients, self._settings.max_grad_norm)
            self._optimiser.learning_rate = step.learning_rate
            self._set_lora(self._optimiser.apply_gradients(clipped, self._lora()))
            mx.eval(self._lora(), self._optimiser.state, norm)
            # No two steps have the same shapes, so freed buffers would only pile up.
            mx.clear_cache()
            if not after_step(loss, norm.item()):
                return

    def _lora(self) -> dict[str, Any]:
        return dict(tree_flatten(self.model.trainable_parameters()))

    def _set_lora(self, parameters: dict[str, Any]) -> None:
        self.model.update(tree_unflatten(list(parameters.items())))


def _load(recipe: Recipe, base: Path, precision: str) -> Any:
    with loading(recipe, OSError, ValueError, TypeError, RuntimeError):
        model, _ = load_model(base, model_config=_rope_keys(load_config(base)))
    if precision != AS_STORED:
        model.set_dtype(getattr(mx, precision))
    model.freeze()
    lora = {"rank": recipe.lora.rank, "scale": recipe.lora.alpha / recipe.lora.rank, "dropout": 0.0}
    linear_to_lora_layers(model, len(model.layers), lora)
    model.train()
    return model


def _rope_keys(config: dict[str, Any]) -> dict[str, Any]:
    """transformers 5 saves RoPE under one key. Some mlx-lm models miss it, and silently use their defaults."""
    rope = config.get("rope_parameters") or {}
    if "rope_theta" not in rope:
        return {}
    scaled = rope.get("rope_type", "default") != "default"
    return {"rope_theta": rope["rope_theta"]} | ({"rope_scaling": rope} if scaled else {})


def _exported(arrays: dict[str, Any]) -> Tensors:
    return from_mlx({name: np.array(array) for name, array in arrays.items()})


def _imported(tensors: Tensors) -> dict[str, Any]:
    return {name: mx.array(tensor) for name, tensor in to_mlx(tensors).items()}
