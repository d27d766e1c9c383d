from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from python_vibe.formats.context import ContextError, clip, condense, size
from python_vibe.formats.prompt import turn

START = [turn("system", "Be brief."), turn("user", "Task: fix it")]


def count(text):
    return len(text) // 3 + 1


def step(number, length=300):
    return [turn("assistant", f"Action: read\nPath: f{number}.py"), turn("user", f"result {number} " + "x" * length)]


def test_a_conversation_that_fits_is_left_alone():
    turns = [*START, *step(1)]
    assert condense(turns, 1000, count) is turns


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 9000), min_size=1, max_size=20), st.integers(200, 3000))
def test_the_task_and_the_latest_step_always_fit(lengths, budget):
    turns = START
    for number, length in enumerate(lengths):
        turns = condense([*turns, *step(number, length)], budget, count)
        assert size(turns, count) <= budget
        assert turns[0] == START[0]
        assert turns[1]["content"].startswith("Task: fix it")
        assert turns[-2] == step(number)[0]
        assert turns[-1]["content"].startswith(f"result {number}")
        assert all(a["role"] != b["role"] for a, b in pairwise(turns))


def test_the_prefix_changes_only_now_and_then():
    turns, changes = START, 0
    for number in range(60):
        grown = [*turns, *step(number)]
        turns = condense(grown, 3000, count)
        changes += turns is not grown
    assert 0 < changes <= 6
    assert turns[1]["content"].count("Earlier turns") == 1


def test_a_long_chat_keeps_its_last_message_whole():
    chat = [turn(role, f"{role} {number} " + "word " * 400) for number in range(9) for role in ("user", "assistant")]
    last = turn("user", "why? " * 300)
    fitted = condense([START[0], *chat, last], 1000, count)
    assert size(fitted, count) <= 1000
    assert [entry["role"] for entry in fitted] == ["system", "user", "assistant", "user"]
    assert fitted[-1] == last


def test_the_latest_of_several_tasks_is_the_one_kept():
    turns = [
        *START,
        *step(1, 3000),
        turn("assistant", "Action: done\nSummary: ok"),
        turn("user", "Task: next"),
        *step(2),
    ]
    assert condense(turns, 500, count)[1]["content"].startswith("Task: next")


@pytest.mark.parametrize(
    "turns",
    [[turn("user", "Task: " + "x" * 9000)], [turn("user", "Hi"), turn("assistant", "Hello"), turn("user", "x" * 9000)]],
)
def test_what_the_user_just_wrote_is_never_cut_in_silence(turns):
    with pytest.raises(ContextError, match="room for 500"):
        condense([START[0], *turns], 500, count)


@pytest.mark.parametrize("tokens", [-5, 0, 1, 50])
def test_clipping_ends_and_marks_the_gap(tokens):
    clipped = clip("a" * 1000, tokens, count)
    assert "[...]" in clipped
    assert count(clipped) <= max(tokens, 3)
