"""These run the fixture project's tests for real, in the sandbox."""

import venv

import pytest

from tests.support.cli import need_sandbox
from tests.support.projects import Approving, contents, run_script, write_files
from tests.support.scripted import act

DONE = act("done", Summary="All good.")
TESTS = """\
import unittest
import calc

class Cases(unittest.TestCase):
    def test_double(self):
        self.assertEqual(calc.double(2), 4)

    def test_half(self):
        self.assertEqual(calc.half(4), 2)
"""


def change(old, new):
    return act("patch", Path="calc.py", Find=old, Replace=new)


BREAK, MEND, FIX, MISS = change("* 2", "* 3"), change("* 3", "+ x"), change("/ 5", "/ 2"), change("/ 5", "/ 7")


@pytest.fixture
def root(tmp_path):
    """A project whose own interpreter has no pytest, and in which test_half fails."""
    venv.create(tmp_path / ".venv", symlinks=True)
    source = "def double(x):\n    return x * 2\n\n\ndef half(x):\n    return x / 5\n"
    return write_files(tmp_path, {"calc.py": source, "tests/test_calc.py": TESTS})


def test_done_is_sent_back_when_a_test_that_passed_now_fails(root):
    supervisor = Approving()
    outcome, told = run_script(root, BREAK, DONE, MEND, DONE, supervisor=supervisor)
    assert told[1].startswith("Error: Tests now fail: tests/test_calc.py::Cases::test_double\n")
    assert str(root) not in told[1]
    assert (outcome.success, outcome.tests) == (True, "no worse")
    assert ["pytest" in argv for argv in supervisor.commands] == [True, False, False, False]


def test_pytest_is_used_whatever_its_settings_hide(tmp_path):
    files = {
        "calc.py": "def double(x):\n    return x * 2\n",
        "pytest.ini": "[pytest]\naddopts = -qq -x --color=yes -rN\n",
        "test_a.py": "import absent\n",
        "test_b.py": "import calc\ndef test_old(): assert 0\ndef test_double(): assert calc.double(2) == 4\n",
    }
    outcome, _ = run_script(write_files(tmp_path, files), BREAK, DONE, DONE, DONE)
    assert (outcome.success, outcome.tests) == (False, "failed")
    assert outcome.reason.endswith("Tests now fail: test_b.py::test_double")
    assert sorted(contents(tmp_path)) == sorted(files)


@pytest.mark.parametrize("request_", ["Fix half", "Make the tests pass", "test_half fails"])
def test_a_repair_that_leaves_its_test_failing_is_no_success(root, request_):
    outcome, told = run_script(root, MISS, DONE, change("/ 7", "/ 2"), DONE, request=request_)
    assert told[1].startswith("Error: Tests still fail: ")
    assert (outcome.success, outcome.tests) == (True, "passed")


def test_ending_the_test_run_early_is_not_a_pass(root):
    outcome, _ = run_script(root, act("patch", Path="calc.py", Append="import os\nos._exit(0)"), DONE, max_steps=2)
    assert (outcome.success, outcome.tests) == (False, "failed")


def test_mending_an_import_is_not_blamed_for_the_failures_that_it_uncovers(root):
    write_files(root, {"calc.py": "import absent\n" + (root / "calc.py").read_text()})
    outcome, _ = run_script(root, change("import absent", ""), DONE)
    assert (outcome.success, outcome.tests) == (True, "no worse")


def test_tests_that_never_load_verify_nothing(root):
    write_files(root, {"tests/test_calc.py": "import absent\n"})
    assert run_script(root, BREAK, DONE)[0].tests == "not run"


def test_a_command_s_damage_is_not_taken_for_the_baseline(root):
    damage = act("run", Argv="""python -c "open('calc.py', 'a').write('double = abs')" """)
    outcome, _ = run_script(root, damage, FIX, DONE, max_steps=3)
    assert "test_double" in outcome.reason


def test_attempts_go_on_while_the_same_tests_fail(root):
    outcome, _ = run_script(root, MISS, DONE, FIX, DONE, attempts=3)
    assert (outcome.success, outcome.tests, outcome.attempts) == (True, "passed", 2)


def test_an_attempt_that_is_no_worse_is_kept_if_none_does_better(root):
    outcome, _ = run_script(root, MISS, DONE, BREAK, DONE, attempts=2, max_steps=2)
    assert (outcome.success, outcome.tests, outcome.changed) == (True, "no worse", ["calc.py"])
    assert (root / "calc.py").read_text() == "def double(x):\n    return x * 2\n\n\ndef half(x):\n    return x / 7\n"


def test_tests_need_approval_and_are_reported_as_not_run_without_it(root):
    supervisor = Approving(commands=False)
    outcome, _ = run_script(root, BREAK, DONE, supervisor=supervisor)
    assert (outcome.tests, len(supervisor.commands)) == ("not run", 1)
    assert outcome.reason == "The tests could not run: running them was not approved"


def test_no_test_runs_until_a_change_is_approved(root):
    supervisor = Approving(writes=False)
    run_script(root, act("read", Path="calc.py"), FIX, DONE, supervisor=supervisor)
    assert supervisor.commands == []


@pytest.mark.parametrize(
    ("user", "line", "stranded"),
    [
        ("main.py", "from pkg.calc import (\n    half as h,\n)", True),
        ("pkg/sub/use.py", "from ..calc import half", True),
        ("pkg/script.py", "from calc import half", True),
        ("main.py", "import pkg.calc\nprint(pkg.calc.half(2))", True),
        ("pkg/use.py", "from . import calc as c\nprint(c.half(2))", True),
        ("main.py", "from pkg import calc\ndef f(calc):\n    return calc.half", False),
        ("main.py", "from other.calc import half", False),
        ("main.py", "try:\n    from pkg.calc import half\nexcept ImportError:\n    half = None", False),
    ],
)
def test_a_rename_is_not_done_while_another_file_imports_the_old_name(tmp_path, user, line, stranded):
    write_files(tmp_path, {"pkg/calc.py": "def half(x):\n    return x / 2\n", user: line})
    outcome, told = run_script(
        tmp_path, act("patch", Path="pkg/calc.py", Find="half", Replace="halve"), DONE, max_steps=2
    )
    assert outcome.success != stranded
    assert [f"Undefined: half\n{user}:" in result for result in told] == ([True, True] if stranded else [False])


def test_a_src_layout_is_tested_though_it_is_not_installed(tmp_path):
    test = "from pkg import X\ndef test_x(): assert X == 2\n"
    write_files(tmp_path, {"src/pkg/__init__.py": "X = 1\n", "tests/test_x.py": test})
    patch = act("patch", Path="src/pkg/__init__.py", Find="1", Replace="2")
    assert run_script(tmp_path, patch, DONE)[0].tests == "passed"


@pytest.mark.parametrize(("options", "runs"), [("", 2), ("-x", 4), ("-rN", 2), ("-qq -x", 4)])
def test_the_models_own_test_run_is_reused_unless_it_may_hide_a_failure(tmp_path, options, runs):
    files = {
        "calc.py": "def double(x):\n    return x * 2\n",
        "pytest.ini": f"[pytest]\naddopts = {options}\n",
        "test_b.py": "import calc\ndef test_old(): assert 0\ndef test_double(): assert calc.double(2) == 4\n",
    }
    supervisor, test = Approving(), act("run", Argv="python -m pytest -q --tb=short")
    outcome, _ = run_script(write_files(tmp_path, files), test, BREAK, test, DONE, supervisor=supervisor, max_steps=4)
    assert outcome.reason.endswith("Tests now fail: test_b.py::test_double")
    assert len(supervisor.commands) == runs


def test_a_file_that_is_moved_and_then_broken_stays_and_the_run_is_no_success(root):
    need_sandbox()
    write_files(root, {"tool.py": "x = 1\n", "other.py": "y = 1\n"})
    move = act("run", Argv="mv tool.py cli.py && sed -i 's/1/(2/' cli.py && sed -i s/1/2/ other.py")
    outcome, _ = run_script(root, move, DONE, DONE, DONE, request="Rename the tool")
    assert (root / "tool.py").read_text() == "x = 1\n"
    assert (outcome.success, "cli.py was never made" in outcome.reason) == (False, True)


def test_a_write_that_a_failed_command_cut_off_is_still_owed(root):
    need_sandbox()
    reply = "\n".join([FIX, act("run", Argv="grep nothing calc.py"), act("edit", Path="v.py", Content="V = 2")])
    outcome, _ = run_script(root, reply, DONE, DONE, DONE, request="Fix test_half and set V to 2 in v.py")
    assert (outcome.success, "v.py was never made" in outcome.reason) == (False, True)


def test_passing_tests_may_move_with_their_module(root):
    need_sandbox()
    write_files(root, {"calc.py": (root / "calc.py").read_text().replace("/ 5", "/ 2")})
    line = "mv calc.py sums.py && mv tests/test_calc.py tests/test_sums.py && sed -i s/calc/sums/ tests/test_sums.py"
    outcome, _ = run_script(root, act("run", Argv=line), DONE, request="Call calc.py sums.py from now on")
    assert (outcome.success, outcome.tests) == (True, "passed")
