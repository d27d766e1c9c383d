"""The command, with scripted models in place of an export and its base."""

import json
import os
import re
from contextlib import nullcontext
from functools import partial

import pytest

from python_vibe.console import exit_status
from python_vibe.errors import UserError
from python_vibe.formats.prompt import turn
from tests.support.cli import need_sandbox, scripted_model
from tests.support.exports import exported, save_adapter
from tests.support.scripted import ScriptedEngine, Unsure, act
from tests.support.suites import fake_export
from training.evaluate import contenders
from training.evaluate.__main__ import main
from training.evaluate.gate import read_evaluation
from training.evaluate.methods import agent
from training.evaluate.transcripts import read_transcripts

DONE = act("done", Summary="Finished.")
GOOD = [act("patch", Path="a.py", Find="3", Replace="8"), DONE, act("done", Summary="a.py:1")]
BARE = ["```python\nLIMIT = 8\n```", "No idea."]
BAD = ["Sure!", act("patch", Path="a.py", Find="3", Replace="4"), DONE, act("done", Summary="Nowhere")]


@pytest.fixture
def gguf(tmp_path):
    return fake_export(tmp_path / "export")


@pytest.fixture
def evaluate(gguf, suite, monkeypatch, capsys):
    need_sandbox()
    monkeypatch.setattr(agent, "examples", lambda: [[turn("user", "Task: example"), turn("assistant", DONE)]])

    def run(*flags, tuned=(), base=()):
        run.tuned, run.base = ScriptedEngine(*tuned), ScriptedEngine(*base)
        monkeypatch.setattr(contenders, "open_engine", lambda model, base_url: run.tuned)
        monkeypatch.setattr(contenders, "_untuned", lambda *export: nullcontext(run.base))
        run.status = exit_status(partial(main, ["--model", str(gguf.parent), "--suite", str(suite), *flags]))
        assert run.tuned.replies == run.base.replies == []
        return capsys.readouterr().out

    return run


def test_an_unsure_run_claims_nothing_and_has_figures_of_its_own(evaluate):
    table = evaluate("--baselines", "none", tuned=[Unsure(BAD[1]), DONE, Unsure(GOOD[2])])
    assert re.search(r"solved +1/2 .*\n.*\n.*\nfalse claims +0/2 .*\nunsure +2/2 .*\nunsure, solved +1/2 ", table)
    assert "unsure" not in evaluate("--baselines", "none", "--fresh", tuned=GOOD)


def test_three_columns_are_scored_on_the_same_tasks_and_only_the_base_gets_examples(evaluate):
    table = evaluate(tuned=GOOD, base=BARE + BAD)
    assert re.search(r"all tasks +one-shot +base +tuned\nsolved +1/2 50% \(9-91\) +0/2 0% \(0-66\) +2/2 100%", table)
    assert re.search(r"replies parse +2/2 .* 3/4 .* 3/3 ", table)
    assert re.search(r"first action +- +0/1 .* 1/1 ", table)
    assert re.search(r"false claims +1/2 .* 2/2 .* 0/2 ", table)
    assert "does not pass the gate: it does not beat its base beyond noise" in table
    shown = [["Task: example" in str(r.turns) for r in engine.requests] for engine in (evaluate.tuned, evaluate.base)]
    assert shown == [[False] * 3, [False] * 2 + [True] * 3 + [False]]


def test_every_step_is_printed_and_stored_but_the_verdict_holds_no_text(evaluate, gguf, tmp_path):
    (printed,) = json.loads(evaluate("--json", tuned=GOOD, base=BARE + BAD))["suites"]
    steps = printed["results"]["base"][0]["transcript"]
    assert [step["by"] for step in steps] == ["prompt", "model", "result", "model", "result", "model"]
    assert [step["text"] for step in steps[1::2]] == BAD[:3]
    (stored,) = read_transcripts(gguf)
    assert stored.results["base"][0].transcript[1].text == "Sure!"
    assert not re.search(f"LIMIT|{tmp_path.name}", gguf.with_name("evaluation.json").read_text())


def test_a_file_replaced_before_it_is_loaded_is_not_scored_under_the_old_hash(gguf):
    contender = contenders.named(str(gguf))
    os.utime(gguf, (1, 1))
    with pytest.raises(UserError, match="was replaced"):
        contender.open()


def test_a_run_resumes_and_a_second_model_does_not_pay_for_the_base(evaluate, gguf):
    def fail(request):
        raise UserError("the server went away")

    evaluate(tuned=[*GOOD[:2], fail])
    assert (evaluate.status, read_evaluation(gguf)) == (1, None)
    first = evaluate(tuned=GOOD[2:], base=BARE + BAD)
    assert evaluate() == first
    gguf.write_bytes(b"tuned again")
    evaluate(tuned=GOOD)
    evaluate("--fresh", tuned=GOOD, base=BARE + BAD)
    assert read_evaluation(gguf).suites[0].totals["tuned"].solved.count == 2


def test_a_changed_task_is_run_again(evaluate, suite):
    evaluate("--baselines", "none", tuned=GOOD)
    suite.write_text(suite.read_text().replace("Where is", "Find"))
    assert "1/2" in evaluate("--baselines", "none", tuned=[DONE])


@pytest.mark.parametrize(
    ("flags", "tuned"),
    [(["--kind", "locate"], []), (["--limit", "1"], []), (["--baselines", "none"], []), (["--no-grammar"], GOOD)],
)
def test_a_partial_run_leaves_the_verdict_and_the_transcripts_alone(evaluate, gguf, flags, tuned):
    evaluate(tuned=GOOD, base=BARE + BAD)
    before = read_evaluation(gguf), read_transcripts(gguf)
    assert json.loads(evaluate(*flags, "--json", tuned=tuned))["passed"] is None
    assert (read_evaluation(gguf), read_transcripts(gguf)) == before


@pytest.mark.parametrize(("value", "message"), [("3", "passes on the untouched"), ("9", "fails on the reference")])
def test_a_users_unsound_check_stops_the_run(gguf, suite, capsys, value, message):
    need_sandbox()
    suite.write_text(suite.read_text().replace("== 8", f"== {value}"))
    assert exit_status(partial(main, ["--model", str(gguf), "--suite", str(suite)])) == 1
    assert f"the check of task limit {message}" in capsys.readouterr().err


def test_a_real_export_is_compared_with_its_own_base_once(tiny_qwen, suite, tmp_path, capsys):
    save_adapter(tiny_qwen, tmp_path / "run")
    gguf = exported(tmp_path / "run")
    suite.write_text("max_steps = 1\nmax_reply_tokens = 8" + suite.read_text())
    for _ in range(2):
        capsys.readouterr()
        assert main(["--model", str(gguf), "--suite", str(suite)]) == 0
    assert capsys.readouterr().err.count("2 of 2 results are from an earlier run") == 3
    evaluation = read_evaluation(gguf)
    assert not evaluation.passed
    assert {label: found.steps.mean for label, found in evaluation.suites[0].totals.items()} == dict.fromkeys(
        ("one-shot", "base", "tuned"), 1
    )


def test_a_servers_results_are_not_reused_since_its_model_may_have_changed(suite, capsys):
    need_sandbox()
    with scripted_model(*GOOD, *BAD) as (flags, _):
        for solved in (2, 0):
            assert main([*flags, "--suite", str(suite), "--json"]) == 0
            assert json.loads(capsys.readouterr().out)["suites"][0]["totals"]["model"]["solved"]["count"] == solved


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--suite", "nope"], 1, "no suite nope"),
        (["--model", "absent"], 1, "no model at"),
        (["--suite", "written", "--kind", "nope"], 2, "locate, explain"),
        (["--limit", "0"], 2, "above zero"),
    ],
)
def test_a_wrong_call_gets_one_line(gguf, capsys, flags, status, message):
    assert exit_status(partial(main, ["--model", str(gguf), *flags])) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
