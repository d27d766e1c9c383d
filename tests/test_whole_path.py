"""The stages together, on a tiny random model."""

import json

from tests.support.real import need_module, need_sandbox, public_samples
from training import demo
from training.collect.__main__ import main as collect
from training.dataset.__main__ import main as dataset
from training.manifest import read_manifest
from training.train.__main__ import main as train


def write_recipe(folder, base):
    text = f"base_model = {json.dumps(str(base))}\nmax_length = 2048\n[data]\nsynthetic = 12\n[train]\nvalid_rows = 2\n"
    (folder / "tiny.toml").write_text(text)
    return str(folder / "tiny.toml")


def test_real_claude_code_and_codex_sessions_train_an_adapter(tmp_path, tiny_qwen):
    sessions, recipe = public_samples("sessions"), write_recipe(tmp_path, tiny_qwen)
    traces, rows, run = (str(tmp_path / name) for name in ("traces.jsonl", "rows", "run"))
    assert collect([str(sessions / "claude-code"), str(sessions / "codex"), "--out", traces]) == 0
    assert dataset([traces, "--recipe", recipe, "--out", rows]) == 0
    assert train([recipe, "--data", rows, "--out", run, "--set", "train.epochs=0.3"]) == 0
    losses = read_manifest(tmp_path / "run").losses
    assert losses.valid < losses.valid_before
    lines = [line for path in (tmp_path / "rows").glob("*.jsonl") for line in path.read_bytes().splitlines()]
    assert {json.loads(line)["source"] for line in lines} == {"claude-code", "codex"}


def test_the_demo_runs_every_stage_once_and_then_only_what_is_missing(tmp_path, tiny_qwen, monkeypatch, capfd):
    need_module("llama_cpp")
    need_sandbox()
    monkeypatch.chdir(tmp_path)
    arguments = ["--recipe", write_recipe(tmp_path, tiny_qwen), "--json"]

    assert demo.main(arguments) == 1  # a random model fixes no file
    printed = capfd.readouterr()
    result = json.loads(printed.out)
    assert (result["fixed_file"], result["evaluation"]["passed"]) == (False, False)
    assert list((tmp_path / "adapters/tiny/export").glob("*.gguf"))

    (tmp_path / "data/tiny-run/collected.jsonl").unlink()
    demo.main(arguments)
    again = capfd.readouterr().err
    assert "collect: up to date" not in again
    assert again.count(": up to date") == 5
