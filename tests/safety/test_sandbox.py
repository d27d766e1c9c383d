"""Each promise, against files and listeners that the test makes, under every mechanism that this system has."""

import fcntl
import json
import socket
import sys
import time
import venv
from contextlib import suppress
from pathlib import Path

import pytest

from python_vibe.safety import sandbox
from python_vibe.safety.interpreter import installation
from python_vibe.safety.sandbox import policy, process
from tests.support.projects import contents, write_files

TRY_EACH = (
    "import json, os, socket, sys\nworked = []\nfor line in sys.argv[1:]:\n"
    "    try: exec(line); worked.append(line)\n    except OSError: pass\nprint(json.dumps(worked))"
)


@pytest.fixture
def root(scratch_home):
    files = {"pkg/a.py": "A = 1\n", "docs/a.md": "", ".git/config": "x", ".env": "x", "deploy/.ssh/id": "x"}
    return write_files(scratch_home / "my prøject", files)


def worked(root, *lines, **options):
    result = sandbox.run(["python", "-Sc", TRY_EACH, *lines], root, **options)
    assert result.status == 0, result.output
    return json.loads(result.output)


def test_only_the_copy_and_a_temporary_folder_are_writable(mechanism, root, tmp_path):
    outside = write_files(tmp_path, {"kept": "kept"}) / "kept"
    mode = outside.stat().st_mode
    (root / "pkg/link").symlink_to(outside)
    allowed = ["open('new', 'w')", "open('pkg/a.py', 'a')", "open(os.environ['TMPDIR'] + '/t', 'w')"]
    denied = [
        *(f"open({str(outside)!r}, 'w')", f"os.truncate({str(outside)!r}, 0)", f"os.unlink({str(outside)!r})"),
        *("open('../new', 'w')", "open('pkg/link', 'w')"),
        *("open('.git/config', 'w')", "os.rename('.git', 'moved')", "os.unlink('.env')"),
    ]
    assert worked(root, *allowed, *denied) == allowed
    worked(root, f"os.chmod({str(outside)!r}, 0o777)")
    assert (outside.read_text(), outside.stat().st_mode) == ("kept", mode)
    assert contents(root / ".git") == {"config": b"x"}


def test_the_real_project_is_out_of_reach_even_inside_a_system_folder(mechanism, root, monkeypatch):
    monkeypatch.setattr(policy, "_SYSTEM", (*policy._SYSTEM, str(root.parent.parent)))
    write_files(root.parent, {"notes.txt": "x"})
    before, real = contents(root), f"bytes.fromhex({bytes(root).hex()!r})"
    lines = [f"open({real} + b'/.env')", f"open({real} + b'/../notes.txt')", "open('pkg/a.py')"]
    assert worked(root, *lines) == lines[2:]
    worked(root, f"open({real} + b'/pkg/a.py', 'w')")
    assert contents(root) == before


def test_secrets_in_the_project_the_home_and_the_environment_are_out_of_reach(mechanism, root, monkeypatch):
    monkeypatch.setenv("SERVICE_PASSWORD", "hunter2")
    write_files(root.parent, {"notes.txt": "x"})
    (root / "pkg/alias").symlink_to(root / ".env")
    reads = [f"open({name!r})" for name in ("../notes.txt", ".env", "pkg/alias", "deploy/.ssh/id", ".git/config")]
    assert worked(root, *reads, "os.link('.env', 'pkg/copy'); open('pkg/copy')") == []
    assert "hunter2" not in sandbox.run(["python", "-Sc", "import os; print(os.environ)"], root).output


def test_a_project_that_is_the_home_folder_keeps_its_dot_files_hidden(mechanism, scratch_home):
    write_files(scratch_home, {".config/app/settings": "x", "a.py": ""})
    assert worked(scratch_home, "open('a.py')", "open('.config/app/settings')") == ["open('a.py')"]


def test_no_listener_on_the_host_can_be_reached(mechanism, root, tmp_path, monkeypatch):
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as outer,
        socket.socket(socket.AF_UNIX) as inner,
    ):
        udp.bind(("127.0.0.1", 0))
        for listener, folder in ((outer, tmp_path), (inner, root)):
            monkeypatch.chdir(folder)
            listener.bind("s")
            listener.listen()
        local = [f"os.chdir({str(at)!r}); socket.socket(socket.AF_UNIX).connect('s')" for at in (tmp_path, root)]
        assert worked(root, f"socket.create_connection({tcp.getsockname()}, 2)", *local) == []
        worked(root, f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})")
        with pytest.raises(BlockingIOError):
            udp.recv(1, socket.MSG_DONTWAIT)


def test_ordinary_python_still_works(mechanism, root):
    code = (
        "import asyncio, shutil, sqlite3, subprocess, tempfile\nasyncio.run(asyncio.sleep(0))\n"
        "shutil.copy2('pkg/a.py', tempfile.mkdtemp())\nsubprocess.run(['python', '-Sc', 'print(6 * 7)'], check=True)"
    )
    assert sandbox.run(["python", "-c", code], root) == sandbox.Completed(0, "42\n")


def test_python_is_the_projects_own_even_under_the_hidden_home(mechanism, root):
    environment = root.parent / ".virtualenvs/app"
    venv.create(environment, symlinks=True)
    write_files(next(environment.glob("lib/*/site-packages")), {"only_here.py": "print('found')"})
    (root / ".venv").symlink_to(environment)
    assert sandbox.run(["python3", "-c", "import only_here"], root).output == "found\n"


def test_a_projects_environment_cannot_point_the_sandbox_at_the_home_folder(root):
    home = write_files(root.parent, {"bin/tool": "", "private/python": ""})
    write_files(root, {".venv/pyvenv.cfg": f"home = {home / 'bin'}\n", ".venv/bin/x": ""})
    (root / ".venv/bin/python").symlink_to(home / "private/python")
    (root / ".venv/lib").symlink_to(home)
    assert installation(root / ".venv/bin/python", root) == []


@pytest.mark.parametrize("ending", ["time.sleep(600)", "pass"])
def test_no_child_outlives_its_command(mechanism, root, ending):
    venv.create(root / ".venv", symlinks=True)  # It is lent, so a lock on a file in it is seen from outside.
    code = (
        "import fcntl, os, time\nlock = open('.venv/pyvenv.cfg')\nfcntl.flock(lock, fcntl.LOCK_EX)\n"
        "if not os.fork():\n    try: os.setsid()\n    except OSError: pass\n    time.sleep(600)\n" + ending
    )
    result = sandbox.run(["python", "-Sc", code], root, timeout=60 if ending == "pass" else 0.4)
    assert result.status == (0 if ending == "pass" else 124)
    with open(root / ".venv/pyvenv.cfg") as lock:
        for _ in range(1000):
            with suppress(BlockingIOError):
                return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(0.01)
    pytest.fail("a child still holds the lock")


@pytest.mark.parametrize(
    ("work", "limit"),
    [("held = b'x' * (40 << 20)", "100 MB of memory"), ("os.fork(); os.fork()", "8 processes")],
)
def test_memory_and_processes_are_capped_for_all_children_together(any_form, root, monkeypatch, work, limit):
    monkeypatch.setattr(process, "MAX_MEMORY_BYTES", 100 << 20)
    monkeypatch.setattr(process, "MAX_PROCESSES", 8)
    code = f"import os, time\nopen('half', 'w')\nos.fork(); os.fork()\n{work}\ntime.sleep(60)"
    result = sandbox.run(["python", "-Sc", code], root)
    assert result.status and result.output.endswith(limit)
    assert (result.changes.files, list(result.changes.dropped)) == ({}, ["half"])


def test_endless_output_stops_the_command_and_little_is_kept(mechanism, root):
    result = sandbox.run(["python", "-Sc", "print('first')\nwhile True: print('x' * 65000)"], root)
    assert result.status != 0 and not result.timed_out
    assert result.output.startswith("first") and result.output.endswith("MB of output")
    assert len(result.output) < 3 * process.KEPT_BYTES


@pytest.mark.parametrize("wrap", [lambda argv, _: argv, lambda argv, _: [str(Path(argv[0], "missing"))]])
def test_a_mechanism_that_does_not_confine_or_start_does_not_count(monkeypatch, wrap):
    monkeypatch.setattr(sandbox, "MECHANISMS", {"broken": sandbox.Mechanism(sys.platform, wrap, False)})
    assert sandbox.mechanism.__wrapped__() is None
