import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from python_vibe.console import exit_status
from python_vibe.formats.protocol import parse
from python_vibe.formats.trace import write_traces
from tests.support.projects import contents
from tests.support.real import REPO, public_samples
from tests.support.traces import numbered_session, read_rows
from training.collect.__main__ import main as collect
from training.dataset.__main__ import main
from training.dataset.freshness import is_current
from training.dataset.stats import SPLITS
from training.recipe import load_recipe


@pytest.fixture
def argv(base, tmp_path):
    write_traces(tmp_path / "traces.jsonl", map(numbered_session, range(6)))
    (tmp_path / "recipe.toml").write_text(f"name = 'test'\nbase_model = '{base}'\n")
    return [str(tmp_path / "traces.jsonl"), "--recipe", str(tmp_path / "recipe.toml"), "--out", str(tmp_path / "out")]


def test_it_prints_what_was_kept_and_dropped_and_marks_the_targets(argv, capsys):
    assert main([argv[0], *argv, "--show"]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "claude-code 12 6 4 12 12/12 (100%)" in printed
    assert "Traces dropped: 6 near-duplicate" in printed
    assert "assistant [[Action: done Summary: Fixed.<|im_end|>]]" in printed


def test_targets_are_green_on_a_terminal_and_the_build_loads_no_torch(argv):
    code = "import sys, training.dataset.__main__ as m; m.main(sys.argv[1:]); assert 'torch' not in sys.modules"
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    environment |= {"FORCE_COLOR": "1", "TERM": "xterm"}
    command = [sys.executable, "-c", code, *argv, "--show", "2"]
    printed = subprocess.run(command, env=environment, cwd=REPO, capture_output=True, text=True, check=True).stdout
    assert "\x1b[32mAction: done" in printed
    assert "\x1b[32mTask:" not in printed


def test_a_rebuild_gives_the_same_private_files_and_knows_when_it_is_current(argv, tmp_path):
    main(argv)
    first = contents(tmp_path / "out")
    main(argv)
    assert contents(tmp_path / "out") == first
    assert (tmp_path / "out/train.jsonl").stat().st_mode & 0o077 == 0
    traces = [tmp_path / "traces.jsonl"]
    assert is_current(traces, load_recipe(argv[2]), tmp_path / "out")
    assert not is_current(traces, load_recipe(argv[2], ["max_length=999"]), tmp_path / "out")


def test_a_split_that_becomes_empty_leaves_no_file(argv, tmp_path, capsys):
    main(argv)
    write_traces(tmp_path / "traces.jsonl", [numbered_session(1)])
    main(argv)
    assert sorted(contents(tmp_path / "out")) == ["dataset.json", "train.jsonl"]
    assert "valid.jsonl is left out" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("traces", "more", "message"),
    [
        (None, [], "is not a file"),
        (b"", [], "the input is empty"),
        (b'{"type": "user"}\n', [], "traces.jsonl:1 is not a trace"),
        (b'{"version": 2, "turns": []}\n', [], "Upgrade python-vibe"),
        (b'{"x":' + b"[" * 100_000, [], "traces.jsonl:1 is not a trace"),
        (..., ["--set", "max_length=20"], "Raise max_length"),
        (..., ["--set", "data.stile=native"], "stile"),
    ],
    ids=range(7),
)
def test_bad_input_gets_one_line_and_leaves_the_last_build(argv, tmp_path, capsys, traces, more, message):
    main(argv)
    before = contents(tmp_path / "out")
    if traces is None:
        os.unlink(argv[0])
    elif traces is not ...:
        (tmp_path / "traces.jsonl").write_bytes(traces)
    capsys.readouterr()
    assert exit_status(lambda: main([*argv, *more])) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert contents(tmp_path / "out") == before
    assert not list(tmp_path.glob(".out*"))


def test_most_calls_of_the_public_samples_translate(argv, tmp_path, capsys):
    os.unlink(argv[0])
    collect([str(public_samples("sessions")), "--out", argv[0]])
    capsys.readouterr()
    assert main([*argv, "--json", "--set", "data.languages=all"]) == 0
    sources = json.loads(capsys.readouterr().out)["sources"].values()
    assert sum(s["translated"] for s in sources) >= 0.65 * sum(s["calls"] for s in sources) > 150
    rows = [row for split in SPLITS for row in read_rows(tmp_path / f"out/{split}.jsonl")]
    actions = [parse(m["content"]) for row in rows for m in row["messages"] if m.get("weight") == 1]
    assert {action.name for action in actions} >= {"read", "grep", "glob", "patch", "edit", "run", "plan", "done"}
    assert not any(action.fields.get("Path", "").startswith(("/", "..", "~")) for action in actions)


def test_ctrl_c_leaves_the_last_build_and_a_second_build_meanwhile_is_refused(argv, tmp_path, capsys, monkeypatch):
    def midway(*_):
        with ThreadPoolExecutor() as other:
            assert other.submit(exit_status, lambda: main(argv)).result() == 1
        raise KeyboardInterrupt

    main(argv)
    before = contents(tmp_path / "out")
    monkeypatch.setattr("training.dataset.build.write_record", midway)
    capsys.readouterr()
    assert exit_status(lambda: main([*argv, "--set", "data.valid=0"])) == 130
    refusal, interruption = capsys.readouterr().err.splitlines()
    assert ("another command is writing" in refusal, interruption) == (True, "interrupted")
    assert (contents(tmp_path / "out"), list(tmp_path.glob(".*"))) == (before, [])
