"""The loss and gradients of a step in MLX, with each shared prefix computed once and logits only where supervised.

mlx-lm's own modules do the arithmetic. A step's prefix tree is cut into segments, and each segment goes through a
layer as if it were being generated: after a cache, which holds the keys and values of its ancestors.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import mlx.core as mx
from mlx import nn
from mlx.utils import tree_flatten

from training.examples import Example
from training.train.plan import Tree, common_length, prefix_tree

# Architectures that are an embedding, layers of full causal attention, a norm and a head, with nothing between.
SHARING = {"llama", "qwen2", "qwen3"}
# MLX's attention scores a whole rectangle when training, so short segments skip most of the masked half.
SEGMENT_TOKENS = 256
LOGIT_ROWS = 512


@dataclass(frozen=True)
class Segment:
    own: range
    # Earlier segments by index, each with the number of its leading tokens that this one continues.
    parents: list[tuple[int, int]]


class MlxStepper:
    def __init__(self, model: Any, *, checkpointing: bool, pass_tokens: int) -> None:
        self._model, self._checkpointing, self._pass_tokens = model, checkpointing, pass_tokens
        sliding = any(getattr(layer, "use_sliding", False) for layer in model.layers)
        self.shares = model.model_type in SHARING and not sliding
        if checkpointing and not self.shares:
            from mlx_lm.tuner.trainer import grad_checkpoint

            grad_checkpoint(model.layers[0])

    def gradients(self, examples: Sequence[Example], normaliser: float) -> tuple[float, dict[str, Any]]:
        """The summed loss over `normaliser`, and its gradients by parameter name."""
        loss, total = 0.0, dict[str, Any]()
        parameters = self._model.trainable_parameters()
        for part in self._passes(examples):
            # Dividing afterwards keeps small gradients within the range of float16.
            value, gradients = nn.value_and_grad(self._model, self._loss)(part)
            self._model.update(parameters)  # tracing left its own arrays there, and they hold on to the graph
            total = {name: total.get(name, 0) + gradient / normaliser for name, gradient in tree_flatten(gradients)}
            mx.eval(value, total)
            loss += value.item() / normaliser
        return loss, total

    def loss(self, examples: Sequence[Example]) -> float:
        return sum(self._loss(part).item() for part in self._passes(examples))

    def _passes(self, examples: Sequence[Example]) -> Iterator[list[Example]]:
        """Groups whose trees fit the token budget, which bounds memory whatever the batch size."""
        part: list[Example] = []
        tokens = 0
        for example in sorted(examples, key=lambda example: example.ids):
            tokens += len(example.ids) - (common_length(part[-1].ids, example.ids) if part else 0)
            if part and (tokens > self._pass_tokens or not self.shares):
                yield part
                part, tokens = [], len(example.ids)
            part.append(example)
        yield part

    def _loss(self, examples: list[Example]) -> Any:
        tree = prefix_tree(examples)
        tokens, sources, targets = mx.array([tree.tokens]), mx.array(tree.sources), mx.array(tree.targets)
        if not self.shares:
            return _cross_entropy(self._model(tokens)[0, sources], targets)
        trunk, segments = self._model.model, _segments(tree)
        hidden = [trunk.embed_tokens(tokens[:, segment.own.start : segment.own.stop]) for segment in segments]
        for layer in self._model.layers:
            through = partial(_through, layer, segments)
            hidden = (_recomputed(layer, through) if self._checkpointing else through)(hidden)
        return self._head_loss(trunk.norm(mx.concatenate(hidden, axis=1)[0, sources]), targets)

    def _head_loss(self, hidden: Any, targets: Any) -> Any:
        head = self._model.get("lm_head") or self._model.model.embed_tokens.as_linear

        def rows_loss(start: int, rows: Any) -> Any:
            return _cross_entropy(head(rows), targets[start : start + LOGIT_ROWS])

        if len(targets) <= LOGIT_ROWS:
            return rows_loss(0, hidden)
        starts = range(0, len(targets), LOGIT_ROWS)
        return sum(mx.checkpoint(partial(rows_loss, start))(hidden[start : start + LOGIT_ROWS]) for start in starts)


def _cross_entropy(logits: Any, targets: Any) -> Any:
    return nn.losses.cross_entropy(logits.astype(mx.float32), targets, reduction="sum")


def _segments(tree: Tree) -> list[Segment]:
    segments: list[Segment] = []
    owner: list[int] = []
    for branch in tree.branches:
        pieces = -(-len(branch.own) // SEGMENT_TOKENS)
        for start, stop in pairwise(len(branch.own) * piece // pieces for piece in range(pieces + 1)):
            parents = Counter(owner[index] for index in (*branch.ancestors, *branch.own[:start]))
            owner += [len(segments)] * (stop - start)
            segments.append(Segment(branch.own[start:stop], list(parents.items())))
    return segments


class _Ancestors:
    """What an mlx-lm layer expects of a cache. It keeps the segment's own keys and values for its descendants."""

    def __init__(self, parents: list[tuple["_Ancestors", int]]) -> None:
        self._parents = parents
        self.offset = sum(count for _, count in parents)

    def update_and_fetch(self, keys: Any, values: Any) -> tuple[Any, Any]:
        """In float32, which attention then takes on. Qwen's scores overflow float16, and bfloat16 is too coarse."""
        self.own = (keys.astype(mx.float32), values.astype(mx.float32))
        all_keys, all_values = (
            mx.concatenate([*(parent.own[kind][:, :, :count] for parent, count in self._parents), own], axis=2)
            for kind, own in enumerate(self.own)
        )
        return all_keys, all_values


def _through(layer: Any, segments: list[Segment], hidden: list[Any]) -> list[Any]:
    caches: list[_Ancestors] = []
    for segment in segments:
        caches.append(_Ancestors([(caches[index], count) for index, count in segment.parents]))
    attended = [
        states + layer.self_attn(layer.input_layernorm(states), "causal", cache).astype(states.dtype)
        for states, cache in zip(hidden, caches, strict=True)
    ]
    return [states + layer.mlp(layer.post_attention_layernorm(states)) for states in attended]


def _recomputed(layer: Any, function: Callable[[list[Any]], list[Any]]) -> Callable[[list[Any]], list[Any]]:
    def with_parameters(parameters: Any, hidden: list[Any]) -> list[Any]:
        layer.update(parameters)
        return function(hidden)

    return partial(mx.checkpoint(with_parameters), layer.trainable_parameters())
