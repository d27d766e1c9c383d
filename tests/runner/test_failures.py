"""What the runner does about failing tests and stated examples. The project's code runs for real, in the sandbox."""

import pytest

from python_vibe.agent import stated
from python_vibe.formats import results
from tests.support.projects import Approving, run_script, write_files
from tests.support.scripted import act

RUN = act("run", Argv="python -m pytest -q --tb=short")
DONE, ASK = act("done", Summary="Done."), act("ask", Summary="?")
FILES = {
    "pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n",
    "calc.py": "def half(x):\n    return x // 5\n",
    "test_calc.py": "import calc\n\n\ndef test_half():\n    result = calc.half(10)\n    assert abs(result) == 5\n",
}


def change(path, old, new):
    return act("patch", Path=path, Find=old, Replace=new)


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path, FILES)


def test_a_failure_shows_the_code_and_a_test_is_bent_only_on_second_asking(root):
    bend = change("test_calc.py", "== 5", "== 2")
    _, told = run_script(root, RUN, bend, bend, ASK)
    assert told[0].endswith("1 failed\n\ncalc.py:1-2\ndef half(x):\n    return x // 5")
    assert told[1:] == [results.error(results.CHANGES_TEST), "Wrote test_calc.py"]


@pytest.mark.parametrize(
    ("request_", "ending"),
    [("Test half", "In fact half(30) == 6"), ("Test that half( 30 ) is 15", "return x // 5")],
)
def test_the_actual_value_is_offered_only_for_the_models_own_guess(root, request_, ending):
    test = "from calc import half\n\n\ndef test_half():\n    assert half(30) == 15"
    _, told = run_script(root, act("edit", Path="test_calc.py", Content=test), RUN, ASK, request=request_)
    assert told[1].endswith(ending)


def test_a_futile_patch_is_drawn_again_only_while_tests_fail(root):
    same, fix = change("calc.py", "x // 5", "x // 5"), change("calc.py", "x // 5", "x // 2")
    outcome, told = run_script(root, same, RUN, same, same, DONE, fix, DONE)
    assert [text.partition("\n")[0] for text in told] == [
        "Error: That leaves calc.py as it is. The new text must differ from the old",
        "Exit 1",
        "Wrote calc.py",
    ]
    assert (outcome.success, outcome.tests, outcome.steps) == (True, "passed", 4)


def test_a_change_of_indentation_is_not_futile(root):
    write_files(root, {"calc.py": "def half(x):\n    for n in range(6):\n        x = n\n        return x\n"})
    outcome, _ = run_script(root, RUN, change("calc.py", "        return x", "    return x"), ASK)
    assert outcome.changed == ["calc.py"]


def test_done_is_sent_back_while_a_name_that_the_request_complains_of_is_undefined(tmp_path):
    write_files(tmp_path, {"a.py": "def f(total):\n    return totl + 1, other\n"})
    replies = change("a.py", "+ 1", "+ 2"), DONE, change("a.py", "totl", "total"), DONE
    outcome, told = run_script(tmp_path, *replies, request="NameError: name 'totl' is not defined")
    assert told[1].startswith("Error: Undefined: totl (did you mean total?)\n")
    assert outcome.success


def test_done_is_sent_back_until_a_new_function_meets_the_requests_example(tmp_path):
    write_files(tmp_path, {"src/pkg/calc.py": "LIMIT = 1\n"})
    add = act("patch", Path="src/pkg/calc.py", Append="def third(x):\n    return x / 2")
    replies = add, DONE, change("src/pkg/calc.py", "/ 2", "/ 3"), DONE
    outcome, told = run_script(tmp_path, *replies, request="Add third, so that third(10) gives 3.33.")
    assert told[1] == "Error: third(10) should be 3.33, not 5.0"
    assert outcome.success


def test_an_example_cannot_write_to_the_project_and_only_an_untuned_model_may_overrule_it(tmp_path):
    write_files(tmp_path, {"m-x.py": "LIMIT = 1\n", "data.txt": "kept"})
    code = "def wipe(name):\n    open(name, 'w')\n\n\ndef double(x):\n    print(4, end='')\n    return x * 2"
    request = "wipe('data.txt') returns True. Also double(2) gives 5."
    outcome, told = run_script(
        tmp_path, act("patch", Path="m-x.py", Append=code), *[DONE] * 3, request=request, tuned=True
    )
    assert told[1] == "Error: double(2) should be 5, not 4"
    assert not outcome.success
    assert outcome.reason.endswith("double(2) should be 5, not 4")
    outcome, told = run_script(tmp_path, act("edit", Path="o.py", Content=code), DONE, DONE, request=request)
    assert (len(told), outcome.success) == (2, True)
    outcome, _ = run_script(tmp_path, act("edit", Path="n.py", Content=code), DONE, DONE, request=request[:29])
    assert outcome.success
    assert (tmp_path / "data.txt").read_text() == "kept"


@pytest.mark.parametrize(("head", "commands"), [("import absent\n", True), ("LIMIT = 1\n", False)])
def test_an_example_that_cannot_or_may_not_be_run_is_no_objection(tmp_path, head, commands):
    add = act("patch", Path="calc.py", Append="def third(x):\n    return x")
    write_files(tmp_path, {"calc.py": head})
    outcome, _ = run_script(tmp_path, add, DONE, request="third(9) is 3", supervisor=Approving(commands=commands))
    assert outcome.success


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("f(1) gives 2.", [("f(1)", "2")]),
        ("f(1) gives 2.5.", [("f(1)", "2.5")]),
        ('`f("a, b")` should return `["a", "b"]`. Thanks', [('f("a, b")', '["a", "b"]')]),
        ("f(1) == 2, f(2) == 4 and so on", [("f(1)", "2"), ("f(2)", "4")]),
        ("f(1, 2) -> 2, 1", [("f(1, 2)", "2, 1")]),
        ("f(x) returns 5", []),
        ("f([1, 2]) returns 1 and 2", []),
        ("f(1) gives 1,000", []),
        ("It prints the double: f(2) gives 4", []),
        ("A random roll, e.g. f(1000) -> 417", []),
        ("f() gives 1, then f() gives 2", []),
        ("It never happens that f(3) returns True", []),
        ("f(1) gives 3 words", []),
        ("f(1) is not None", []),
        ("other.f(1) is 2", []),
        ("f(open('x')) is 2", []),
    ],
)
def test_only_calls_and_values_made_of_literals_are_examples(text, found):
    assert list(stated.examples(text, "f")) == found
