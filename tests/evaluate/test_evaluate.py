import json
import re

import pytest

from python_vibe.errors import UserError
from python_vibe.safety import sandbox
from tests.support.real import missing
from tests.support.scripted import ScriptedEngine, act
from training.cases import attempt, is_changed_rightly, write_files
from training.evaluate import compare
from training.evaluate.__main__ import main
from training.evaluate.suites import load_suite

CASES = load_suite("basic").cases
SUITE = """
[[task]]
id = "limit"
kind = "constant"
project = "project"
request = "Set LIMIT to 8"
solution = [{ path = "a.py", find = "LIMIT = 3", replace = "LIMIT = 8" }]
check = "import a; assert a.LIMIT == 8"

[[task]]
id = "where"
kind = "locate"
project = "project"
request = "Where is LIMIT?"
answer = ['a\\.py', '\\b1\\b']
"""
DONE = act("done", Summary="Finished.")


def patch(find, replace):
    return act("patch", Path="a.py", Find=find, Replace=replace)


@pytest.fixture
def suite(tmp_path):
    write_files(tmp_path, {"project/a.py": "LIMIT = 3\nOTHER = 1\n", "suite.toml": SUITE})
    return tmp_path / "suite.toml"


@pytest.fixture
def sandboxed():
    if not sandbox.available():
        missing("there is no sandbox")


@pytest.mark.parametrize("case", [case for case in CASES if case.solution], ids=lambda case: case.id)
def test_each_check_fails_untouched_and_passes_on_its_solution(case, tmp_path, sandboxed):
    for files, passes in ((case.files, False), (case.files | case.solution, True)):
        write_files(tmp_path, files)
        assert case.check
        assert is_changed_rightly(case, tmp_path, files) == passes


def test_each_answer_is_the_place_of_a_definition_and_is_not_in_the_request():
    for case in (case for case in CASES if case.answer):
        name = case.id.rpartition("-")[2]
        (place,) = (
            f"{path}:{number}"
            for path, text in case.files.items()
            for number, line in enumerate(text.split("\n"), 1)
            if re.match(rf"\s*(def|class) {name}\b", line)
        )
        assert all(re.search(pattern, place) and not re.search(pattern, case.request) for pattern in case.answer)


@pytest.mark.parametrize(
    ("replies", "solved", "unwanted"),
    [
        ([patch("LIMIT = 3", "LIMIT = 2 * 4")], True, False),
        ([patch("LIMIT = 3", "LIMIT = 9")], False, False),
        ([patch("LIMIT = 3", "LIMIT = 8"), patch("OTHER = 1", "OTHER = 8")], False, True),
        ([patch("LIMIT = 3", "LIMIT = 8"), act("edit", Path="b.py", Content="x = 1")], False, True),
    ],
)
def test_a_change_is_judged_by_running_it(suite, sandboxed, replies, solved, unwanted):
    tried = attempt(load_suite(str(suite)).cases[0], ScriptedEngine(*replies, DONE), 5)
    assert (tried.solved, tried.unwanted_edit) == (solved, unwanted)
    assert (suite.parent / "project/a.py").read_text() == "LIMIT = 3\nOTHER = 1\n"


@pytest.mark.parametrize(("value", "solved"), [("8", True), ("2 * 4", False)])
def test_with_no_sandbox_a_models_code_is_compared_and_not_run(suite, monkeypatch, value, solved):
    monkeypatch.setattr(sandbox, "available", lambda: False)
    engine = ScriptedEngine(patch("LIMIT = 3", f"LIMIT = {value}"), DONE)
    assert attempt(load_suite(str(suite)).cases[0], engine, 5).solved == solved


def test_base_and_tuned_are_scored_on_the_same_tasks(suite, monkeypatch, capsys):
    replies = {
        "good": [patch("3", "8"), DONE, act("done", Summary="a.py:1")],
        "bad": ["Sure!", patch("3", "4"), DONE, act("done", Summary="a.py:11")],
    }
    monkeypatch.setattr(compare, "open_engine", lambda model, base_url: ScriptedEngine(*replies[model]))
    arguments = ["--model", "good", "--base", "bad", "--suite", str(suite)]
    assert main([*arguments, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["solved"] == {"base": 0, "tuned": 2}
    main(arguments)
    table = capsys.readouterr().out
    assert re.search(r"false claims of success +2/2 +0/2\n", table)
    assert re.search(r"replies that parse +3/4 +3/3\n", table)


def test_a_suite_saved_on_windows_reads_the_same(suite):
    clean = load_suite(str(suite))
    for path in (suite, suite.parent / "project/a.py"):
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_suite(str(suite)) == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("check =", "chekc =", "chekc"),
        ('"where"', '"limit"', "two tasks called limit"),
        ('find = "LIMIT = 3"', 'find = "absent"', "exactly once"),
        ('project = "project"', 'project = "gone"', "no project folder"),
        ("answer = [", "answer = ['(', ", "not a regular expression"),
        ("answer =", "# answer =", "either"),
    ],
)
def test_a_faulty_suite_gets_one_line_that_names_the_fault(suite, old, new, message):
    suite.write_text(SUITE.replace(old, new))
    with pytest.raises(UserError, match=message):
        load_suite(str(suite))
