from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from training.examples import Example
from training.train.plan import plan_steps, prefix_tree

SYSTEM = list(range(30))
TURNS = 6
rows = st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=8).map(
    lambda pairs: Example([0, *(token for token, _ in pairs)], [False, *(target for _, target in pairs[:-1]), True])
)


def answer(ids):
    return Example(ids, [False] * (len(ids) - 1) + [True])


def sessions(count):
    """Row i is a turn of session i // TURNS, and begins with the turn before it."""
    return [answer(SYSTEM + [100 + number] * (200 + 20 * turn)) for number in range(count) for turn in range(TURNS)]


@settings(derandomize=True, deadline=None)
@given(st.lists(rows, min_size=1, max_size=8))
def test_a_tree_holds_each_prefix_once_and_every_target_with_its_own_context(examples):
    tree = prefix_tree(examples)
    context = {
        index: tuple(tree.tokens[place] for place in branch.path[: tree.positions[index] + 1])
        for branch in tree.branches
        for index in branch.own
    }
    assert len(set(context.values())) == len(tree.tokens)
    wanted = [(tuple(e.ids[:place]), e.ids[place]) for e in examples for place, target in enumerate(e.mask) if target]
    assert Counter(zip(map(context.get, tree.sources), tree.targets, strict=True)) == Counter(wanted)


@pytest.mark.parametrize("batch_size", [1, 5, 8, 1000])
def test_each_epoch_uses_every_row_once(batch_size):
    examples = sessions(20)
    plan = plan_steps(examples, batch_size, 2.5, seed=0)
    order = [index for step in plan for index in step]
    assert sorted(order[:120]) == sorted(order[120:240]) == list(range(120))
    assert order[:120] != order[120:240]
    assert len(order[240:]) == len(set(order[240:])) == 60
    assert max(map(len, plan)) == min(batch_size, 120)
    assert plan == plan_steps(examples, batch_size, 2.5, seed=0) != plan_steps(examples, batch_size, 2.5, seed=1)


def test_turns_of_a_session_travel_together_and_steps_stay_mixed():
    examples = sessions(100)
    plan = plan_steps(examples, 8, 1, seed=0)
    computed = sum(len(prefix_tree([examples[index] for index in step]).tokens) for step in plan)
    assert computed < 0.6 * sum(len(example.ids) for example in examples)
    mixed = [len({index // TURNS for index in step}) for step in plan]
    assert min(mixed) >= 3
    assert sum(mixed) / len(mixed) > 3.8


def test_long_and_short_answers_are_spread_evenly_over_the_steps():
    examples = [
        Example([number] * 101, [False] * (100 - number % 100) + [True] * (1 + number % 100)) for number in range(400)
    ]
    targets = [sum(sum(examples[index].mask) for index in step) for step in plan_steps(examples, 8, 1, seed=0)]
    assert max(targets) < 1.2 * min(targets)


def test_rows_that_share_only_a_system_prompt_are_shuffled_one_by_one():
    examples = [answer(SYSTEM * 10 + [100 + number] * 50) for number in range(400)]
    plan = plan_steps(examples, 8, 1, seed=0)
    assert sum(index + 1 in step for step in plan for index in step) < 20
