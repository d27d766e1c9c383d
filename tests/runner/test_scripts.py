"""`done` after a script has been run. It runs for real, in the sandbox."""

import pytest

from tests.support.projects import run_script, write_files
from tests.support.scripted import act

RUN, DONE = act("run", Argv="python show.py"), act("done", Summary="Done.")
REQUEST = "Write a small script, show.py, for the first item"


def script(code):
    return act("edit", Path="show.py", Content=code)


@pytest.mark.parametrize("tuned", [False, True])
def test_a_crash_is_sent_back_and_is_no_success_for_a_tuned_model(tmp_path, tuned):
    outcome, told = run_script(tmp_path, script("print([][0])"), RUN, *[DONE] * 3, request=REQUEST, tuned=tuned)
    assert told[2].startswith("Error: The last run crashed in show.py: IndexError: list index out of range\n")
    assert (outcome.success, "crashed in show.py" in outcome.reason) == (not tuned, tuned)


def test_mending_a_crash_ends_the_doubt(tmp_path):
    replies = script("print([][0])"), RUN, DONE, script("print([1, 2][0])"), DONE
    assert run_script(tmp_path, *replies, request=REQUEST, tuned=True)[0].success


@pytest.mark.parametrize(
    "code",
    [
        "raise ValueError('no argument')",
        "print(input())",
        "import sys\n\nprint(sys.argv[1])",
        "import old\n\nold.f()",
        "PORT = 2\nint('abc')",
    ],
)
def test_a_failure_that_is_meant_or_not_the_runs_own_is_no_crash(tmp_path, code):
    write_files(tmp_path, {"old.py": "def f():\n    return 1 / 0\n", "show.py": "PORT = 1\nint('abc')\n"})
    outcome, told = run_script(tmp_path, script(code), RUN, DONE, request=REQUEST, tuned=True)
    assert not told[1].startswith("Exit 0")
    assert outcome.success


@pytest.mark.parametrize(
    ("request_", "doubted"),
    [(REQUEST, True), ("I am writing a small program. Put a function first in show.py", False)],
)
def test_a_script_must_do_something_but_a_module_need_not(tmp_path, request_, doubted):
    code = script('"""Shows."""\n\n\ndef first(items):\n    return items[0]')
    _, told = run_script(tmp_path, code, RUN, DONE, DONE, request=request_)
    assert told[2:] == ["Error: show.py only defines things, so running it does nothing"] * doubted
