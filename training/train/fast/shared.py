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

# On a CPU a longer pass is no faster.
CPU_TOKENS_PER_THREAD = 320
GPU_TOKENS = 16384
# The part of a GPU's memory, after the weights, that a pass's activations may fill.
GPU_SHARE = 0.3


class SharedPath:
    def __init__(self, model: Any, checkpointing: bool, pass_tokens: int | None) -> None:
        self.head = model.get_output_embeddings().weight.data
        self.decoder = fast_decoder(model.get_decoder(), self.head.dtype, checkpointing)
        self.pass_tokens = pass_tokens or _pass_tokens(model, checkpointing)
        self.projections = [part for layer in self.decoder.layers for part in layer.projections]
        self.parameters = [parameter for part in self.projections for parameter in part.parameters]
        self._copies = [copy for part in self.projections for copy in part.copies]
        self._gradients = [gradient for part in self.projections for gradient in part.gradients]
        self._scales = [scale for part in self.projections for scale in part.scales]

    def gradients(self, examples: Sequence[Example], scale: float) -> tuple[float, list[Tensor]]:
        """The summed loss, and `scale` times its gradient for each of `parameters`."""
        torch._foreach_zero_([total for part in self.projections for total in (part.a_gradient, part.b_gradient)])
        loss = self._step(examples, scale)
        gradients = [gradient.clone(memory_format=torch.contiguous_format) for gradient in self._gradients]
        torch._foreach_mul_(gradients, self._scales)
        return float(loss), gradients

    def loss(self, examples: Sequence[Example]) -> float:
        return float(self._step(examples, None))

    def _step(self, examples: Sequence[Example], scale: float | None) -> Tensor | float:
        with torch.no_grad():
            torch._foreach_copy_(self._copies, torch._foreach_mul(self.parameters, self._scales))
        with torch.set_grad_enabled(scale is not None), torch.autocast(self.head.device.type, enabled=False):
            return sum(self._run(part, [], scale) for part in split(examples, self.pass_tokens))

    def _run(self, part: Pass, prefix: list[tuple[Tensor, ...]], scale: float | None) -> Tensor:
        """Forward, then the passes that continue this one, then backward with what they added to its keys and values."""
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
        kept = state.kept or []
        handed_on = [tuple(x.detach().requires_grad_(x.requires_grad) for x in pair) for pair in kept]
        for child in part.children:
            loss += self._run(child, handed_on, scale)
        outputs = [hidden, *(x for pair in kept for x in pair)]
        gradients = [d_hidden, *(x.grad for pair in handed_on for x in pair)]
        if roots := [(x, dx) for x, dx in zip(outputs, gradients, strict=True) if x.requires_grad and dx is not None]:
            torch.autograd.backward(*zip(*roots, strict=True))
        return loss

    def _indices(self, values: list[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self.head.device)


def _pass_tokens(model: Any, checkpointing: bool) -> int:
    if model.device.type != "cuda":
        return CPU_TOKENS_PER_THREAD * min(max(torch.get_num_threads(), 2), 8)
    config = model.config
    layer = 8 * config.hidden_size + 2 * config.intermediate_size
    held = 3 * layer + config.num_hidden_layers * (config.hidden_size if checkpointing else layer)
    free = torch.cuda.get_device_properties(model.device).total_memory - model.get_memory_footprint()
    return min(GPU_TOKENS, int(GPU_SHARE * free / (held * model.get_output_embeddings().weight.element_size())))
