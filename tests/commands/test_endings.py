"""How a run ends, what only a person may decide, and what undo does to its log."""

import shlex

import pytest

from python_vibe.cli import main
from python_vibe.files import state_dir
from python_vibe.formats.trace import read_traces
from python_vibe.safety import sandbox
from tests.support.cli import DONE, FIX, FIXED, MATHY, TOKEN, finish, logged, need_sandbox, terminal, vibe
from tests.support.projects import contents, write_files
from tests.support.scripted import act

LEAK = act("edit", Path="key.py", Content=f'KEY = "{TOKEN}"')


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path / "my project", {"mathy.py": MATHY})


def test_no_change_comes_with_the_models_reason(root):
    replies = [act("done", Summary="It subtracts on purpose")] * 2
    assert "nothing needs changing: It subtracts on purpose" in vibe(root, "run", "fix add", replies=replies).err
    ran = vibe(root, "run", "fix add", "--json", replies=replies)
    assert (ran.json["stop"], ran.json["summary"], ran.json["undo"]) == ("no change", "It subtracts on purpose", None)


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_failed_run_names_its_changes_and_a_command_that_takes_them_back(root, flags):
    ran = vibe(root, "run", "fix add", "--yes", "--max-steps", "1", *flags, replies=[FIX, DONE], typed="y\n")
    assert ran.status == 1 and "It left changes in mathy.py" in ran.err
    assert main(shlex.split(ran.err.split("`")[-2])[1:]) == 0
    assert contents(root) == {"mathy.py": MATHY.encode()}


def test_yes_and_piped_answers_never_overrule_the_guard(root):
    ran = vibe(root, "run", "add a key", "--yes", replies=[LEAK] * 3, typed="y\ny\n")
    assert ran.status == 1 and not (root / "key.py").exists() and "Overrule" not in ran.err


@pytest.mark.parametrize("answer", ["y", "all"])
def test_a_person_goes_past_the_step_limit_and_overrules_the_guard(root, answer):
    with terminal(root, "run", "fix add", "--yes", "--max-steps", "2", replies=[act("map"), FIX, LEAK, DONE]) as child:
        child.expect_exact("Go on? [y/N]")
        child.sendline("y")
        child.expect_exact("PV002")
        child.expect_exact("Overrule the guard and write key.py? [y/N]")
        child.sendline(answer)
        child.sendeof()
        finish(child)
    assert (root / "mathy.py").read_text() == FIXED and (root / "key.py").exists() == (answer == "y")


def test_the_test_command_judges_the_change(root, monkeypatch):
    need_sandbox()
    monkeypatch.setenv("PYTHON_VIBE_TEST_COMMAND", "false")
    flags = ["--test-command", "grep -q 'a + b' mathy.py"]
    assert vibe(root, "run", "fix add", "--yes", "--json", *flags, replies=[FIX, DONE]).json["tests"] == "passed"


def test_without_a_sandbox_the_test_command_is_held_to_the_allow_list(root, monkeypatch):
    monkeypatch.setattr(sandbox, "available", lambda: False)
    ran = vibe(root, "run", "fix add", "--yes", "--test-command", "make test", replies=[FIX, DONE])
    assert (ran.status, ran.prompts) == (2, []) and "make is not allowed" in ran.err


def test_undo_marks_only_the_log_of_its_run_and_collecting_again_takes_that_over(root, tmp_path):
    from training.collect.__main__ import main as collect

    def collected():
        assert not collect([str(state_dir() / "runs"), "--out", str(tmp_path / "traces.jsonl")])
        return sorted(trace.outcome for trace in read_traces(tmp_path / "traces.jsonl"))

    vibe(root, "run", "make new.py", "--yes", replies=[act("edit", Path="new.py", Content="x = 1"), DONE])
    log = vibe(root, "run", "fix add", "--yes", "--json", replies=[FIX, DONE]).json["log"]
    assert collected() == ["success", "success"]
    vibe(root, "undo")
    assert [trace.id in log for trace in logged() if trace.outcome == "undone"] == [True]
    assert collected() == ["success", "undone"]


def test_undo_in_chat_marks_a_draft_too(root):
    vibe(root, "draft", "a script", "--out", "new.py", "--yes", replies=["```python\nprint(1)\n```"])
    vibe(root, "chat", typed="/undo")
    assert [trace.outcome for trace in logged()] == ["undone"]


def test_a_damaged_log_does_not_stop_undo(root):
    vibe(root, "run", "fix add", "--yes", replies=[FIX, DONE])
    next(state_dir().glob("runs/*.jsonl")).write_text("{")
    ran = vibe(root, "undo")
    assert (ran.status, ran.out) == (0, "Restored mathy.py\n") and "not marked" in ran.err
