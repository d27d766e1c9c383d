"""Cross-entropy and its gradient, from a few rows of logits at a time."""

from bisect import bisect_left
from collections.abc import Sequence

import torch
from torch import Tensor

from training.train.fast.products import product

# Logits held at once. Fewer would spend the time on reading the vocabulary's weights.
CPU_LOGITS = 2**22
GPU_LOGITS = 2**26
MIN_ROWS = 64


def cross_entropy(
    hidden: Tensor, weight: Tensor, rows: Sequence[int], targets: Sequence[int], scale: float | None
) -> tuple[Tensor, Tensor]:
    """The summed loss of hidden[rows[i]] predicting targets[i], and `scale` times its gradient if a scale is given.

    `rows` is sorted. A row that appears several times is projected once.
    """
    loss = torch.zeros((), device=hidden.device)
    gradient = torch.empty_like(hidden)
    pairs = torch.tensor([rows, targets], device=hidden.device)
    size = max(MIN_ROWS, (GPU_LOGITS if hidden.is_cuda else CPU_LOGITS) // len(weight))
    for start in range(0, len(hidden), size):
        row, target = pairs[:, bisect_left(rows, start) : bisect_left(rows, start + size)]
        row = row - start
        logs = product(hidden[start : start + size], weight.t()).float()
        torch.log_softmax(logs, 1, out=logs)
        loss -= logs[row, target].sum()
        if scale is not None:
            each = logs.new_full(row.shape, scale)
            d_logits = logs.exp_().mul_(logs.new_zeros(len(logs)).index_add_(0, row, each)[:, None])
            d_logits.view(-1).index_add_(0, row * len(weight) + target, each, alpha=-1)
            gradient[start : start + size] = product(d_logits.to(weight.dtype), weight)
    return loss, gradient
