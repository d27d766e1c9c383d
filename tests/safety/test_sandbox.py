"""Each promise, against files and listeners that the test makes, under every mechanism that this system has."""

import fcntl
import json
import socket
import sys
import venv
from pathlib import Path

import pytest

from python_vibe.safety import sandbox
from python_vibe.safety.interpreter import installation
from python_vibe.safety.sandbox import landlock, process
from tests.support.projects import contents, write_files
from tests.support.real import missing, need_program

WITHOUT_MOUNTS = (
    "import json, os, runpy, sys\n"
    "runpy.run_path(sys.argv[1])['confine'](*json.loads(sys.argv[2]), mounts=False)\n"
    "os.execv(sys.argv[3], sys.argv[3:])"
)
TRY_EACH = (
    "import json, os, socket, sys\nworked = []\nfor line in sys.argv[1:]:\n"
    "    try: exec(line); worked.append(line)\n    except OSError: pass\nprint(json.dumps(worked))"
)
LINUX = ["bubblewrap", "Landlock", "Landlock without mounts"]


def without_mounts(argv, policy):
    return [sys.executable, "-ISc", WITHOUT_MOUNTS, *landlock.wrap(argv, policy)[2:]]


@pytest.fixture(params=LINUX if sys.platform == "linux" else ["sandbox-exec"])
def mechanism(request, monkeypatch, tmp_path):
    if request.param == "bubblewrap":
        need_program("bwrap")
    monkeypatch.setitem(sandbox.MECHANISMS, LINUX[2], ("linux", without_mounts))
    monkeypatch.setattr(sandbox, "mechanism", lambda: request.param)
    if (trial := sandbox.run(["python", "-Sc", "pass"], tmp_path)).status:
        missing(f"{request.param} does not work here: {trial.output}")
    return request.param


@pytest.fixture
def root(scratch_home):
    files = {"pkg/a.py": "A = 1\n", "docs/a.md": "", ".git/config": "x", ".env": "x", "deploy/.ssh/id": "x"}
    return write_files(scratch_home / "my prøject", files)


def worked(root, *lines, **options):
    result = sandbox.run(["python", "-Sc", TRY_EACH, *lines], root, **options)
    assert result.status == 0, result.output
    return json.loads(result.output)


def test_only_the_project_and_a_temporary_folder_are_writable(mechanism, root, tmp_path):
    outside = write_files(tmp_path, {"kept": "kept"}) / "kept"
    mode = outside.stat().st_mode
    (root / "pkg/link").symlink_to(outside)
    allowed = ["open('pkg/new', 'w')", "open('pkg/a.py', 'a')", "open(os.environ['TMPDIR'] + '/t', 'w')"]
    denied = [
        *(f"open({str(outside)!r}, 'w')", f"os.truncate({str(outside)!r}, 0)", f"os.unlink({str(outside)!r})"),
        *("open('../new', 'w')", "open('pkg/link', 'w')"),
        *("open('.git/config', 'w')", "open('.git/new', 'w')", "os.rename('.git', 'moved')"),
        *("open('.env', 'w')", "os.unlink('.env')"),
    ]
    assert worked(root, *allowed, *denied) == allowed
    worked(root, f"os.chmod({str(outside)!r}, 0o777)")
    assert (outside.read_text(), outside.stat().st_mode) == ("kept", mode)
    assert contents(root / ".git") == {"config": b"x"}


def test_new_files_beside_hidden_ones_need_private_mounts(mechanism, root):
    if mechanism == "Landlock" and sandbox.run(["python", "-Sc", "open('new', 'w')"], root).status:
        missing("this system forbids private mounts")
    assert bool(worked(root, "open('new', 'w')")) == (mechanism != LINUX[2])


def test_a_scope_limits_writes_and_not_imports(mechanism, root):
    allowed = ["open('docs/new', 'w')", "import pkg.a"]
    assert worked(root, *allowed, "open('pkg/a.py', 'a')", writable=root / "docs") == allowed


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
    code = (
        "import fcntl, os, time\nlock = open('pkg/a.py')\nfcntl.flock(lock, fcntl.LOCK_EX)\n"
        "if not os.fork():\n    try: os.setsid()\n    except OSError: pass\n    time.sleep(20)\n"
        "    open('pkg/survived', 'w')\n    os._exit(0)\n" + ending
    )
    result = sandbox.run(["python", "-Sc", code], root, timeout=60 if ending == "pass" else 0.4)
    assert result.timed_out == (ending != "pass")
    with open(root / "pkg/a.py") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
    assert not (root / "pkg/survived").exists()


def test_endless_output_stops_the_command_and_little_is_kept(mechanism, root):
    result = sandbox.run(["python", "-Sc", "print('first')\nwhile True: print('x' * 65000)"], root)
    assert result.status != 0 and not result.timed_out
    assert result.output.startswith("first") and result.output.endswith("MB of output")
    assert len(result.output) < 3 * process.KEPT_BYTES


def test_a_command_cannot_plant_git_settings(tmp_path):
    sandbox.run(["python", "-Sc", "import os; os.mkdir('.git')"], tmp_path)
    assert [path.name[:12] for path in tmp_path.iterdir()] == [".git-refused"]


@pytest.mark.parametrize("wrap", [lambda argv, _: argv, lambda argv, _: [str(Path(argv[0], "missing"))]])
def test_a_mechanism_that_does_not_confine_or_start_does_not_count(monkeypatch, wrap):
    monkeypatch.setattr(sandbox, "MECHANISMS", {"broken": (sys.platform, wrap)})
    assert sandbox.mechanism.__wrapped__() is None
