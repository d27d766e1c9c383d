import json
import re
import socket

import pytest

from tests.support.engines import web_server
from tests.support.light import run_light
from tests.support.real import REPO, need_module
from training import doctor


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    """An empty folder, no token, and OLLAMA_HOST at a port of our own where nothing listens."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("huggingface_hub.constants.HF_TOKEN_PATH", str(tmp_path / "token"))
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{held.getsockname()[1]}")
        yield


def findings(capsys):
    assert doctor.main(["--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_light_install_names_each_missing_extra(tmp_path):
    done = run_light(REPO, "training.doctor")
    lines = {line.split()[0]: line for line in done.stdout.splitlines() if not line.startswith(" ")}
    assert list(lines) == list(doctor.CHECKS)
    for name, extra in (("torch", "train"), ("qlora", "cuda"), ("mlx", "mlx"), ("embedded", "embedded")):
        assert f"[{extra}]" in lines[name]
    assert re.search(r"should fit .*embedded\].*\n +Then: python -m training.train \S+$", done.stdout)
    assert "cannot reach" in lines["ollama"]
    assert (done.returncode, done.stderr) == (0, "")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("system", "gib", "card", "name", "extra"),
    [
        ("linux x86_64", 16, None, "demo", "train"),
        ("linux x86_64", 16, "Some card, [N/A], 8.6", "demo", "train"),
        ("linux x86_64", 16, "Some card, 6144, 7.5", "python-vibe-0.5b", "cuda"),
        ("linux x86_64", 16, "Some card, 24564, 8.9", "python-vibe-8b-cuda", "cuda"),
        ("darwin arm64", 16, None, "python-vibe-8b", "mlx"),
        ("darwin arm64", 8, None, "demo", "train"),
    ],
)
def test_with_no_back_end_the_recipe_is_named_with_its_extra(system, gib, card, name, extra, tmp_path, monkeypatch):
    if card:
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{card}'\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(doctor, "find_spec", lambda module: None)
    monkeypatch.setattr(doctor.hardware, "host_memory", lambda: gib * 2**30)
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 2)
    monkeypatch.setattr("training.train.preflight.has_weights", lambda *model: False)
    with monkeypatch.context() as machine:
        machine.setattr("sys.platform", system.split()[0])
        machine.setattr("platform.machine", lambda: system.split()[1])
        found = doctor.recipe()
    assert not found.ok
    assert f"[{extra},embedded]" in found.detail
    assert found.detail.endswith(f"python -m training.train {name}")


def test_a_small_cpu_with_nothing_set_up_is_pointed_to_the_demo(monkeypatch, capsys):
    need_module("mlx_lm")
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.get_num_threads", lambda: 1)
    monkeypatch.setattr("training.train.hardware.cpu_has_bfloat16", lambda: False)
    monkeypatch.setattr("mlx.core.metal.is_available", lambda: False)
    found = findings(capsys)
    assert [found[name]["ok"] for name in ("torch", "gpu", "ollama", "hub", "sessions")] == [True, *[False] * 4]
    assert found["recipe"]["detail"].startswith("python -m training.train demo\n")


def test_ollama_a_login_and_session_folders_are_found_and_the_token_is_not_shown(
    scratch_home, tmp_path, monkeypatch, capsys
):
    for log in (".claude/projects/a/1.jsonl", ".claude/projects/b/2.jsonl", ".codex/sessions/2026/3.jsonl"):
        (scratch_home / log).parent.mkdir(parents=True)
        (scratch_home / log).touch()
    (tmp_path / "token").write_text("made-up-token")
    with web_server(lambda path, body: (200, {"version": "0.24.0", "models": [{"name": "mine"}]})) as (url, _):
        monkeypatch.setenv("OLLAMA_HOST", url)
        found = findings(capsys)
    assert found["ollama"] == {"ok": True, "detail": f"version 0.24.0 at {url}, models: 1"}
    assert found["sessions"]["detail"].splitlines() == [
        f"2 in {scratch_home / '.claude/projects'}",
        f"1 in {scratch_home / '.codex/sessions/2026'}",
    ]
    assert found["hub"]["ok"]
    assert "made-up-token" not in str(found)
