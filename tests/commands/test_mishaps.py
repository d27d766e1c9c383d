"""Real processes that are killed, run out of disk, meet each other, or start in an ASCII locale."""

import errno
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest

from tests.support.cli import DONE, FIX, FIXED, MATHY, need_sandbox, scripted_model, vibe
from tests.support.limited import limited
from tests.support.projects import contents, write_files
from tests.support.real import REPO
from tests.support.scripted import act

# The command line, killed at the rename that its first argument counts to.
KILLED = """
import os, sys
from python_vibe.cli import main
left = int(sys.argv.pop(1))
def hook(event, _):
    global left
    if event == "os.rename" and (left := left - 1) < 0:
        os.kill(os.getpid(), 9)
sys.addaudithook(hook)
sys.exit(main())
"""
NEW = act("edit", Path="pkg/new.py", Content="x = 1")


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path / "my prøject", {"mathy.py": MATHY, "notes.txt": "mine\n"})


@contextmanager
def started(root, *arguments, replies=(), launch=("-m", "python_vibe"), **variables):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = os.environ | {"PYTHONPATH": str(REPO)} | variables
    with scripted_model(*replies) as (flags, _):
        argv = [sys.executable, *launch, *arguments, "--yes", *flags]
        with subprocess.Popen(argv, cwd=root, env=environment, encoding="utf-8", **pipes) as process:
            try:
                yield process
            finally:
                process.kill()


def finished(root, *arguments, typed="", **options):
    with started(root, *arguments, **options) as process:
        out, err = process.communicate(typed, timeout=120)
    return process.returncode, out, err


@pytest.mark.parametrize(("command", "renames"), [(("run", "Fix it"), 2), (("chat",), 4)])
def test_undo_after_a_kill_in_mid_write_leaves_the_project_as_it_was(root, command, renames):
    before, launch = contents(root), ("-c", KILLED, str(renames))
    assert finished(root, *command, typed="edit: Fix it\n", replies=[FIX, NEW], launch=launch)[0] == -signal.SIGKILL
    assert any(name.endswith(".partial") for name in contents(root))
    assert vibe(root, "undo").status == 0
    assert contents(root) == before
    assert not (root / "pkg").exists()


def test_a_killed_undo_can_be_repeated(root):
    before = contents(root)
    vibe(root, "run", "Fix it", "--yes", replies=[FIX, act("patch", Path="notes.txt", Append="more"), DONE])
    assert finished(root, "undo", launch=("-c", KILLED, "1"))[0] == -signal.SIGKILL
    assert vibe(root, "undo").out == "Restored notes.txt\n"
    assert contents(root) == before


def test_a_kill_during_a_command_leaves_the_project_as_it_was(root, tmp_path_factory, monkeypatch):
    need_sandbox()
    monkeypatch.setenv("TMPDIR", str(temporary := tmp_path_factory.mktemp("temporary")))
    before, line = contents(root), "echo spoilt > mathy.py; rm notes.txt; touch started; exec sleep 5"
    with started(root, "run", "Tidy", replies=[act("run", Argv=line)]) as process:
        while not any("started" in names for _, _, names in os.walk(temporary)):
            assert process.poll() is None
            time.sleep(0.01)
    assert contents(root) == before


def test_a_second_run_waits_and_undo_is_refused_while_a_run_is_at_work(root):
    before, midway, go_on = contents(root), threading.Event(), threading.Event()

    def done_later(_):
        midway.set()
        go_on.wait(60)
        return DONE

    more = act("patch", Path="mathy.py", Append="x = 1")
    with started(root, "run", "Fix it", replies=[FIX, done_later]) as first:
        assert midway.wait(60)
        with started(root, "run", "Add x", replies=[more, DONE]) as second:
            assert "Waiting for it" in second.stderr.readline()
            assert "another command is changing" in vibe(root, "undo").err
            assert vibe(root, "ask", "Why?", replies=[DONE]).status == 0
            go_on.set()
            assert (first.wait(60), second.wait(60)) == (0, 0)
    assert (root / "mathy.py").read_text() == f"{FIXED}x = 1\n"
    assert [vibe(root, "undo").status for _ in range(2)] == [0, 0]
    assert contents(root) == before


def test_a_log_that_cannot_be_written_does_not_hide_the_result(root):
    launch = limited("python_vibe", file_size=300)
    status, out, err = finished(root, "run", "Fix it", "--json", replies=[FIX, DONE], launch=launch)
    assert (status, json.loads(out)["changed"], json.loads(out)["log"]) == (0, ["mathy.py"], None)
    assert "The log was not saved" in err


def test_nothing_is_written_without_room_for_its_backup(root):
    before = contents(root)
    launch = limited("python_vibe", file_size=10)
    status, _, err = finished(root, "run", "Fix it", replies=[FIX, DONE], launch=launch)
    assert (status, contents(root)) == (1, before)
    assert err.splitlines()[-1].startswith("error: ")


def test_a_full_disk_ends_the_run_instead_of_leaving_the_model_to_call_it_done(root, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill(_):
        monkeypatch.setattr("python_vibe.project.workspace.put", full)
        return NEW

    before = contents(root)
    ran = vibe(root, "run", "Fix it", "--yes", replies=[FIX, fill, DONE])
    assert (ran.status, ran.out) == (1, "")
    assert "Changed so far: mathy.py" in ran.err
    assert (vibe(root, "undo").status, contents(root)) == (0, before)


def test_accents_survive_an_ascii_locale(root):
    replies = [act("edit", Path="café.py", Content="x = 'é'"), lambda turns: act("done", Summary=turns[1]["content"])]
    status, out, _ = finished(root, "run", "Créer 世界", replies=replies, LC_ALL="C")
    assert (status, out.splitlines()[0]) == (0, "Task: Créer 世界")
    assert contents(root)["café.py"] == "x = 'é'\n".encode()
