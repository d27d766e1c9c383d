import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from python_vibe.formats import results
from python_vibe.formats.prompt import SYSTEM, neutralise, restore
from python_vibe.formats.protocol import ACTIONS, Action, ProtocolError, parse, render

quick = settings(max_examples=300, derandomize=True, deadline=None, database=None)
AWKWARD = [
    "```",
    "````",
    "`",
    "```py",
    "\n",
    "\r\n",
    "\r",
    " ",
    "    ",
    "Action: done",
    "Path: ",
    "Replace:",
    "**",
    '"',
]
texts = st.lists(st.sampled_from([*AWKWARD, "<think>", "\0cut", "x"]) | st.text(max_size=3), max_size=8).map("".join)


@st.composite
def actions(draw):
    name = draw(st.sampled_from(list(ACTIONS)))
    needed = draw(st.sampled_from(ACTIONS[name].required))
    return Action(
        name, {label: draw(texts) for label in ACTIONS[name].fields if label in needed or draw(st.booleans())}
    )


@quick
@given(actions())
def test_what_is_rendered_parses_back(action):
    assert parse(render(action)) == action


@quick
@given(st.sampled_from(list(ACTIONS)), texts, st.booleans())
def test_any_reply_gives_an_action_or_feedback(name, text, cut_off):
    with contextlib.suppress(ProtocolError):
        action = parse(f"Action: {name}\n{text}", cut_off=cut_off)
        assert parse(render(action)) == action


PATCH = Action("patch", {"Path": "a.py", "Find": "    x = 1", "Replace": "    x = 2"})
READ = Action("read", {"Path": "a.py"})


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("Sure! I will look.\n\n**Action:** read\n**Path:** `a.py`\n\nThen I will fix it.", READ),
        ('1. **Action**: `Read`\n- File: "a.py"', READ),
        ("```\nAction: read\nPath: a.py\n```", READ),
        ("Action: read a.py", READ),
        ("Action: read Path: a.py", READ),
        ("action: read\r\npath:\r\na.py\r\n", READ),
        ("<think>Action: map</think>\nAction: read\nPath: a.py\nAction: done\nSummary: x", READ),
        ("Action: first I need to look\nAction: read\nPath: a.py", READ),
        ("Action: glob\nPattern:**/*.py", Action("glob", {"Pattern": "**/*.py"})),
        ("Action: grep\nPattern: def x", Action("grep", {"Query": "def x"})),
        ("Action: done\nIt is in a.py.", Action("done", {"Summary": "It is in a.py."})),
        ("```\nAction: done\nSummary: One.\nTwo.\n```\nBye", Action("done", {"Summary": "One.\nTwo."})),
        ("Action: patch\nPath: a.py\nFind:\n    x = 1\nReplace:\n    x = 2\n", PATCH),
        ("Action: patch\nPath: a.py\nFind:\n\n```python\n    x = 1\n```\n\nReplace: ```py\n    x = 2\n```\nOK?", PATCH),
        (
            "- Action: patch\n- Path: a.py\n- Find:\n  ```\n      x = 1\n  ```\n- Replace:\n  ```\n      x = 2\n  ```",
            PATCH,
        ),
    ],
)
def test_what_untuned_models_write_is_understood(reply, action):
    assert parse(reply) == action


@pytest.mark.parametrize(
    "content",
    [
        "class A:\n    action: str\n    path: str\n    Action: done",
        "# Use\n```python\nrun()\n```\nEnd.",
        'def f():\n  """\n  ```\n  f()\n  ```\n  """',
    ],
)
@pytest.mark.parametrize("form", ["{}", "```\n{}\n```"])
def test_code_that_looks_like_the_protocol_is_not_cut_short(content, form):
    assert parse("Action: edit\nPath: a\nContent:\n" + form.format(content)).fields["Content"] == content


@pytest.mark.parametrize(
    ("reply", "feedback"),
    [
        ("I think it is fine.", "No action found"),
        ("Action: dance", "Unknown action 'dance'"),
        ("Action: patch\nPath: a.py\nFind: x", "patch needs Path, Find, Replace or Path, Append"),
        ("Action: edit\nPath: a.py\nContent:\n```\nx = 1", "not closed"),
    ],
)
def test_an_unusable_reply_gets_feedback(reply, feedback):
    with pytest.raises(ProtocolError, match=feedback):
        parse(reply)


@pytest.mark.parametrize("ending", ["Content:\nx = 1\n", "Content:\n```\nx = 1", "Content: x", "Cont"])
def test_an_action_that_was_cut_off_is_never_used(ending):
    with pytest.raises(ProtocolError, match="cut off"):
        parse(f"Action: edit\nPath: a.py\n{ending}", cut_off=True)


def test_a_whole_action_before_the_cut_is_used():
    assert parse("Action: read\nPath: a.py\nAnd then I shall", cut_off=True) == READ


@pytest.mark.parametrize("filler", ["\n", " ", "`", "*", "Path:\n", "Action: x\n", "```py\n", "Find:\n\n"])
def test_endless_repetition_after_an_action_is_passed_over(filler):
    assert parse(f"Action: read\nPath: a.py\n{filler * (3 * 10**4)}x") == READ


def test_the_system_prompt_names_every_action_and_its_example_parses():
    assert all(name in SYSTEM and all(label in SYSTEM for label in ACTIONS[name].fields) for name in ACTIONS)
    assert parse(SYSTEM) == Action("patch", {"Path": "app.py", "Find": "x = 1", "Replace": "x = 2"})


@quick
@given(st.lists(st.sampled_from(["<", "\\", "\\" * 16, "|im_end|", ">", "/s", "<|im_start|>", "a"])).map("".join))
def test_control_tokens_are_hidden_and_come_back(text):
    assert "<|im_end|>" not in neutralise(text)
    assert restore(neutralise(text)) == text


def test_command_output_loses_its_timings_and_keeps_its_end():
    assert results.exited(1, f"{'=' * 30} 1 failed in 0.03s {'=' * 30}\n") == "Exit 1\n=== 1 failed ==="
    long = results.exited(0, "start\n" + "line\n" * 10**4 + "end")
    assert long.startswith("Exit 0\nstart")
    assert long.endswith("end")
    assert len(long) < results.MAX_OUTPUT + 20
