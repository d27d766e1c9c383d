"""How an untuned model is led through a repair. The projects' tests run for real, in the sandbox."""

import pytest

from python_vibe.agent.loop import run_task
from python_vibe.agent.task import Task
from python_vibe.formats.prompt import SYSTEM
from tests.support.projects import Approving, write_files
from tests.support.scripted import ScriptedEngine, act

REQUEST = "test_tax_is_added fails"
TAX = "def tax(price):\n    return price // 5\n"
FILES = {
    "pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n",
    "rates.py": f"RATE = 10\n\n\n{TAX}",
    "cart.py": "from rates import tax\n\n\ndef total(price):\n    return price + tax(price)\n",
    "test_cart.py": "from cart import total\n\n\ndef test_tax_is_added():\n    assert total(100) == 110\n",
}


def block(divisor):
    return f"```python\n{TAX.replace('5', str(divisor))}```"


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path, FILES)


def repair(root, *replies, tuned=False, request=REQUEST, **options):
    engine, supervisor = ScriptedEngine(*replies), Approving()
    engine.tuned = tuned
    outcome = run_task(Task(request, root, **options), engine, supervisor)
    assert not engine.replies
    return outcome, engine.requests, supervisor.results


def test_the_failure_and_its_code_are_shown_and_the_tests_end_the_run(root):
    outcome, requests, told = repair(root, block(4), block(10), "I changed the rate.")
    system, first = (turn["content"] for turn in requests[0].turns)
    assert "shell" in system and "assert 120 == 110" in first and f"rates.py:4-5\n```\n{TAX}```" in first
    assert "Tests still fail" in told[0] and "assert 125 == 110" in told[0]
    assert (outcome.stop, outcome.success, outcome.tests) == ("done", True, "passed")
    assert outcome.trace.messages[-1].tool_calls[0].name == "done"


def test_passing_tests_leave_time_for_the_rest_of_the_task(root):
    note = act("edit", Path="NEWS.md", Content="Fixed")
    assert repair(root, block(10), note, act("done", Summary="Both"))[0].changed == ["NEWS.md", "rates.py"]


def test_a_model_that_only_repeats_the_code_starts_afresh_on_clean_files(root):
    outcome, requests, _ = repair(root, block(4), block(4), block(10), "Fixed.")
    assert len(requests[2].turns) == 2 and "def tax(price):\n    ???\n" in requests[2].turns[1]["content"]
    assert (outcome.success, outcome.steps, outcome.attempts) == (True, 4, 1)


def test_each_further_lead_gets_one_reply_and_then_all_are_sampled(root):
    _, requests, _ = repair(root, block(5), block(4), "?", "?", block(10), "Fixed.")
    assert ["def total" in request.turns[1]["content"] for request in requests[:5]] == [
        False,
        False,
        False,
        True,
        False,
    ]
    assert [bool(request.temperature) for request in requests[:5]] == [False] * 4 + [True]


def test_the_run_does_not_end_by_itself_while_some_of_the_tests_fail(root):
    write_files(root, {"test_more.py": "import rates\n\n\ndef test_rate():\n    assert rates.RATE == 20\n"})
    outcome, _, told = repair(root, block(10), "Fixed.", request="Make the tests pass", max_steps=2)
    assert "still fail: test_more.py::test_rate" in told[0] and not outcome.success


def test_a_suite_that_does_not_start_is_shown_too(root):
    write_files(root, {"conftest.py": "import rates\n", "rates.py": f"import absent\n\n\n{TAX.replace('5', '10')}"})
    mend = act("patch", Path="rates.py", Find="import absent", Replace="")
    outcome, requests, _ = repair(root, mend, "Mended.", request="Fix the tests")
    assert "No module named 'absent'" in requests[0].turns[1]["content"] and outcome.success


def test_what_a_model_has_looked_up_is_not_thrown_away(root):
    _, requests, _ = repair(root, act("read", Path="cart.py"), block(5), block(10), "Fixed.")
    assert len(requests[2].turns) == 6


def test_starting_afresh_keeps_to_the_step_limit(root):
    assert repair(root, *[block(5)] * 3, max_steps=3)[0].stop == "step limit"


@pytest.mark.parametrize("setting", [{"tuned": True}, {"as_trained": True}])
def test_the_setting_that_models_are_trained_in_has_none_of_this(root, setting):
    _, (request,), _ = repair(root, act("ask", Summary="?"), **setting)
    assert (request.turns[0]["content"], request.grammar) == (SYSTEM, True)
    assert "120" not in request.turns[1]["content"]
