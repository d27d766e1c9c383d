"""The tuned path: a step's prefix tree through the decoder, each token once."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from training.examples import Example
from training.train.fast.attention import TreeAttention
from training.train.fast.head import cross_entropy
from training.train.fast.modules import PassState, fast_decoder
from training.train.fast.passes import Pass, split
from training.train.fast.workers import Workers, available_workers, deal
from training.train.hardware import WORKER_TOKENS

# On a CPU a longer pass is no faster.
CPU_TOKENS = 384
GPU_TOKENS = 16384
# The part of a GPU's memory, after the weights, that a pass's activations may fill.
GPU_SHARE = 0.3

# Tensors to start a backward pass from, each with its gradient.
Roots = list[tuple[Tensor, Tensor]]


class SharedPath:
    def __init__(self, model: Any, checkpointing: bool, pass_tokens: int | None) -> None:
        self.head = model.get_output_embeddings().weight.data
        self.decoder = fast_decoder(model.get_decoder(), self.head.dtype, checkpointing)
        self.pass_tokens = pass_tokens or _pass_tokens(model, checkpointing)
        self.projections = [part for layer in self.decoder.layers for part in layer.projections]
        self.parameters = [parameter for part in self.projections for parameter in part.parameters]
        self._workers = Workers()
        self._copies = [copy for part in self.projections for copy in part.copies]
        self._gradients = [gradient for part in self.projections for gradient in part.gradients]
        self._scales = [scale for part in self.projections for scale in part.scales]

    def gradients(self, examples: Sequence[Example], scale: float) -> tuple[float, list[Tensor]]:
        """The summed loss, and `scale` times its gradient for each of `parameters`."""
        torch._foreach_zero_([total for part in self.projections for pair in part.totals.values() for total in pair])
        loss = self._step(examples, scale)
        for part in self.projections:
            part.gather()
        gradients = [gradient.clone(memory_format=torch.contiguous_format) for gradient in self._gradients]
        torch._foreach_mul_(gradients, self._scales)
        return float(loss), gradients

    def loss(self, examples: Sequence[Example]) -> float:
        return float(self._step(examples, None))

    def _step(self, examples: Sequence[Example], scale: float | None) -> Tensor | float:
        with torch.no_grad():
            torch._foreach_copy_(self._copies, torch._foreach_mul(self.parameters, self._scales))
        return self._continue(split(examples, self.pass_tokens), [], scale)[0]

    def _continue(self, parts: list[Pass], prefix: list[Tensor], scale: float | None) -> tuple[Any, Roots]:
        """Run the passes that follow a prefix. Returns their loss, and their gradients for its keys and values."""

        def run_share(share: list[Pass]) -> tuple[Any, Roots]:
            cut = [x.detach().requires_grad_(x.requires_grad) for x in prefix]
            with torch.set_grad_enabled(scale is not None), torch.autocast(self.head.device.type, enabled=False):
                loss = sum(self._run(part, cut, scale) for part in share)
            return loss, [(x, leaf.grad) for x, leaf in zip(prefix, cut, strict=True) if leaf.grad is not None]

        short = [part for part in parts if self.head.is_cpu and part.held() <= WORKER_TOKENS]
        results = self._workers.map(run_share, deal(short, available_workers()))
        results.append(run_share([part for part in parts if part not in short]))
        return sum(loss for loss, _ in results), [root for _, roots in results for root in roots]

    def _run(self, part: Pass, prefix: list[Tensor], scale: float | None) -> Tensor:
        """Forward, then the passes that continue this one, then backward with their gradients too."""
        sources, targets = [*zip(*part.predictions(), strict=True)] or [(), ()]
        place = {source: row for row, source in enumerate(dict.fromkeys(sources))}
        state = PassState(
            TreeAttention(part.branches(), self._indices([*place])), prefix, [] if part.children else None
        )
        hidden = self.decoder(
            input_ids=self._indices(part.tree.tokens[part.start : part.stop])[None],
            position_ids=self._indices(part.tree.positions[part.start : part.stop])[None],
            use_cache=False,
            state=state,
        ).last_hidden_state.squeeze(0)
        loss, d_hidden = cross_entropy(hidden.detach(), self.head, [place[s] for s in sources], targets, scale)
        later_loss, roots = self._continue(part.children, state.kept or [], scale)
        if roots := roots + [(hidden, d_hidden)] * hidden.requires_grad:
            torch.autograd.backward(*zip(*roots, strict=True))
        return loss + later_loss

    def _indices(self, values: list[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self.head.device)


def _pass_tokens(model: Any, checkpointing: bool) -> int:
    if model.device.type != "cuda":
        return CPU_TOKENS
    config = model.config
    layer = 8 * config.hidden_size + 2 * config.intermediate_size
    held = 3 * layer + config.num_hidden_layers * (config.hidden_size if checkpointing else layer)
    free = torch.cuda.get_device_properties(model.device).total_memory - model.get_memory_footprint()
    return min(GPU_TOKENS, int(GPU_SHARE * free / (held * model.get_output_embeddings().weight.element_size())))
