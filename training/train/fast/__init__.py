"""One training step that computes only what the loss needs, with the gradients of plain training."""

from training.train.fast.stepper import Stepper

__all__ = ["Stepper"]
