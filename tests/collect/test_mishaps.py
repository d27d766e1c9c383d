"""Kills, full disks, two runs at once, odd locales and logs past the limits."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest
import zstandard

from python_vibe.formats.trace import read_traces
from tests.support.limited import ASCII, run_limited
from tests.support.real import REPO
from tests.support.sessions import ClaudeLog, prompts, save
from training.collect import workers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals and Linux's limits")

# Two workers, which each say their pid and wait until the file `go` exists.
STALLED = """
import multiprocessing, os, sys, time
from python_vibe.console import exit_status
from training.collect import __main__, workers

def stalled(*arguments, redacted=workers.redacted):
    os.write(1, b"%d\\n" % os.getpid())
    while not os.path.exists(sys.argv[1]):
        time.sleep(0.01)
    return redacted(*arguments)

multiprocessing.set_start_method("fork")
workers.redacted, workers.BYTES_PER_WORKER, workers.cores = stalled, 1, lambda: 2
sys.exit(exit_status(lambda: __main__.main(sys.argv[2:])))
"""


@contextmanager
def started(*arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, cwd=REPO, text=True, start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def midway(collect, logs, tmp_path):
    """A run that is adding two sessions to a file of one, and its workers."""
    collect(ClaudeLog("old").turn("old").save(tmp_path / "old.jsonl"))
    for name in "ab":
        ClaudeLog(name).turn(name).save(logs / name)
    with started("-c", STALLED, tmp_path / "go", logs, "--out", collect.out, "--term", "Zorblax") as process:
        yield process, [psutil.Process(int(process.stdout.readline())) for _ in "ab"]


def asked(path):
    return sorted(prompts(trace)[0] for trace in read_traces(path))


@pytest.mark.parametrize(
    ("stop", "status", "said"),
    [
        (lambda run, _: run.kill(), -signal.SIGKILL, ""),
        (lambda run, _: os.killpg(run.pid, signal.SIGINT), 130, "interrupted"),
        (lambda _, pool: pool[0].kill(), 1, "error: a worker was killed"),
    ],
    ids=["killed", "ctrl-c", "worker killed"],
)
def test_a_stopped_run_loses_nothing_and_the_next_clears_up(collect, logs, midway, stop, status, said):
    stop(*midway)
    # The workers hold the pipes too, so this returns only once they have ended.
    _, err = midway[0].communicate(timeout=60)
    assert (midway[0].returncode, err[: len(said)], err.count("\n")) == (status, said, bool(said))
    assert asked(collect.out) == ["ask old"]
    assert len(collect(logs, collect.out.parent)) == 3
    assert list(collect.out.parent.iterdir()) == [collect.out]


def test_a_second_run_waits_and_keeps_the_traces_and_terms_of_the_first(collect, midway, tmp_path):
    other = ClaudeLog("c").turn("Zorblax").save(tmp_path / "c.jsonl")
    with started("-m", "training.collect", other, "--out", collect.out) as second:
        assert second.stderr.readline().startswith("Waiting for another command")
        (tmp_path / "go").touch()
        assert (midway[0].wait(60), second.wait(60)) == (0, 0)
    assert asked(collect.out) == ["ask REDACTED_TERM_1", "ask a", "ask b", "ask old"]


def test_a_failed_write_names_the_output_and_leaves_it_as_it_was(collect, logs):
    collect(ClaudeLog().turn("old").save(logs / "old"))
    ClaudeLog("new").user("go").say("word " * 9000).save(logs / "new")
    assert str(collect.out) in run_limited("training.collect", logs, "--out", collect.out, file_size=20_000).refusal
    assert (asked(collect.out), list(collect.out.parent.iterdir())) == (["ask old"], [collect.out])


def test_accents_in_paths_and_terms_survive_an_ascii_locale(tmp_path):
    folder = tmp_path / "café de Zoë"
    folder.mkdir()
    history = "# aider chat started at 2026-03-01 10:00:00\n\n#### Greet Müller\n\nGrüß dich\n"
    (folder / ".aider.chat.history.md").write_text(history, "utf-8")
    ran = run_limited("training.collect", folder, "--out", folder / "träces.jsonl", "--term", "müller", env=ASCII)
    [trace] = read_traces(folder / "träces.jsonl")
    assert (ran.status, ran.err, trace.project[-11:], prompts(trace)) == (
        0,
        "",
        "café de Zoë",
        ["Greet REDACTED_TERM_1"],
    )


def test_logs_past_the_limits_are_named_and_cost_neither_the_memory_nor_the_others(collect, logs):
    ClaudeLog().turn("one").save(logs / "fine")
    os.truncate(ClaudeLog("long").turn("long").save(logs / "long"), 8 << 30)
    with zstandard.open(logs / "swollen", "wb") as file:
        file.write(b'{"a": "' + b"a" * (70 << 20))
    ran = run_limited("training.collect", logs, "--out", collect.out, memory=800 << 20)
    long, swollen = sorted(ran.err.splitlines())
    assert "long: a line is over the limit of 512 MB" in long
    assert "swollen: it expands to over 1,000 times" in swollen
    assert (ran.status, asked(collect.out)) == (0, ["ask one"])


def test_a_session_too_long_to_read_back_is_counted_and_not_written(collect, logs, monkeypatch):
    monkeypatch.setattr(workers, "MAX_BYTES", 1 << 20)
    ClaudeLog().turn("one").save(logs / "fine")
    ClaudeLog("long").user("go").say("word " * 300_000).save(logs / "long")
    assert len(collect(logs)) == 1
    assert collect.summary["skipped"] == {"session over 1 MB": 1}


def test_no_depth_of_nesting_stops_a_run(collect, logs):
    lines = ClaudeLog().user("go").call("c", "Bash", {"a": "DEEP"}).result("c", {"a": "DEEP"}).lines
    plain = save(logs / "plain", lines).read_bytes()
    for depth in (*range(800, 1000, 2), 100_000):
        (logs / str(depth)).write_bytes(plain.replace(b'"DEEP"', b"[" * depth + b"]" * depth))
    assert collect(logs)
    assert collect.summary["skipped"]["broken line"]
