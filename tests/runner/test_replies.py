"""Replies in the forms that models really use, through the whole loop."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from python_vibe.engines.base import Reply
from python_vibe.formats.protocol import Action, ProtocolError
from python_vibe.formats.trace import Function, ToolCall
from python_vibe.project.rules import Refused
from python_vibe.project.workspace import Workspace
from python_vibe.replies import ReplyReader
from tests.support.projects import contents, run_script, write_files
from tests.support.scripted import act

OLD = "import os\n\n\ndef low():\n    return 1\n\n\ndef high():\n    return 9\n"
NEW = OLD.replace("return 1", "return 2")
DONE = act("done", Summary="Done.")
FIX = act("patch", Path="a.py", Find="    return 1", Replace="    return 2")
WRONG = FIX.replace("return 2", "return 200")
BLOCK = "<<<<<<< SEARCH\n    return 1\n=======\n    return 2\n>>>>>>> REPLACE"
HUNK = "@@ -40,2 +40,2 @@\n def low():\n-    return 1\n+    return 2"
DIFF = f"--- a/a.py\n+++ b/a.py\n{HUNK}"
CODEX = "*** Begin Patch\n*** Update File: a.py\n@@ def low():\n-    return 1\n+    return 2\n*** End Patch"
SWAP = {"file_path": "a.py", "old_string": "return 1", "new_string": "return 2"}


def call(name, **arguments):
    return json.dumps({"name": name, "arguments": arguments})


def native(name, **arguments):
    return Reply("", tool_calls=(ToolCall.of("1", name, arguments),))


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path, {"a.py": OLD})


def told(root, *replies, **options):
    return run_script(root, *replies, **{"request": "Make `low` give 2", "max_steps": len(replies)} | options)[1]


@pytest.mark.parametrize(
    "reply",
    [
        f"a.py\n```python\n{BLOCK}\n```",
        f"```\na.py\n{BLOCK}\n```\nThat is all.",
        BLOCK,
        f"Action: patch\nPath: a.py\n```\n{BLOCK}\n```",
        f"Here:\n```diff\n{DIFF}\n```",
        f"diff --git a/a.py b/a.py\nindex 12..34 100644\n{DIFF}\n\n- It gives 2 now.",
        f"Action: patch\nPath: a.py\n```diff\n{HUNK}\n```",
        f"```diff\n{DIFF}\n```".replace("\n", "\r\n"),
        CODEX,
        f"<tool_call>\n{call('Edit', **SWAP)}\n</tool_call>",
        f"Sure. <tool_call>[{call('patch', Path='a.py', Find='    return 1', Replace='    return 2')}]</tool_call>",
        f"```json\n{call('str_replace', **SWAP)}\n```",
        "<tool_call>\n<function=edit>\n"
        + "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in SWAP.items())
        + "</function>\n</tool_call>",
        native("Edit", **SWAP),
        native("Edit", **SWAP, replace_all=True),
        native("apply_patch", input=CODEX),
        native("shell", command=["bash", "-lc", f"apply_patch <<'EOF'\n{CODEX}\nEOF"]),
        native("write_file", path="a.py", content=NEW),
        act("edit", Path="a.py", Content="def low():\n    return 2"),
        "Action: edit\nPath: a.py\nFind:\n```\n    return 1\n```\nReplace:\n```\n    return 2\n```",
        "Action: edit\nPath: a.py\nContent:\n```\n    return 1\n```\nReplace:\n```\n    return 2\n```",
        act("edit", Path="a.py", Content="def low():\n    return 1") + "\nFix:\n```\ndef low():\n    return 2\n```",
        "Was:\n```py\ndef low():\n    return 1\n```\nNow:\n```python\ndef low():\n    return 2\n\nprint(low())\n```",
        f"a.py\n```python\n{NEW}```",
        f"<think>\n{WRONG}\n</think>\n{FIX}",
        f"{WRONG}\n{DONE}\nNo.</think>\n\n{FIX}",
        f"Perhaps\n```python\nx = (\n{WRONG}\n</think>\n{FIX}",
        f"[THINK]{WRONG}\n[/THINK]{FIX}",
        f"<|channel|>analysis<|message|>\n{WRONG}\n<|end|><|start|>assistant<|channel|>final<|message|>{FIX}",
        f"{FIX}\n<thinking>\n{WRONG}",
        Reply(FIX, reasoning=WRONG),
        Reply("", reasoning=FIX),
        Reply("\n", reasoning=f"First:\n{WRONG}\nNo, rather:\n{FIX}\n"),
    ],
)
def test_each_form_of_a_change_makes_it(root, reply):
    assert told(root, reply) == ["Wrote a.py"]
    assert contents(root) == {"a.py": NEW.encode()}


@pytest.mark.parametrize(
    ("reply", "feedback"),
    [
        (f"<think>\n{WRONG}", "No action found"),
        (Reply("", reasoning=f"{WRONG}\nNo, that is wrong."), "No action found"),
        (Reply("", reasoning=WRONG, cut_off=True), "cut off"),
        (Reply(f"Let me try\n{WRONG}\nor maybe", cut_off=True), "cut off"),
        (Reply(DIFF, cut_off=True), "cut off"),
        (Reply('Action: edit\nPath: b.py\nContent:\n```\nx = "' + "0" * 31, cut_off=True), "as an expression"),
        (BLOCK.rpartition("\n")[0], "End it with a line of >>>>>>> REPLACE"),
        (f"```diff\n{DIFF}\nreturn 3\n```", "Action: patch"),
        ("--- a/a.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-import os", "rm or mv"),
        ('<tool_call>{"name": "edit", "argum', "not whole"),
        (native("browse", url="x"), "one of: map"),
        (native("edit", path="a.py", old_string="return 1", changed_to="return 2"), "Path Find Replace"),
        (Reply("", tool_calls=(ToolCall("1", Function("edit", "{")),)), "not valid JSON"),
        (act("edit", Path="a.py", Content="def other():\n    return 2"), "Append"),
        (act("edit", Path="a.py", Content="def low():\n    return 2\nprint(low())"), "Leave out `print(low())`"),
        (act("edit", Path="a.py", Content="def low(:\n    return 2"), "does not parse"),
        ("Call it so:\n```python\nlow()\n```", "No action found"),
    ],
)
def test_what_is_doubtful_changes_nothing_and_says_what_would_work(root, reply, feedback):
    assert feedback in told(root, reply)[0]
    assert contents(root) == {"a.py": OLD.encode()}


def test_several_actions_run_in_order_and_each_is_logged_with_its_result(root):
    second = "Find:\n```\n    return 2\n```\nReplace:\n```\n    return 3\n```"
    reply = f"{FIX}\n{second}\nAnd a note:\n{act('edit', Path='b.md', Content='Three')}\n\n{DONE}"
    outcome, _ = run_script(root, reply)
    assert (outcome.success, outcome.steps) == (True, 1)
    assert contents(root) == {"a.py": OLD.replace("1", "3").encode(), "b.md": b"Three\n"}
    calls = [made.id for message in outcome.trace.messages for made in message.tool_calls]
    assert [message.tool_call_id for message in outcome.trace.messages if message.role == "tool"] == calls[:3]
    assert len(set(calls)) == 4


@pytest.mark.parametrize(
    "failing", [WRONG, act("run", Argv="python -c 1/0"), "Action: read", "Action: delete\nPath: a.py"]
)
def test_nothing_runs_after_a_failure(root, failing):
    reply = "\n".join([FIX, failing, act("edit", Path="b.py", Content="x = 1"), DONE])
    outcome, results = run_script(root, reply, max_steps=1)
    assert (outcome.success, outcome.changed, len(results)) == (False, ["a.py"], 2)
    assert failing.startswith(("Action: read", "Action: delete")) or results[1].endswith(
        "not carried out: edit b.py, done"
    )


@pytest.mark.parametrize("between", ["", "Result: all is well\n"])
def test_an_answer_written_before_its_look_up_is_not_taken(root, between):
    early = f"{act('read', Path='a.py')}\n{between}{act('done', Summary='A guess')}"
    assert run_script(root, early, DONE, question=True)[0].summary == "Done."


def test_prose_answers_a_question_and_its_code_is_not_applied(root):
    answer = f"It gives 1. To change that:\n```diff\n{DIFF}\n```"
    outcome, _ = run_script(root, f"Hmm.</think>{answer}", question=True)
    assert (outcome.success, outcome.summary, outcome.changed) == (True, answer, [])


def test_a_tuned_model_gets_one_action_as_it_wrote_it(root):
    assert told(root, f"{FIX}\n{act('edit', Path='b.py', Content='x = 1')}", tuned=True) == ["Wrote a.py"]
    assert "No action found" in told(root, "It gives 2", tuned=True, question=True)[0]


@pytest.mark.parametrize("heading", ["", "a.py\n"])
def test_a_block_that_is_the_whole_file_keeps_its_last_statements(root, heading):
    old, new = (f'{OLD}\n\nif __name__ == "__main__":\n    {name}()\n' for name in ("low", "high"))
    told(write_files(root, {"a.py": old}), act("read", Path="a.py"), f"{heading}```python\n{new}```")
    assert (root / "a.py").read_text() == new


def test_an_edit_of_a_file_that_was_read_whole_replaces_all_of_it(root):
    told(root, act("read", Path="a.py"), act("edit", Path="a.py", Content="def low():\n    return 2"))
    assert (root / "a.py").read_text() == "def low():\n    return 2\n"


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        (native("Read", file_path="a.py", offset=4, limit=2), Action("read", {"Path": "a.py", "Lines": "4-5"})),
        (native("file_editor", command="view", path="a.py"), Action("read", {"Path": "a.py"})),
        (native("Grep", pattern="low"), Action("grep", {"Query": "low", "Path": "."})),
        (native("Glob", pattern="*.py", path="src"), Action("glob", {"Pattern": "src/**/*.py"})),
        (native("bash", command="pytest -q"), Action("run", {"Argv": "pytest -q"})),
        (native("attempt_completion", result="ok"), Action("done", {"Summary": "ok"})),
        (
            Reply("--- a/a.py\n+++ b/a.py\n@@ -1,0 +2 @@\n+import re"),
            Action("patch", {"Path": "a.py", "Find": "import os\n", "Replace": "import os\nimport re\n"}),
        ),
        (
            Reply("a.py\n<<<<<<< SEARCH\n=======\nx = 1\n>>>>>>> REPLACE"),
            Action("patch", {"Path": "a.py", "Append": "x = 1"}),
        ),
    ],
)
def test_other_calls_become_actions(root, reply, action):
    reader = ReplyReader(Workspace(root), question=False, tuned=False)
    assert list(map(reader.action, reader.steps(reply))) == [action]


@pytest.mark.parametrize(
    ("path", "content", "after"),
    [
        ("b.md", "# Use\n\nRun:\n\n```\nmake\n```\n\nThen:\n```\nmake test\n```", ""),
        ("b.md", "Run:\n```\nmake\n```\nEnd.", f"\n{DONE}"),
        ("b.md", "Plain.", "\n\nSee it with:\n```\ncat b.md\n```"),
        ("b.py", 'HELP = """\n```\nmake\n```\n"""', ""),
        ("b.py", "x = 1", "\nRun it\n```\npython b.py\n```"),
        ("b.txt", "a\n</think>\nb", ""),
    ],
)
def test_a_file_is_neither_cut_at_an_inner_fence_nor_run_on(root, path, content, after):
    told(root, f"Action: edit\nPath: {path}\nContent:\n```\n{content}\n```{after}")
    assert (root / path).read_text() == f"{content}\n"


def test_a_reasoning_mark_in_a_calls_arguments_is_text(root):
    told(root, f"<tool_call>{call('write_file', path='b.md', content='a</think>b')}</tool_call>")
    assert (root / "b.md").read_text() == "a</think>b\n"


def test_a_fence_that_may_or_may_not_end_the_file_is_refused(root):
    assert "````" in told(root, "Action: edit\nPath: b.md\nContent:\n```\nRun\n```\nmake\n```\nEnd\n```")[0]


LINES = [
    *f"{FIX}\n{BLOCK}\n{DIFF}\n{CODEX}\n{OLD}".split("\n"),
    *("a.py", "<tool_call>", "{", "[", "</think>", "Action: edit"),
]


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*LINES, call("edit", **SWAP), "Content:", "```diff"]), max_size=12), st.booleans())
def test_any_reply_gives_actions_or_feedback(tmp_path_factory, lines, cut_off):
    root = write_files(tmp_path_factory.getbasetemp() / "any-reply", {"a.py": OLD})
    reader = ReplyReader(Workspace(root), question=False, tuned=False)
    steps = reader.steps(Reply("\n".join(lines), cut_off=cut_off))
    assert steps
    for step in steps:
        try:
            assert isinstance(reader.action(step), Action)
        except (ProtocolError, Refused) as error:
            assert str(error)
