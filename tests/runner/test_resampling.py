"""A patch that cannot help is sampled again, for a model that records a wish for that."""

import pytest

from python_vibe.agent import resampling
from python_vibe.agent.loop import run_task
from python_vibe.agent.task import Task
from python_vibe.engines.limits import wants_resampling
from tests.support.projects import Approving, write_files
from tests.support.scripted import ScriptedEngine, act

FILES = {
    "pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n",
    "calc.py": "def half(x):\n    return x // 5\n",
    "test_calc.py": "import calc\n\n\ndef test_half():\n    assert calc.half(10) == 5\n",
}
RUN, ASK = act("run", Argv="python -m pytest -q --tb=short"), act("ask", Summary="?")
SAME, FIX = (act("patch", Path="calc.py", Find="x // 5", Replace=new) for new in ("x // 5", "x // 2"))


def results(root, *replies, resample=True):
    engine, supervisor = ScriptedEngine(*replies, ASK), Approving()
    engine.tuned, engine.resample = True, resample
    run_task(Task("Fix half", write_files(root, FILES)), engine, supervisor)
    assert not engine.replies
    return [result.split()[0] for result in supervisor.results]


def test_a_futile_patch_is_resampled_only_while_tests_fail(tmp_path):
    assert results(tmp_path, SAME, RUN, SAME, SAME, ASK, FIX) == ["Error:", "Exit", "Wrote"]


@pytest.mark.parametrize(("resample", "samples"), [(True, len(resampling.TEMPERATURES)), (False, 0)])
def test_the_reply_stands_if_no_sample_is_better_or_none_is_wanted(tmp_path, resample, samples):
    assert results(tmp_path, RUN, *[SAME] * (1 + samples), resample=resample) == ["Exit", "Error:"]


def test_a_tuned_model_that_records_no_choice_is_resampled():
    assert [wants_resampling(value, tuned=True) for value in (None, "true", "false", False)] == [
        True,
        True,
        False,
        False,
    ]
    assert not wants_resampling(None, tuned=False)
