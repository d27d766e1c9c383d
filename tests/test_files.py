import errno
import itertools
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from python_vibe.console import exit_status
from python_vibe.errors import UsageError, UserError
from python_vibe.files import atomic_dir, atomic_file, claimed, recover_dir, scratch_dir, write_atomic


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    write_atomic(tmp_path / "a", "old")
    with pytest.raises(RuntimeError), atomic_file(tmp_path / "a") as file:
        file.write(b"new")
        raise RuntimeError
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


def test_a_replaced_folder_keeps_what_we_did_not_write(tmp_path):
    for name in ("marker", "stale", "notes"):
        write_atomic(tmp_path / "out" / name, "old")
    with atomic_dir(tmp_path / "out", marker="marker", stale=["stale"]) as draft:
        (draft / "marker").write_text("new")
    assert {path.name: path.read_text() for path in tmp_path.glob("*/*")} == {"marker": "new", "notes": "old"}


@pytest.mark.parametrize(
    ("error", "status"), [(UserError("why"), 1), (UsageError("why"), 2), (FileNotFoundError(2, "why", "a.txt"), 1)]
)
def test_a_users_mistake_is_one_line_and_a_status(capsys, error, status):
    def command():
        raise error

    assert exit_status(command) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith("why")


def in_a_child(work) -> int:
    """The exit status of a forked process, which may end itself with os._exit as a kill would."""
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()
    return child.exitcode


def contents(folder) -> dict[str, str]:
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


def replace_folder(out):
    with atomic_dir(out, marker="marker", stale=["stale"]) as draft:
        (draft / "marker").write_text("new")


@pytest.mark.parametrize("next_comes", [recover_dir, replace_folder])
def test_a_kill_at_any_point_of_a_swap_leaves_the_old_folder_or_the_new(tmp_path, next_comes):
    old = {"marker": "old", "stale": "old", "notes/mine": "old"}
    new = {"marker": "new", "notes/mine": "old"}
    seen = []
    for point in itertools.count():
        out = tmp_path / str(point) / "my données"
        for name, text in old.items():
            write_atomic(out / name, text)

        def killed(out=out, left=iter(range(point))):  # noqa: B008
            changes = ("os.rename", "os.remove", "os.rmdir", "os.mkdir")
            sys.addaudithook(lambda event, _: event in changes and next(left, None) is None and os._exit(9))
            replace_folder(out)

        if in_a_child(killed) == 0:
            break
        next_comes(out)
        seen.append(contents(out))
        assert seen[-1] in (old, new)
        replace_folder(out)
        assert os.listdir(out.parent) == [out.name]
    assert new in seen
    assert (old in seen) == (next_comes is recover_dir)


def test_the_drafts_of_killed_writers_do_not_pile_up(tmp_path):
    out = tmp_path / ("é" * 120)

    def killed():
        with atomic_file(out):
            os._exit(9)

    assert [in_a_child(killed) for _ in range(3)] == [9, 9, 9]
    write_atomic(out, "whole")
    assert contents(tmp_path) == {out.name: "whole"}


def test_writers_that_wait_keep_each_others_work(tmp_path):
    out = tmp_path / "count"
    write_atomic(out, "")

    def add(_):
        with claimed(out, wait=True):
            write_atomic(out, out.read_text() + "x")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(20)))
    assert contents(tmp_path) == {"count": "x" * 20}


def test_a_second_writer_of_a_folder_is_refused_by_any_route(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "out")
    with atomic_dir(tmp_path / "out", marker="marker") as draft, ThreadPoolExecutor() as pool:
        (draft / "marker").write_text("first")
        assert "another command is writing" in str(pool.submit(replace_folder, tmp_path / "link").exception())
    assert contents(tmp_path / "out") == {"marker": "first"}


def test_a_full_disk_is_one_line_that_names_the_output(tmp_path, capsys):
    def command():
        with atomic_dir(tmp_path / "out", marker="marker") as draft, atomic_file(draft / "marker"):
            raise OSError(errno.ENOSPC, "No space left on device")

    assert exit_status(command) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"error: {tmp_path / 'out'}: the disk is full")
    assert not os.listdir(tmp_path)


def test_the_scratch_folders_of_killed_commands_are_cleared_and_live_ones_are_not(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def killed():
        with scratch_dir() as folder:
            (folder / "left").write_text("behind")
            os._exit(9)

    with scratch_dir() as folder:
        (folder / "mine").write_text("kept")
        assert in_a_child(killed) == 9
        with scratch_dir():
            assert [text for text in contents(tmp_path).values() if text] == ["kept"]
    assert not os.listdir(tmp_path)
