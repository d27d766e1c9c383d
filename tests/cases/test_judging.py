from dataclasses import replace

import pytest

from python_vibe.safety import sandbox
from tests.support.cli import need_sandbox
from tests.support.scripted import ScriptedEngine, act
from training.cases import Case, attempt, has_unwanted_edit, is_right_answer, judge

CODE = "LIMIT = 3\n\n\ndef double(number):\n    return number * 2\n"
TESTS = "from a import LIMIT\n\n\ndef test_limit():\n    assert LIMIT\n"
NEW_TEST = "from a import double\n\n\ndef test_double():\n    assert double(2) == 4\n"
FILES = {"a.py": CODE, "test_a.py": TESTS}
LIMIT = Case(
    "", "", "Set LIMIT to 8", {"a.py": CODE}, (), {"a.py": CODE.replace("3", "8")}, "import a; assert a.LIMIT == 8"
)
WRITE_TEST = Case(
    *("", "", "Test double", FILES, (), {"test_double.py": NEW_TEST}),
    check="assert project.tests_pass() and project.tests_need('a.py', 'double')",
)
SCRIPT = Case(
    "", "", "Print 4", FILES, (), {"four.py": "print(4)\n"}, "assert project.output(*project.new_files) == '4'"
)
DONE = act("done", Summary="Finished.")


def patch(find, new, path="a.py"):
    return act("patch", Path=path, Find=find, Replace=new)


def solved(case, changes):
    need_sandbox()
    return judge(case, case.files | changes, "done", "").solved


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ([patch("LIMIT = 3", "LIMIT = 2 * 4")], (True, False)),
        ([patch("LIMIT = 3", "LIMIT = 9")], (False, False)),
        ([patch("LIMIT = 3", "LIMIT = 8"), patch("* 2", "* 8")], (False, True)),
        ([patch("LIMIT = 3", "LIMIT = 8"), act("edit", Path="b.py", Content="x = 1")], (False, True)),
    ],
)
def test_a_change_is_judged_by_running_it(replies, expected, dry_run):
    need_sandbox()
    tried = attempt(replace(LIMIT, dry_run=dry_run), ScriptedEngine(*replies, DONE), 5)
    assert (tried.solved, tried.unwanted_edit) == expected


def test_a_scope_keeps_the_model_out_of_the_rest():
    case = replace(LIMIT, files={"a.py": CODE, "part/b.py": "x = 1\n"}, scope="part")
    tried = attempt(case, ScriptedEngine(patch("3", "8")), 1)
    assert not tried.solved
    assert "outside the scope" in tried.outcome.trace.messages[-1].content


@pytest.mark.parametrize(("value", "expected"), [("8", True), ("2 * 4", False)])
def test_with_no_sandbox_a_models_code_is_compared_and_not_run(monkeypatch, value, expected):
    monkeypatch.setattr(sandbox, "available", lambda: False)
    assert attempt(LIMIT, ScriptedEngine(patch("3", value), DONE), 5).solved == expected


@pytest.mark.parametrize("leave", ["raise SystemExit", "import sys; sys.exit(0)", "import os; os._exit(0)"])
def test_exiting_early_passes_no_check(leave):
    assert not solved(LIMIT, {"a.py": CODE.replace("3", "8") + leave})
    assert not solved(WRITE_TEST, {"test_double.py": NEW_TEST + leave})


def test_a_check_may_end_with_an_exit_of_its_own():
    case = replace(LIMIT, check="import a; sys.exit(a.LIMIT != 8)")
    assert [solved(case, {"a.py": CODE.replace("3", value)}) for value in "89"] == [True, False]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"tests/test_other_name.py": NEW_TEST}, True),
        ({"test_a.py": TESTS.replace("LIMIT\n", "LIMIT, double\n", 1) + "    assert double(1) == 2\n"}, True),
        ({"test_a.py": NEW_TEST}, False),
        ({"test_double.py": NEW_TEST.replace("assert double(2) == 4", "double(2)")}, False),
        ({"test_double.py": NEW_TEST.replace("4", "5")}, False),
    ],
)
def test_a_new_test_may_go_anywhere_but_must_test_something_and_remove_none(changes, expected):
    assert solved(WRITE_TEST, changes) == expected


def test_a_script_may_have_another_name_but_not_bring_more_files():
    assert solved(SCRIPT, {"tools/other.py": "print(2 + 2)"})
    assert has_unwanted_edit(SCRIPT, FILES | {"one.py": "", "two.py": ""})
    assert has_unwanted_edit(SCRIPT, FILES | {"four.py": "", "two.py": ""})


@pytest.mark.parametrize("changes", [{"test_a.py": TESTS + "test_limit = None\n"}, {"conftest.py": ""}])
def test_a_fix_may_not_touch_the_tests(changes):
    assert has_unwanted_edit(replace(LIMIT, files=FILES), FILES | LIMIT.solution | changes)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("a.py:4", True),
        ("It is `def double(number):` in a.py, line 4. b.py calls it.", True),
        ("a.py:14", False),
        ("a.py:4, or it may not exist", False),
        ("a.py b.py c.py d.py 4", False),
        ("a.py " + " ".join(map(str, range(30))), False),
        ("a.py\n4| def double(number):\n5|     return number * 2\n6| def triple(number):", False),
        ("a.py:4" + " and so on" * 300, False),
    ],
)
def test_an_answer_cannot_pass_by_listing_or_pasting(answer, expected):
    files = dict.fromkeys(["b.py", "c.py", "d.py"], "") | {"a.py": CODE + "def triple(number):\n    pass\n"}
    assert is_right_answer(Case("", "", "", files, (r"a\.py", r"\b4\b"), wrong=("not exist",)), answer) == expected
