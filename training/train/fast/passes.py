"""Cutting a step into passes through the model, so that memory is bounded and prefixes are still shared."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from training.examples import Example
from training.train.plan import Branch, Tree, inputs, prefix_tree

# A shorter common prefix is cheaper to repeat than to give a pass of its own.
MIN_TRUNK = 32
# Attention holds a copy of each branch's keys and values. This many of those weigh about as much as one token.
KEYS_PER_TOKEN = 16


@dataclass(frozen=True, eq=False)
class Pass:
    """The tokens start..stop of a tree. Those before `start` are a prefix that enclosing passes computed."""

    tree: Tree
    start: int
    stop: int
    # Passes that continue this one. Its activations are kept until they have finished.
    children: list["Pass"] = field(default_factory=list)

    def work(self) -> int:
        """The tokens of this pass and of all that continue it."""
        return self.stop - self.start + sum(child.work() for child in self.children)

    def held(self) -> int:
        """The most tokens whose activations are kept at once."""
        return self.stop - self.start + max((child.held() for child in self.children), default=0)

    def branches(self) -> list[Branch]:
        clipped = []
        for branch in self.tree.branches:
            if own := range(max(branch.own.start, self.start), min(branch.own.stop, self.stop)):
                clipped.append(Branch([*branch.ancestors, *range(branch.own.start, own.start)], own))
        return clipped

    def predictions(self) -> list[tuple[int, int]]:
        """Sorted pairs of a token, counted from `start`, and the id that should follow it."""
        pairs = zip(self.tree.sources, self.tree.targets, strict=True)
        return sorted((source - self.start, target) for source, target in pairs if self.start <= source < self.stop)


def split(examples: Sequence[Example], budget: int) -> list[Pass]:
    """Passes of at most `budget` tokens, except where a single unbranched run of tokens is longer."""
    return _split(sorted(examples, key=inputs), budget, 0)


def _split(examples: list[Example], budget: int, start: int) -> list[Pass]:
    examples = [example for example in examples if len(inputs(example)) > start]
    if not examples:
        return []
    tree = prefix_tree(examples)
    if len(tree.branches) == 1 or _weight(tree, start) <= budget:
        return [Pass(tree, start, len(tree.tokens))]
    fork = min(len(branch.ancestors) for branch in tree.branches[1:])
    if fork - start >= MIN_TRUNK:
        return [Pass(tree, start, fork, _split(examples, budget, fork))]
    groups = [list(group) for _, group in groupby(examples, key=lambda example: inputs(example)[: fork + 1])]
    return [part for group in _pack(groups, budget, start) for part in _split(group, budget, start)]


def _pack(groups: list[list[Example]], budget: int, start: int) -> list[list[Example]]:
    """Join neighbouring groups while they fit in one pass."""
    packed = [groups[0]]
    for group in groups[1:]:
        if _weight(prefix_tree(packed[-1] + group), start) <= budget:
            packed[-1] += group
        else:
            packed.append(group)
    return packed


def _weight(tree: Tree, start: int) -> int:
    return len(tree.tokens) - start + sum(len(branch.ancestors) for branch in tree.branches) // KEYS_PER_TOKEN
