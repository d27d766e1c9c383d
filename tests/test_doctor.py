import json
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
    lines = {line.split()[0]: line for line in done.stdout.splitlines()}
    assert list(lines) == list(doctor.CHECKS)
    for name, extra in (("torch", "train"), ("qlora", "cuda"), ("mlx", "mlx"), ("embedded", "embedded")):
        assert f"[{extra}]" in lines[name]
    assert "cannot reach" in lines["ollama"]
    assert (done.returncode, done.stderr) == (0, "")
    assert not any(tmp_path.iterdir())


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
