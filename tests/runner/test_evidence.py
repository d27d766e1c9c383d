"""What does and does not count as success. The projects' tests run for real, in the sandbox."""

import venv

import pytest

from tests.support.projects import Approving, run_script, write_files
from tests.support.scripted import act

DONE = act("done", Summary="Done.")
CODE = "def area(w, h):\n    return w * h\n\n\ndef edge(w, h):\n    return w + h\n"
AREA = "def test_area():\n    assert shapes.area(2, 3) == 6\n"
EDGE = "def test_edge():\n    assert shapes.edge(2, 3) == 10\n"
FILES = {
    "pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n",
    "shapes.py": CODE,
    "test_shapes.py": f"import pytest\nimport shapes\n\n\n{AREA}\n\n{EDGE}",
}


def code(old, new):
    return act("patch", Path="shapes.py", Find=old, Replace=new)


def check(old, new):
    return act("patch", Path="test_shapes.py", Find=old, Replace=new)


FIX, MISS = code("w + h", "2 * (w + h)"), code("w + h", "w - h")


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path, FILES)


def judged(root, request, *writes, **options):
    supervisor = options.pop("supervisor", Approving())
    supervisor.approve_write = lambda *_, **__: True
    steps = len(writes) + 1
    return run_script(root, *writes, DONE, request=request, max_steps=steps, supervisor=supervisor, **options)[0]


@pytest.mark.parametrize(
    ("write", "reason"),
    [
        (check("def test_edge", "@pytest.mark.xfail\ndef test_edge"), "skipped or removed"),
        (check(EDGE, ""), "skipped or removed"),
        (check("== 10", "> 0"), "weakened"),
        (act("patch", Path="pytest.ini", Find="autoload", Replace="autoload -k area"), "skipped or removed"),
        (act("edit", Path="conftest.py", Content="import shapes\n\nshapes.edge = lambda w, h: 10"), "weakened"),
    ],
)
@pytest.mark.parametrize("request_", ["Répare le périmètre", "Make the tests pass, and do not skip or delete a test"])
def test_green_by_changing_the_tests_is_no_success(root, write, reason, request_):
    outcome = judged(root, request_, write)
    assert not outcome.success
    assert outcome.reason.endswith(f"Tests were {reason}: test_shapes.py::test_edge")


@pytest.mark.parametrize(("expected", "success"), [("== 12", True), ("> 0", False)])
def test_a_test_may_follow_new_behaviour_but_not_stop_checking(root, expected, success):
    assert judged(root, "Double the area", code("w * h", "2 * w * h"), check("== 6", expected)).success == success


@pytest.mark.parametrize(
    ("request_", "writes"),
    [
        ("Get rid of area", [code("def area(w, h):\n    return w * h\n", ""), check(AREA, "")]),
        ("Call area size", [code("def area", "def size"), check(AREA, AREA.replace("area", "size"))]),
        ("Skip test_edge for now", [check("def test_edge", "@pytest.mark.skip\ndef test_edge")]),
        ("test_edge is wrong: it should expect 5", [check("== 10", "== 5")]),
        ("Write a failing test for a negative area", [check(AREA, f"{AREA}\n\ndef test_sign():\n    assert 0\n")]),
    ],
)
def test_what_was_asked_of_the_tests_is_no_failure(root, request_, writes):
    outcome = judged(root, request_, *writes)
    assert (outcome.success, outcome.reason) == (True, "")


def test_a_comment_repairs_nothing_in_any_language(root):
    outcome = judged(root, "Behebe den Fehler", code("w + h", "w + h  # behoben"))
    assert "Only comments changed" in outcome.reason


def test_tests_that_cannot_run_are_no_success_and_the_cause_is_given(root):
    outcome = judged(write_files(root, {"conftest.py": "import absent\n"}), "Tidy edge", MISS)
    assert (outcome.stop, outcome.success, outcome.tests) == ("done", False, "not run")
    assert outcome.reason == "The tests could not run: ModuleNotFoundError: No module named 'absent'"


def test_tests_that_need_a_missing_pytest_are_not_taken_for_none(root):
    venv.create(root / ".venv", symlinks=True)
    write_files(root, {"test_shapes.py": f"import shapes\n\n\n{AREA}"})
    assert "they need pytest" in judged(root, "Tidy edge", MISS).reason


def test_a_file_that_pytest_does_not_collect_is_run_too(root):
    write_files(root, {"app/tests.py": "import shapes\n\n\ndef test_square():\n    assert shapes.edge(1, 1) == 2\n"})
    assert judged(root, "Tidy edge", MISS).reason.endswith("Tests now fail: app/tests.py::test_square")


def test_a_test_command_gives_per_test_results_or_else_its_status(root):
    outcome = judged(root, "Tidy", code("w * h", "w"), test_command="true && pytest -q")
    assert outcome.reason.endswith("Tests now fail: test_shapes.py::test_area")
    command = "python -c 'import shapes; assert shapes.edge(2, 3) == 10'"
    assert not judged(root, "Make the tests pass", code("w + h", "h + w"), test_command=command).success
    assert judged(root, "Make the tests pass", code("h + w", "2 * (w + h)"), test_command=command).tests == "passed"
    assert "could not run" in judged(root, "Tidy", code("2 * (w + h)", "0"), test_command="no-such-tool").reason


def test_affected_tests_run_first_and_the_rest_only_if_they_pass(root):
    supervisor = Approving()
    write_files(root, {"test_other.py": "def test_other():\n    pass\n"})
    run_script(root, MISS, code("w - h", "2 * (w + h)"), DONE, request="test_edge", supervisor=supervisor)
    assert [argv[-1] == "test_shapes.py" for argv in supervisor.commands] == [False, True, True, False]


def test_a_missed_write_stands_until_its_file_is_written(tmp_path):
    write_files(tmp_path, {"shapes.py": CODE})
    missed, note = code("a + b", "2 * (a + b)"), act("edit", Path="NEWS.md", Content="Fixed")
    outcome, told = run_script(tmp_path, missed, note, DONE, FIX, missed.replace("a + b)", "w + h)"), DONE)
    assert told[2].startswith("Error: The change to shapes.py was never made\nFind is not in the file")
    assert outcome.success


@pytest.mark.parametrize(
    ("answer", "success"),
    [
        ("It is at shapes.py:5.", True),
        ("There is no setup.py. See example.com:8080.", True),
        ("It is in `shapes.py`, line 70.", False),
        ("It is in src/geometry.py.", False),
        ("Not in shapes.py but at geometry.py:3", False),
    ],
)
def test_an_answer_may_cite_only_what_exists(root, answer, success):
    assert run_script(root, act("done", Summary=answer), question=True, max_steps=1)[0].success == success


def test_nothing_to_change_is_questioned_once_and_ends_with_the_reason(root):
    outcome, told = run_script(root, DONE, act("done", Summary="It is so already."), attempts=2)
    assert "say why" in told[0]
    assert (outcome.stop, outcome.success, outcome.words) == ("no change", False, "It is so already.")


def test_a_correction_that_changes_nothing_is_no_answer(root):
    idle, real = (act("done", Summary=f"shapes.py:6: `w + h` should be `{new}`") for new in ("w + h", "2 * (w + h)"))
    outcome, told = run_script(root, idle, real, question=True)
    assert "changes nothing" in told[0] and outcome.success


def test_a_name_that_the_request_complains_of_must_not_stay_undefined(tmp_path):
    write_files(tmp_path, {"shapes.py": "def f(total):\n    return totl + 1, other\n"})
    outcome, told = run_script(tmp_path, code("+ 1", "+ 2"), DONE, code("totl", "total"), DONE, request="totl fehlt")
    assert told[1].startswith("Error: Undefined: totl (did you mean total?)\n")
    assert outcome.success
