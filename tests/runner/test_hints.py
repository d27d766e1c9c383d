"""What the runner does about failing tests. The project's code runs for real, in the sandbox."""

import pytest

from python_vibe.formats import results
from tests.support.projects import run_script, write_files
from tests.support.scripted import act

RUN = act("run", Argv="python -m pytest -q --tb=short")
ASK = act("ask", Summary="?")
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
