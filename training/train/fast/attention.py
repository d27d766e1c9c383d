"""Attention over a tree: each branch's queries meet the keys of its own path, and no others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from training.train.fast.products import add_product, product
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
            for part in positions.tensor_split(-(-len(positions) // BLOCK)) if len(positions) else ():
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
        for q, k, v, out in zip(query.float(), key.float() * scale, value, mixed, strict=True):
            for block in blocks:
                weights = _weights(q, k, block).to(v.dtype)
                _rows(out, block.queries).copy_(product(weights, _rows(v, block.keys)))
        return _by_token(mixed)

    @staticmethod
    def backward(context: Any, d_mixed: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        query, key, value = context.saved_tensors
        d_mixed = _by_head(d_mixed, len(key))
        exact_query, exact_key = query.float(), key.float() * context.scale
        d_query = torch.empty_like(query)
        d_key, d_value = torch.zeros_like(exact_key), torch.zeros_like(exact_key)
        for head in range(len(key)):
            for block in context.blocks:
                q, d_out = _rows(query[head], block.queries), _rows(d_mixed[head], block.queries)
                k, v = _rows(key[head], block.keys), _rows(value[head], block.keys)
                weights = _weights(exact_query[head], exact_key[head], block).to(v.dtype)
                d_scores = torch._softmax_backward_data(product(d_out, v.t()), weights, 1, v.dtype)
                _rows(d_query[head], block.queries).copy_(product(d_scores, k))
                add_product(_rows(d_key[head], block.keys).t(), q.t(), d_scores)
                add_product(_rows(d_value[head], block.keys).t(), d_out.t(), weights)
        d_query, d_key = d_query.mul_(context.scale), d_key.mul_(context.scale)
        return _by_token(d_query), _by_token(d_key), _by_token(d_value), None, None


def _weights(query: Tensor, key: Tensor, block: Block) -> Tensor:
    """Scores are float32 whatever the compute type: some heads' run into the thousands, where bfloat16 is too coarse."""
    scores = product(_rows(query, block.queries), _rows(key, block.keys).t())
    count, _, width = block.mask.shape
    scores.view(count, -1, scores.shape[1])[:, :, -width:].add_(block.mask)
    return torch.softmax(scores, 1, out=scores)


def _by_head(x: Tensor, key_heads: int) -> Tensor:
    """(token, head, width) to (key head, token, head of its group, width)."""
    return x.unflatten(1, (key_heads, -1)).transpose(0, 1).contiguous()


def _by_token(x: Tensor) -> Tensor:
    return x.transpose(0, 1).flatten(1, 2)


def _rows(x: Tensor, tokens: slice) -> Tensor:
    return x[tokens].flatten(0, 1)
