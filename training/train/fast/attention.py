"""Attention over a tree: each branch's queries meet the keys of its own path, and no others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from training.train.fast.products import product
from training.train.plan import Branch

# Queries in one block: few enough that its scores stay in the cache and little lies above the diagonal.
BLOCK = 128


@dataclass(frozen=True)
class Block:
    """Some queries of one branch, and the keys that the last of them sees."""

    queries: slice
    keys: slice
    # Added to the last columns of the scores.
    mask: Tensor


class TreeAttention:
    """Queries are (token of the pass, head, width). Keys and values are (token of the tree, shared head, width)."""

    def __init__(self, branches: Sequence[Branch], rows: Tensor) -> None:
        """`rows` are the sorted tokens of the pass that the last layer must answer for."""
        self.branches = branches
        self.rows = rows
        self.paths = torch.tensor([index for branch in branches for index in branch.path], device=rows.device)
        self.query_counts = [len(branch.own) for branch in branches]
        self.key_counts = [len(branch.ancestors) + len(branch.own) for branch in branches]

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, scale: float, only_rows: bool) -> Tensor:
        if len(self.branches) > 1:
            key, value = key.index_select(0, self.paths), value.index_select(0, self.paths)
        if query.is_cuda:
            mixed = self._in_one_kernel(query, key, value, scale)
            return mixed.index_select(0, self.rows) if only_rows else mixed
        if only_rows:
            return _InBlocks.apply(query.index_select(0, self.rows), key, value, scale, self._row_blocks)
        return _InBlocks.apply(query, key, value, scale, self._all_blocks)

    def _in_one_kernel(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """Torch's kernels for sequences of varied length. Both align the causal mask with a sequence's last key."""
        sizes = *self._offsets, max(self.query_counts), max(self.key_counts)
        if has_flash_attention(query):
            return torch.ops.aten._flash_attention_forward(query, key, value, *sizes, 0.0, True, False, scale=scale)[0]
        group = query.shape[1] // key.shape[1]
        key, value = key.repeat_interleave(group, dim=1), value.repeat_interleave(group, dim=1)
        from_bottom_right = 2
        return torch.ops.aten._efficient_attention_forward(
            query[None], key[None], value[None], None, *sizes, 0.0, from_bottom_right, True, scale=scale
        )[0][0]

    @cached_property
    def _offsets(self) -> tuple[Tensor, ...]:
        offsets = [[0, *accumulate(counts)] for counts in (self.query_counts, self.key_counts)]
        return tuple(torch.tensor(part, dtype=torch.int32, device=self.rows.device) for part in offsets)

    @cached_property
    def _all_blocks(self) -> list[Block]:
        return list(self._blocks(torch.arange(sum(self.query_counts))))

    @cached_property
    def _row_blocks(self) -> list[Block]:
        return list(self._blocks(self.rows.cpu()))

    def _blocks(self, rows: Tensor) -> Iterator[Block]:
        first_token = first_key = done = 0
        for queries, keys in zip(self.query_counts, self.key_counts, strict=True):
            positions = rows[(rows >= first_token) & (rows < first_token + queries)] - first_token + keys - queries
            # Cutting at multiples of BLOCK makes shapes recur, and oneDNN compiles a kernel for each new one.
            for part in positions.split(torch.unique_consecutive(positions // BLOCK, return_counts=True)[1].tolist()):
                seen = int(part[-1]) + 1
                hidden = torch.arange(int(part[0]), seen) > part[:, None, None]
                mask = torch.where(hidden, -torch.inf, 0.0).to(self.rows.device)
                yield Block(slice(done, done + len(part)), slice(first_key, first_key + seen), mask)
                done += len(part)
            first_token += queries
            first_key += keys


def has_flash_attention(query: Tensor) -> bool:
    return (
        query.dtype != torch.float32
        and torch.backends.cuda.is_flash_attention_available()
        and torch.cuda.get_device_capability(query.device)[0] >= 8
    )


class _InBlocks(torch.autograd.Function):
    """Attention as plain matrix products, which on a CPU run several times faster than torch's fused kernel.

    The query heads that share a key head are rows of one product. Weights are recomputed in the backward pass.
    """

    @staticmethod
    def forward(context: Any, query: Tensor, key: Tensor, value: Tensor, scale: float, blocks: list[Block]) -> Tensor:
        query, key, value = (_by_head(part, key.shape[1]) for part in (query, key, value))
        context.save_for_backward(query, key, value)
        context.scale, context.blocks = scale, blocks
        mixed = torch.empty_like(query)
        exact_query, exact_key = query.float(), key.float() * scale
        for block in blocks:
            q_exact, out = _heads(block.queries, exact_query, mixed)
            k_exact, v = _heads(block.keys, exact_key, value)
            for head in range(len(key)):
                out[head].copy_(product(_weights(q_exact[head], k_exact[head], block).to(value.dtype), v[head]))
        return _by_token(mixed)

    @staticmethod
    def backward(context: Any, d_mixed: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        query, key, value = context.saved_tensors
        d_mixed = _by_head(d_mixed, len(key))
        exact_query, exact_key = query.float(), key.float() * context.scale
        d_query = torch.empty_like(query)
        # Transposed, since that is how the products come out without copying a block of scores.
        d_key, d_value = (exact_key.new_zeros(len(key), key.shape[3], key.shape[1]) for _ in range(2))
        for block in context.blocks:
            q, q_exact, d_out, d_q = _heads(block.queries, query, exact_query, d_mixed, d_query)
            k, k_exact, v = _heads(block.keys, key, exact_key, value)
            d_k, d_v = d_key[:, :, block.keys], d_value[:, :, block.keys]
            for head in range(len(key)):
                weights = _weights(q_exact[head], k_exact[head], block).to(value.dtype)
                d_scores = torch._softmax_backward_data(product(d_out[head], v[head].t()), weights, 1, value.dtype)
                torch.mul(product(d_scores, k[head]), context.scale, out=d_q[head])
                d_k[head].add_(product(q[head].t(), d_scores), alpha=context.scale)
                d_v[head].add_(product(d_out[head].t(), weights))
        return _by_token(d_query), d_key.permute(2, 0, 1), d_value.permute(2, 0, 1), None, None


def _weights(query: Tensor, key: Tensor, block: Block) -> Tensor:
    """Scores are always float32: in some heads they run into the thousands, where bfloat16 is too coarse."""
    scores = product(query, key.t())
    count, _, width = block.mask.shape
    scores.view(count, -1, scores.shape[1])[:, :, -width:].add_(block.mask)
    return torch.softmax(scores, 1, out=scores)


def _by_head(x: Tensor, key_heads: int) -> Tensor:
    """(token, head, width) to (key head, token, head of its group, width)."""
    return x.unflatten(1, (key_heads, -1)).transpose(0, 1).contiguous()


def _by_token(x: Tensor) -> Tensor:
    return x.transpose(0, 1).flatten(1, 2)


def _heads(tokens: slice, *tensors: Tensor) -> list[tuple[Tensor, ...]]:
    """For each tensor, a matrix for each key head, with the rows of the given tokens."""
    return [x[:, tokens].flatten(1, 2).unbind() for x in tensors]
