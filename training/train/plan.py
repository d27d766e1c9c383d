"""Which examples make up each optimiser step, and the prefix tree of a step. Both back ends follow these."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress, count, pairwise
from operator import ne

from training.examples import Example

# A step holds at least this many unrelated bundles, and a bundle never holds more than MAX_BUNDLE examples.
# Bundles of four saved another quarter of the tokens in benchmarks.training_mixing, at a higher held-out loss.
MIN_BUNDLES = 2
MAX_BUNDLE = 2
# Two examples travel together only if that saves this share of what the shorter would otherwise cost.
WORTHWHILE = 0.3
# Bundles are drawn in turn from this many classes of answer length.
CLASSES = 8
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


@dataclass(frozen=True)
class Branch:
    """The tokens that one example adds to a tree. They attend to `ancestors`, and causally to each other."""

    ancestors: list[int]
    own: range

    @property
    def path(self) -> list[int]:
        return [*self.ancestors, *self.own]


@dataclass
class Tree:
    """Examples with every common prefix held once, in depth-first order. All indices point into `tokens`."""

    tokens: list[int] = field(default_factory=list)
    # Each token's place in its own example.
    positions: list[int] = field(default_factory=list)
    # They cover `tokens` in order.
    branches: list[Branch] = field(default_factory=list)
    # One pair for each supervised token: the output at sources[i] predicts the id targets[i].
    # A source appears several times where examples share it, with different targets at a fork.
    sources: list[int] = field(default_factory=list)
    targets: list[int] = field(default_factory=list)


def prefix_tree(examples: Sequence[Example]) -> Tree:
    tree = Tree()
    previous: list[int] = []
    path: list[int] = []
    for ids, example in sorted(((inputs(example), example) for example in examples), key=lambda pair: pair[0]):
        shared = common_length(previous, ids)
        if shared < len(ids):
            branch = Branch(path[:shared], range(len(tree.tokens), len(tree.tokens) + len(ids) - shared))
            tree.branches.append(branch)
            tree.tokens += ids[shared:]
            tree.positions += range(shared, len(ids))
            previous, path = ids, branch.path
        tree.sources += compress(path, example.mask[1:])
        tree.targets += compress(example.ids[1:], example.mask[1:])
    return tree


def inputs(example: Example) -> list[int]:
    """The tokens that the model must read: those before the last target."""
    last = next((index for index in reversed(range(len(example.mask))) if example.mask[index]), 0)
    return example.ids[:last]


def common_length(first: Sequence[int], second: Sequence[int]) -> int:
    return next(compress(count(), map(ne, first, second)), min(len(first), len(second)))


def plan_steps(examples: Sequence[Example], batch_size: int, epochs: float, seed: int) -> list[list[int]]:
    """The indices of each step's examples. A whole epoch uses each example once, and its last step may be short."""
    generator = random.Random(seed)
    bundles = _bundles(examples, batch_size)
    total = math.ceil(round(len(examples) * epochs, 6))
    steps = []
    for done in range(0, total, len(examples) or 1):
        order = [index for bundle in _mixed(bundles, examples, generator) for index in bundle][: total - done]
        steps += [order[start : start + batch_size] for start in range(0, len(order), batch_size)]
    return steps


def _mixed(bundles: list[list[int]], examples: Sequence[Example], generator: random.Random) -> list[list[int]]:
    """A random order in which long and short answers alternate.

    Rows of one bundle are alike, so after a plain shuffle some steps would be lopsided, and held-out loss would suffer.
    """
    ranked = generator.sample(bundles, len(bundles))
    ranked.sort(key=lambda bundle: sum(sum(examples[index].mask) for index in bundle) / len(bundle))
    phase, placed = generator.random(), []
    for number in range(CLASSES):
        members = ranked[len(ranked) * number // CLASSES : len(ranked) * (number + 1) // CLASSES]
        generator.shuffle(members)
        # Steps of the golden ratio keep neighbouring classes apart within a round.
        offset = (phase + number * GOLDEN_RATIO) % 1
        placed += [((place + offset) / len(members), bundle) for place, bundle in enumerate(members)]
    return [bundle for _, bundle in sorted(placed)]


def _bundles(examples: Sequence[Example], batch_size: int) -> list[list[int]]:
    """Small groups of close relatives, such as turns of one session. Any other example is a bundle by itself."""
    order = sorted(range(len(examples)), key=lambda index: examples[index].ids)
    rows = [examples[index].ids for index in order]
    shared = [common_length(*pair) for pair in pairwise(rows)]
    # A prefix that reaches this far in sorted order, like a system prompt, gets shared in a random step anyway.
    reach = max(2 * batch_size, len(rows) // batch_size)
    limit = min(MAX_BUNDLE, batch_size // MIN_BUNDLES)
    bundle_at = [[place] for place in range(len(rows))]
    for place in sorted(range(len(shared)), key=lambda place: -shared[place]):
        distant = rows[max(place - reach, 0)], rows[min(place + 1 + reach, len(rows) - 1)]
        anyway = max(common_length(rows[place], row) for row in distant)
        cost = min(len(rows[place]), len(rows[place + 1])) - anyway
        joined = bundle_at[place] + bundle_at[place + 1]
        if len(joined) <= limit and shared[place] - anyway > WORTHWHILE * cost:
            for member in joined:
                bundle_at[member] = joined
    return [[order[member] for member in bundle] for place, bundle in enumerate(bundle_at) if bundle[0] == place]
