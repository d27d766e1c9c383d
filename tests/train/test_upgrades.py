"""An upgrade alone leaves a finished run as it is. The user's own changes do not."""

import json
from pathlib import Path

import pytest

from python_vibe.console import exit_status
from python_vibe.formats.trace import write_traces
from tests.support.traces import numbered_session, session
from training.collect.choices import Choices, Forgotten, save_choices
from training.dataset import freshness
from training.recipe import Data, Recipe, load_recipe
from training.train import data
from training.train.__main__ import main


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()


def test_a_run_outlives_an_upgrade_and_is_told_how_to_get_better_rows(tiny_qwen, monkeypatch, capsys):
    def synthesise(recipe, path):
        write_traces(path, [session(source="synthetic", answer=f"Made as {path.name}.")])

    monkeypatch.setattr(data, "_synthesise", synthesise)
    write_traces(data.COLLECTED, [numbered_session(1)])
    Path("t.toml").write_text(f"base_model = '{tiny_qwen}'\n[data]\nsynthetic = 1\nvalid = 0\ntest = 0\n")
    assert main(["t.toml"]) == 0
    assert "rebuild" not in capsys.readouterr().err

    monkeypatch.setattr("python_vibe.__version__", "9.0.0")
    monkeypatch.setattr(freshness, "held_out_texts", lambda: ["a new task"])
    for module in ("freshness", "build"):
        monkeypatch.setattr(f"training.dataset.{module}.EDITION", freshness.EDITION + (module == "freshness"))
    assert (data.main(["t.toml"]), main(["t.toml"])) == (0, 0)
    printed = capsys.readouterr()
    assert printed.out.count("is up to date") == printed.err.count("--rebuild") == 2
    assert not data.is_fresh(load_recipe("t.toml", ["data.weights.codex=2"]))
    assert not data.is_fresh(load_recipe("t.toml", ["train.seed=1"]))

    # Another run leaves the first one's rows alone. With no run on them, they are built again.
    assert main(["t.toml", "--out", "other", "--dry-run"]) == 0
    assert "still to build" not in capsys.readouterr().err
    Path("adapters").rename("away")
    assert main(["t.toml", "--dry-run"]) == 0
    assert "still to build" in capsys.readouterr().err
    Path("away").rename("adapters")

    assert data.main(["t.toml", "--rebuild"]) == 0
    assert "--rebuild" not in capsys.readouterr().err
    assert exit_status(lambda: main(["t.toml"])) == 1
    assert "the data has changed" in capsys.readouterr().err


@pytest.mark.parametrize("change", [None, "traces", "setting", "forget"])
def test_a_dataset_of_0_4_0_is_stale_only_after_the_users_own_change(change):
    """The hash is the one that 0.4.0 gives. To check it, `freshness` needs that release's evaluation texts."""
    stored = {
        "inputs": "56f452318bd87f5d1d68e2615d94c559a506519cbe28c2e9d0e60bf3e0e7a195",
        "protocol": 1,
        "sources": {"codex": {"kept": 1}},
    }
    Path("data/dataset.json").write_text(json.dumps(stored))
    Path("data/train.jsonl").touch()
    data.COLLECTED.write_bytes(b"other" if change == "traces" else b"traces")
    if change == "forget":
        save_choices("mine", Choices(forgotten=[Forgotten(id="gone")], places=["here"]))
    recipe = Recipe(name="t", base_model="a/b", data=Data(valid=0.2 if change == "setting" else 0.1))
    assert freshness.is_current([data.COLLECTED], recipe, Path("data")) == (change is None)
    assert "real sessions" in freshness.why_rebuild(freshness.read_stats(Path("data")))
