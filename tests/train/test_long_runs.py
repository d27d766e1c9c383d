import errno
import os
import signal
import socket

import numpy as np
import pytest
import torch

from python_vibe.console import exit_status
from tests.support.real import need_module
from tests.support.runs import Run, before_step, chat, main, one_error, relative_error, write_rows
from training.manifest import read_manifest
from training.survey import survey

KILLED_IN_STEP_4 = """
import os, signal, pytest
from tests.support.runs import before_step, main
before_step(pytest.MonkeyPatch(), 4, lambda: os.kill(os.getpid(), signal.SIGKILL))
main()
"""


@pytest.fixture(scope="module", params=["torch", "mlx"])
def backend(request):
    need_module(request.param)
    return ("--set", f"backend={request.param}")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, tiny_qwen, backend):
    run = Run(tmp_path_factory.mktemp("unbroken"), tiny_qwen)
    assert run(*backend) == 0
    return run


@pytest.fixture
def run(tmp_path, tiny_qwen):
    return Run(tmp_path, tiny_qwen)


def interrupt(run, step, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        before_step(patch, step, lambda: signal.raise_signal(signal.SIGINT))
        assert run(*arguments) == 130
    assert not (run.out / "manifest.json").exists()


def assert_same_run(run, unbroken):
    assert relative_error(run.weights(), unbroken.weights()) == 0
    for key in ("loss", "valid_loss", "learning_rate"):
        assert run.metrics(key) == unbroken.metrics(key)
    assert read_manifest(run.out).losses == read_manifest(unbroken.out).losses
    assert not (run.out / "unfinished").exists()


def test_ctrl_c_loses_no_step_and_the_run_ends_with_the_same_weights(run, backend, unbroken, capsys):
    for step in (3, 6):
        interrupt(run, step, *backend)
    assert run(*backend) == 0
    messages = capsys.readouterr().err
    assert "Resuming after step 3 of 6" in messages
    assert "Resuming after step 6 of 6" in messages
    assert_same_run(run, unbroken)


def test_after_kill_9_the_run_ends_with_the_same_weights(run, backend, unbroken, capsys):
    assert run.spawn(["-c", KILLED_IN_STEP_4], *backend).returncode == -signal.SIGKILL
    assert len(run.metrics("loss")) == 3
    assert run(*backend) == 0
    assert "Resuming after step 2 of 6" in capsys.readouterr().err
    assert_same_run(run, unbroken)


def test_rows_that_are_out_of_date_stay_for_the_run_that_has_begun_on_them(run, monkeypatch, capsys):
    interrupt(run, 3)
    monkeypatch.setattr("training.train.run.data_folder", lambda recipe: run.data)
    monkeypatch.setattr("training.train.run.is_fresh", lambda recipe: False)
    surveyed = []
    monkeypatch.setattr("training.train.run.survey", lambda folder: surveyed.append(folder) or survey(folder))
    assert exit_status(lambda: main([str(run.recipe), "--out", str(run.out)])) == 0
    assert "Resuming after step" in capsys.readouterr().err
    assert surveyed == [run.data]


def test_a_checkpoint_of_another_recipe_or_dataset_is_noticed(run, capsys):
    interrupt(run, 3)
    assert run("--set", "train.learning_rate=0.02") == 1
    assert "checkpoint of another run (train.learning_rate was 0.01)" in one_error(capsys)
    write_rows(run.data / "train.jsonl", map(chat, range(9)))
    assert run() == 1
    assert "the data has changed" in one_error(capsys)
    assert run("--overwrite") == 0
    assert [step for step, _ in run.metrics("loss")] == [1, 2, 3]


def test_a_damaged_checkpoint_is_named(run, capsys):
    interrupt(run, 1)
    checkpoint = run.out / "unfinished" / "checkpoint.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9])
    assert run() == 1
    assert f"{checkpoint} is damaged" in one_error(capsys)


def test_a_run_that_stops_improving_ends_early_with_its_best_weights(run, backend, monkeypatch):
    from training.train.monitor import Monitor

    weights_at, original = {}, Monitor._keep_best

    def watched(self):
        weights_at[self.manifest.steps] = self._backend.weights()
        original(self)

    monkeypatch.setattr(Monitor, "_keep_best", watched)
    write_rows(run.data / "train.jsonl", [chat(1)] * 3)
    write_rows(run.data / "valid.jsonl", [chat(2, "Quite unlike anything that was taught: 0123456789 " * 3)])
    assert run(*backend, "train.epochs=100", "train.patience=2", "train.validate_every=1") == 0
    manifest = read_manifest(run.out)
    best_step, best_loss = min(run.metrics("valid_loss")[1:], key=lambda pair: pair[1])
    assert (manifest.stopped_early, manifest.best_step, manifest.losses.valid) == (True, best_step, best_loss)
    assert manifest.steps == best_step + 2 < 100
    assert all(np.array_equal(tensor, weights_at[best_step][name]) for name, tensor in run.weights().items())


def test_progress_shows_loss_speed_and_time_left(run, monkeypatch, capsys):
    monkeypatch.setattr("python_vibe.console.LOG_INTERVAL_SECONDS", 0)
    assert run() == 0
    line = next(line for line in capsys.readouterr().err.splitlines() if line.startswith("Training: 50%"))
    assert all(word in line for word in ("left", "loss", "tokens/s"))


def test_a_loss_that_blows_up_names_the_learning_rate(run, backend, capsys):
    assert run(*backend, "train.learning_rate=1e5", "train.weight_decay=1", "train.epochs=3", "train.patience=0") == 1
    assert "Lower train.learning_rate from 100000" in one_error(capsys)
    assert not (run.out / "adapter_model.safetensors").exists()


def test_a_full_disk_names_the_setting_and_keeps_the_last_checkpoint(run, backend, unbroken, capsys):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.MonkeyPatch.context() as patch:
        before_step(patch, 4, lambda: patch.setattr(os, "fsync", full))
        assert run(*backend) == 1
    assert all(word in message for message in [one_error(capsys)] for word in ("disk is full", "--out"))
    assert run(*backend) == 0
    assert_same_run(run, unbroken)


def test_running_out_of_memory_names_a_setting_with_which_the_run_resumes(run, capsys):
    with pytest.MonkeyPatch.context() as patch:
        before_step(patch, 3, lambda: torch.empty(2**58))
        assert run() == 1
    assert "train.checkpointing=true" in one_error(capsys)
    assert run("--set", "train.checkpointing=true") == 0
    assert "Resuming after step 2" in capsys.readouterr().err


def test_two_processes_go_on_from_a_checkpoint_and_end_like_one(tmp_path, tiny_qwen, monkeypatch):
    one, two = Run(tmp_path / "one", tiny_qwen), Run(tmp_path / "two", tiny_qwen)
    assert one() == 0
    interrupt(two, 1)
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", loopback)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    torchrun = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
    ]
    finished = two.spawn([*torchrun, "--local-addr=127.0.0.1", "-m", "training.train"])
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.count("Trained") == 1
    assert relative_error(two.weights(), one.weights()) < 1e-3
    for key in ("loss", "valid_loss"):
        assert dict(two.metrics(key)) == pytest.approx(dict(one.metrics(key)), rel=1e-4)
