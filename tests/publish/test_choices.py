"""The later stages keep to the user's rules and forgets, even to those that are newer than their input."""

import shutil

import pytest

from python_vibe.errors import UserError
from python_vibe.files import state_dir
from tests.support.publishing import publish
from tests.support.runs import Run, one_error
from tests.support.sessions import ClaudeLog, Collector
from training.dataset.build import build
from training.dataset.freshness import is_current
from training.recipe import Data, Recipe
from training.traces.__main__ import main as traces

SECRET = "Vq7xLp2mZr9TkW4b"


@pytest.fixture
def collect(tmp_path, capsys):
    ClaudeLog("a").user(f"Fix the Globex invoice with {SECRET}").say("Done.").save(tmp_path / "logs/a")
    ClaudeLog("b").user("Explain how the cart adds its tax").say("It multiplies.").save(tmp_path / "logs/b")
    collector = Collector(tmp_path / "data/traces.jsonl", capsys)
    collector(tmp_path / "logs")
    return collector


@pytest.fixture
def recipe(tiny_qwen):
    return Recipe(name="test", base_model=str(tiny_qwen), max_length=4096, data=Data(valid=0, test=0))


@pytest.fixture
def rows(collect, recipe, tmp_path):
    build([collect.out], recipe, tmp_path / "rows")
    assert not publish(tmp_path / "rows", "--dry-run").status
    return tmp_path / "rows"


def forget(collect):
    id = collect(collect.out.parent)[0].id
    assert traces(["forget", id, "--file", str(collect.out)]) == 0


@pytest.mark.parametrize("cause", ["term", "forgotten trace"])
def test_older_rows_and_copies_are_not_published_and_a_new_build_is_clean(collect, recipe, rows, tmp_path, cause):
    copy = shutil.copy(collect.out, tmp_path / "copy.jsonl")
    collect.out = collect.out.parent.rename(tmp_path / "moved") / collect.out.name
    collect(tmp_path / "logs", "--term", "globex") if cause == "term" else forget(collect)
    assert not is_current([copy], recipe, rows)
    for path in (rows, copy):
        error = publish(path, "--dry-run").error
        assert f"({cause})" in error
        assert "globex" not in error.lower()
    build([copy], recipe, rows)
    assert "Globex" not in (rows / "train.jsonl").read_text()
    assert not publish(rows, "--dry-run").status


def test_rows_are_not_published_with_a_secret_that_a_later_session_gave_away(collect, rows, tmp_path):
    collect(ClaudeLog("c").user(f"DB_PASSWORD={SECRET}").say("ok").save(tmp_path / "logs/c"))
    assert "secret-from-elsewhere" in publish(rows, "--dry-run").error


def test_published_traces_do_not_name_the_rules_and_our_labels_break_none(hub, collect, tmp_path):
    [trace, _] = collect(tmp_path / "logs", "--term", "claude")
    assert not publish(collect.out).status
    assert trace.rules.encode() not in hub.repo("me/traces", "dataset").files["traces.jsonl"]


def test_without_the_rules_nothing_is_built_or_published(collect, recipe, rows, tmp_path):
    collect(tmp_path / "logs", "--term", "globex")
    build([collect.out], recipe, rows)
    shutil.rmtree(state_dir())
    with pytest.raises(UserError, match="cannot be found"):
        build([collect.out], recipe, rows)
    assert all("cannot be found" in publish(path, "--dry-run").error for path in (rows, collect.out))


def test_rows_with_a_forgotten_trace_are_not_trained_on(collect, rows, tmp_path, tiny_qwen, capsys):
    forget(collect)
    run = Run(tmp_path / "run", tiny_qwen)
    shutil.copy(rows / "train.jsonl", run.data / "train.jsonl")
    assert run() == 1
    assert "forgotten" in one_error(capsys)
