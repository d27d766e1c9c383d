"""`done` after a script has been run. It runs for real, in the sandbox."""

import pytest

from tests.support.projects import run_script, write_files
from tests.support.scripted import act

RUN, DONE = act("run", Argv="python show.py"), act("done", Summary="Done.")
REQUEST = "Write a small script, show.py, for the first argument"


def script(code):
    return act("edit", Path="show.py", Content=code)


def test_a_crash_is_no_success_until_the_script_is_mended_or_run_properly(tmp_path):
    first = script("import sys\n\nprint(sys.argv[1])")
    outcome, told = run_script(tmp_path, first, RUN, DONE, DONE, DONE, request=REQUEST)
    assert told[2].startswith("Error: The last run crashed in show.py: IndexError: list index out of range\n")
    assert not outcome.success
    assert "crashed in show.py" in outcome.reason
    (tmp_path / "show.py").unlink()
    outcome, _ = run_script(tmp_path, first, RUN, DONE, act("run", Argv="python show.py 1"), DONE, request=REQUEST)
    assert outcome.success


@pytest.mark.parametrize(
    "code", ["raise ValueError('no argument')", "print(input())", "import sys\n\nsys.exit(2)", "import old\n\nold.f()"]
)
def test_a_failure_that_is_meant_or_not_the_runs_own_is_no_crash(tmp_path, code):
    write_files(tmp_path, {"old.py": "def f():\n    return 1 / 0\n"})
    outcome, told = run_script(tmp_path, script(code), RUN, DONE, request=REQUEST)
    assert not told[1].startswith("Exit 0")
    assert outcome.success


@pytest.mark.parametrize(("request_", "success"), [(REQUEST, False), ("Put a function first in show.py", True)])
def test_a_script_must_do_something_but_a_module_need_not(tmp_path, request_, success):
    code = script('"""Shows."""\n\n\ndef first(items):\n    return items[0]')
    outcome, _ = run_script(tmp_path, code, RUN, DONE, DONE, DONE, request=request_)
    assert outcome.success == success
