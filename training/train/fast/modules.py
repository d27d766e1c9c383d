"""Faster stand-ins for the parts of a transformers decoder. They share its weights and leave it as it was."""

import copy
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from training.train.fast.attention import TreeAttention
from training.train.fast.norm import Norm
from training.train.fast.projection import Projection

# The linear layers of a decoder layer, grouped by the input that they read.
GROUPS = (
    ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    ("self_attn.o_proj",),
    ("mlp.gate_proj", "mlp.up_proj"),
    ("mlp.down_proj",),
)


@dataclass
class PassState:
    """What the layers need to know of one pass. Keys and values are listed in turn, layer by layer."""

    attention: TreeAttention
    prefix: list[Tensor]
    # Filled with the keys and values of the prefix and this pass together, when other passes continue it.
    kept: list[Tensor] | None
    rotation: tuple[Tensor, ...] = ()


class GatedMLP(nn.Module):
    def __init__(self, gate_and_up: Projection, down: Projection) -> None:
        super().__init__()
        self.gate_and_up, self.down = gate_and_up, down

    def forward(self, x: Tensor) -> Tensor:
        return self.down.after_gate(self.gate_and_up(x.squeeze(0)))[None]


class SelfAttention(nn.Module):
    def __init__(self, original: Any, qkv: Projection, out: Projection, dtype: torch.dtype) -> None:
        super().__init__()
        self.qkv, self.out = qkv, out
        self.place, self.width, self.scale = 2 * original.layer_idx, original.head_dim, original.scaling
        self.heads = [original.config.num_attention_heads, *[original.config.num_key_value_heads] * 2]
        self.head_norms = (
            [Norm(original.q_norm, dtype), Norm(original.k_norm, dtype)] if hasattr(original, "q_norm") else []
        )

    def forward(
        self, hidden_states: Tensor, state: PassState, mixed: Tensor | None = None, **_: Any
    ) -> tuple[Tensor, None]:
        if mixed is None:
            mixed = state.attention(*self.project(hidden_states, state), self.scale, only_rows=False)
        return self.out(mixed.flatten(1))[None], None

    def project(self, x: Tensor, state: PassState) -> tuple[Tensor, Tensor, Tensor]:
        """The queries of this pass, and the keys and values of everything up to its end."""
        query, key, value = self.qkv(x.squeeze(0)).unflatten(1, (-1, self.width)).split(self.heads, dim=1)
        if self.head_norms:
            query, key = self.head_norms[0](query), self.head_norms[1](key)
        cos, sin = state.rotation
        query, key = (torch.addcmul(part * cos, part.roll(self.width // 2, -1), sin) for part in (query, key))
        if state.prefix:
            key, value = torch.cat((state.prefix[self.place], key)), torch.cat((state.prefix[self.place + 1], value))
        # A checkpointed layer runs twice.
        if state.kept is not None and len(state.kept) == self.place:
            state.kept += key, value.contiguous()
        return query, key, value


class Layer(nn.Module):
    """Runs transformers' decoder layer on the stand-ins. The last layer answers only where there is a target."""

    def __init__(self, original: Any, dtype: torch.dtype, *, last: bool, checkpointing: bool) -> None:
        super().__init__()
        self.projections = [Projection([original.get_submodule(name) for name in group], dtype) for group in GROUPS]
        qkv, out, gate_and_up, down = self.projections
        self.layer = _with_parts(
            original,
            self_attn=SelfAttention(original.self_attn, qkv, out, dtype),
            mlp=GatedMLP(gate_and_up, down),
            input_layernorm=Norm(original.input_layernorm, dtype),
            post_attention_layernorm=Norm(original.post_attention_layernorm, dtype),
        )
        self.run = self._at_rows if last else self.layer.forward
        self.checkpointing = checkpointing

    def forward(self, x: Tensor, state: PassState, position_embeddings: tuple[Tensor, Tensor], **_: Any) -> Tensor:
        if not state.rotation:
            cos, sin = (part[0, :, None] for part in position_embeddings)
            first, second = sin.chunk(2, dim=-1)
            state.rotation = cos, torch.cat((-first, second), dim=-1)
        if self.checkpointing and torch.is_grad_enabled():
            return checkpoint(self.run, x, state=state, use_reentrant=False, preserve_rng_state=False)
        return self.run(x, state=state)

    def _at_rows(self, x: Tensor, state: PassState) -> Tensor:
        attention, rows = self.layer.self_attn, state.attention.rows
        query, key, value = attention.project(self.layer.input_layernorm(x), state)
        if not len(rows):
            return x[:, :0].detach()
        mixed = state.attention(query, key, value, attention.scale, only_rows=True)
        return self.layer.forward(x.index_select(1, rows), state=state, mixed=mixed)


def fast_decoder(decoder: Any, dtype: torch.dtype, checkpointing: bool) -> Any:
    """A twin of the decoder that takes `state=PassState(...)` and returns the hidden states at its rows."""
    layers = [
        Layer(layer, dtype, last=layer is decoder.layers[-1], checkpointing=checkpointing) for layer in decoder.layers
    ]
    twin = _with_parts(decoder, layers=nn.ModuleList(layers), norm=Norm(decoder.norm, dtype))
    # transformers builds no mask for a kind of attention that it does not know.
    twin.config = copy.copy(decoder.config)
    twin.config._attn_implementation = "prefix_tree"
    return twin


def _with_parts(module: Any, **parts: nn.Module) -> Any:
    twin = copy.copy(module)
    twin._modules = module._modules | parts
    # Libraries wrap `forward` on the instance, and their wrapper would call the original.
    vars(twin).pop("forward", None)
    return twin
