"""The warm sandbox gives what a sandbox of its own would, and is as closed."""

from collections import Counter
from contextlib import nullcontext

import psutil
import pytest

from python_vibe.safety import sandbox
from tests.support.projects import contents, write_files
from tests.support.real import need_sandbox
from training.synth import make
from training.synth.sources import default_sources
from training.synth.warm import warm_sandbox


@pytest.fixture
def warm():
    need_sandbox()
    with warm_sandbox() as run:
        yield run


def python(code):
    return ["python", "-c", code]


def test_traces_are_the_same_as_with_a_sandbox_for_each_command(monkeypatch):
    need_sandbox()

    def traces():
        return list(make.make_traces(default_sources(), 4, 5, Counter(), ["logic", "add-function", "write-test"]))

    quick = traces()
    monkeypatch.setattr(make, "warm_sandbox", lambda: nullcontext(sandbox.run))
    assert len(quick) == 4
    assert quick == traces()


def test_each_command_meets_its_own_project_and_leaves_it_as_it_was(warm, tmp_path):
    code = "import os, shop; print(shop.N, os.getcwd(), os.listdir()); open('left', 'w'); raise SystemExit(shop.N)"
    for number in (3, 4):
        before = contents(write_files(tmp_path, {"shop.py": f"N = {number}\n"}))
        assert warm(python(code), tmp_path) == sandbox.Completed(number, f"{number} {tmp_path} ['shop.py']\n")
        assert contents(tmp_path) == before
    crashed = warm(python("1 / 0"), tmp_path)
    assert (crashed.status, crashed.output.splitlines()[-1]) == (1, "ZeroDivisionError: division by zero")


def test_files_outside_the_project_stay_out_of_reach_even_by_a_link(warm, tmp_path):
    write_files(tmp_path, {"private": "kept", "project/a.py": ""})
    (tmp_path / "project/link").symlink_to(tmp_path / "private")
    for path in (str(tmp_path / "private"), "link"):
        completed = warm(python(f"print(open({path!r}).read())"), tmp_path / "project")
        assert completed.status == 1
        assert "kept" not in completed.output


def test_a_command_past_a_limit_is_reported_as_usual_and_the_next_one_runs(warm, tmp_path):
    assert warm(python("import time; time.sleep(60)"), tmp_path, timeout=0.3).timed_out
    assert "[...]" in warm(python("print('x' * 10**6)"), tmp_path).output
    assert warm(python("print('well')"), tmp_path) == sandbox.Completed(0, "well\n")


def test_no_process_or_folder_is_left(tmp_path):
    need_sandbox()
    before = set(psutil.Process().children(recursive=True))
    with warm_sandbox() as warm:
        assert warm(python("pass"), tmp_path).status == 0
        started = set(psutil.Process().children(recursive=True)) - before
    assert started
    _, left = psutil.wait_procs(started, timeout=2)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in left)
    assert not warm.folder.exists()
