"""A recipe: everything that decides a run, as typed data with each default in one place."""

from typing import Literal

import msgspec


class Section(msgspec.Struct, forbid_unknown_fields=True, frozen=True, kw_only=True):
    pass


class Data(Section):
    style: Literal["protocol", "native"] = "protocol"
    # Synthetic traces made when a run builds its own data.
    synthetic: int = 2000
    # Share of the training rows by source, relative to the default of 1.
    weights: dict[str, float] = {}
    valid: float = 0.05
    test: float = 0.05


class Lora(Section):
    rank: int = 16
    alpha: float = 32


class Train(Section):
    epochs: float = 1
    # Examples per optimiser step.
    batch_size: int = 8
    learning_rate: float = 2e-4
    seed: int = 0


class Recipe(Section, kw_only=True):
    name: str
    base_model: str
    backend: Literal["torch", "mlx"] = "torch"
    max_length: int = 4096
    data: Data = Data()
    lora: Lora = Lora()
    train: Train = Train()
