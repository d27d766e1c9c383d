"""What a model is unsure of is not called a success, unless the project's tests bear it out."""

import pytest

from python_vibe.commands import session
from python_vibe.commands.review.findings import review_text
from python_vibe.engines.base import Request
from tests.support.cli import DONE, FIX, FIXED, MATHY, TESTS, vibe
from tests.support.projects import run_script, write_files
from tests.support.real import need_sandbox
from tests.support.scripted import ScriptedEngine, Unsure, act


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path, {"mathy.py": MATHY})


def test_an_unsure_answer_is_shown_and_the_command_fails(root, monkeypatch):
    answer = Unsure(act("done", Summary="mathy.py:1"))
    monkeypatch.setattr(session, "open_engine", lambda *_, **__: ScriptedEngine(answer))
    ran = vibe(root, "ask", "Where is add?")
    assert (ran.status, ran.out.strip()) == (1, "mathy.py:1")
    assert "not sure" in ran.err


def test_an_answer_is_as_unsure_as_any_step_to_it(root):
    guess = Unsure(act("done", Summary="mathy.py:2: `a - b` should be `a - b`"))
    assert run_script(root, guess, act("done", Summary="No problems found"), question=True)[0].stop == "unsure"


def test_an_unsure_change_stays_and_is_no_success(root):
    outcome, _ = run_script(root, Unsure(FIX), DONE)
    assert (outcome.stop, outcome.success, outcome.trace.outcome) == ("unsure", False, "unsure")
    assert (root / "mathy.py").read_text() == FIXED


@pytest.mark.parametrize(("tests", "stop"), [(TESTS, "done"), ("def test_nothing():\n    pass\n", "unsure")])
def test_only_tests_that_failed_before_bear_it_out(root, tests, stop):
    need_sandbox()
    outcome, _ = run_script(write_files(root, {"test_mathy.py": tests}), Unsure(FIX), DONE)
    assert (outcome.stop, outcome.tests) == (stop, "passed")


def test_of_a_change_only_the_code_that_was_written_counts(root):
    need_sandbox()
    missed, test = (
        act("patch", Path="mathy.py", Find="absent", Replace="x"),
        act("edit", Path="test_a.py", Content=TESTS),
    )
    assert run_script(root, Unsure(act("map")), Unsure(missed), FIX, Unsure(test), Unsure(DONE))[0].success


def test_further_attempts_replace_an_unsure_change_only_with_a_success(root):
    other = FIX.replace("a + b", "b + a")
    outcome, _ = run_script(root, Unsure(FIX), DONE, Unsure(other), DONE, attempts=2)
    assert (outcome.stop, outcome.attempts, (root / "mathy.py").read_text()) == ("unsure", 2, FIXED)
    outcome, _ = run_script(write_files(root, {"mathy.py": MATHY}), Unsure(FIX), DONE, other, DONE, attempts=2)
    assert outcome.success
    assert "b + a" in (root / "mathy.py").read_text()


def test_the_last_diff_shown_is_that_of_the_attempt_that_is_kept(root, monkeypatch):
    engine = ScriptedEngine(Unsure(FIX), DONE, Unsure(FIX.replace("a + b", "b + a")), DONE)
    monkeypatch.setattr(session, "open_engine", lambda *_, **__: engine)
    ran = vibe(root, "run", "--yes", "--attempts", 2, "Make add add")
    assert "+    return a + b" in ran.err.partition("attempt 1 is kept")[2]
    assert (root / "mathy.py").read_text() == FIXED


def test_repeating_a_review_does_not_make_it_sure(root, monkeypatch):
    clean = "No problems found in mathy.py."
    engine = ScriptedEngine(Unsure(clean), clean)
    engine.tuned = True
    monkeypatch.setattr(session, "open_engine", lambda *_, **__: engine)
    same = ["mathy.py", "--base-url", "http://127.0.0.1/unused"]
    assert [vibe(root, "review", *same, *flags).status for flags in ([], [], ["--fresh"])] == [1, 1, 0]


@pytest.mark.parametrize(("summary", "lines"), [("No problems found in a.py.", []), ("a.py:2: subtracts", [2])])
def test_an_unsure_review_does_not_count_as_one(summary, lines):
    engine = ScriptedEngine(Unsure(summary))
    engine.tuned = True
    review = review_text("a.py", MATHY, engine, lambda turns: engine.generate(Request(turns)))
    assert (review.status, [finding.line for finding in review.findings]) == ("not reviewed", lines)
    assert "not sure" in review.reason


def test_taking_a_failing_test_away_bears_nothing_out(root):
    need_sandbox()
    other = "def test_nothing():\n    pass\n"
    write_files(root, {"test_mathy.py": TESTS, "test_other.py": other})
    skip = act("patch", Path="test_mathy.py", Append="Add = unittest.skip('later')(Add)")
    assert run_script(root, Unsure(FIX.replace("a + b", "a * b")), skip, DONE, max_steps=3)[0].tests == "failed"


def test_an_unsure_answer_is_not_tried_again(root):
    outcome, _ = run_script(root, Unsure(DONE), question=True, attempts=3)
    assert (outcome.attempts, outcome.words) == (1, "All fixed")
