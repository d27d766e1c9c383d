import json
import stat

import pytest
from msgspec import msgpack

from python_vibe.errors import UserError
from python_vibe.files import state_dir
from python_vibe.project import shelves
from python_vibe.project.history import undo
from python_vibe.project.workspace import Workspace
from tests.support.projects import contents, write_files


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path / "project", {"a.txt": "a0\r\n", "b.txt": "b0\n"})


def run(root, files, workspace=None):
    workspace = workspace or Workspace(root)
    for path, text in files.items():
        workspace.commit(workspace.prepare(path, text))
    return workspace


def journal():
    return max(state_dir().rglob("run.json"))


def test_whole_runs_are_undone_several_deep(root):
    states = [contents(root)]
    run(root, {"a.txt": "a2\n"}, run(root, {"a.txt": "a1\n", "new/deep/c.txt": "c1\n"}))
    states.append(contents(root))
    run(root, {"a.txt": "a3\n", "b.txt": "b3\n"})
    assert undo(root).restored == ["a.txt", "b.txt"]
    assert contents(root) == states.pop()
    assert undo(root).restored == ["a.txt", "new/deep/c.txt"]
    assert contents(root) == states.pop()
    assert not (root / "new").exists()
    with pytest.raises(UserError, match="Nothing to undo"):
        undo(root)


def test_backups_are_private_and_outside_the_project(root):
    run(root, {"a.txt": "a1\n"})
    assert sorted(contents(root)) == ["a.txt", "b.txt"]
    assert {stat.S_IMODE(file.stat().st_mode) for file in journal().parent.iterdir()} == {0o600}


def test_later_edits_are_kept_and_so_is_their_backup(root):
    run(root, {"a.txt": "a1\n", "b.txt": "b1\n", "c.txt": "c1\n"})
    write_files(root, {"a.txt": "mine\n", "c.txt": "mine too\n"})
    undone = undo(root)
    assert (undone.restored, undone.kept) == (["b.txt"], ["a.txt", "c.txt"])
    assert contents(root) == {"a.txt": b"mine\n", "b.txt": b"b0\n", "c.txt": b"mine too\n"}
    assert undone.backups["a.txt"].read_bytes() == b"a0\r\n"


def test_an_edit_between_two_writes_of_one_run_is_kept(root):
    workspace = run(root, {"b.txt": "b1\n"})
    write_files(root, {"b.txt": "mine\n"})
    workspace.read("b.txt")
    run(root, {"b.txt": "mine and b2\n"}, workspace)
    undo(root)
    assert (root / "b.txt").read_text() == "mine\n"


def test_undo_does_not_write_through_a_later_link(root, tmp_path):
    run(root, {"b.txt": "b1\n"})
    (root / "b.txt").rename(tmp_path / "moved.txt")
    (root / "b.txt").symlink_to(tmp_path / "moved.txt")
    assert undo(root).kept == ["b.txt"]
    assert (tmp_path / "moved.txt").read_text() == "b1\n"


@pytest.mark.parametrize("survived", range(9))
def test_a_crash_at_any_write_of_a_run_or_its_undo_loses_nothing(root, monkeypatch, survived):
    before = contents(root)
    renames = iter(range(survived))
    replace = type(root).replace

    def crashing(path, target):
        if next(renames, None) is None:
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(type(root), "replace", crashing)
        run(root, {"a.txt": "a1\n", "b.txt": "b1\n"})
        undo(root)
        raise KeyboardInterrupt
    if contents(root) != before:
        assert not undo(root).kept
    assert contents(root) == before


def test_the_snapshot_of_a_run_that_0_4_left_when_killed_is_used(root):
    folder = shelves.new_folder(root, "undo")
    snapshot = {"a.txt": (b"older\n", 0o644), "b.txt": (b"b0\n", 0o644), "gone.sh": (b"exit\n", 0o750)}
    write_files(folder, {"run.json": '{"version":1,"steps":[],"folders":[]}', "snapshot": msgpack.encode(snapshot)})
    undone = undo(root)
    assert (undone.restored, undone.backups["a.txt"].read_bytes()) == (["gone.sh"], b"older\n")
    assert stat.S_IMODE((root / "gone.sh").stat().st_mode) == 0o750


def test_projects_have_their_own_histories(root, tmp_path):
    run(root, {"a.txt": "a1\n"})
    with pytest.raises(UserError, match="Nothing to undo"):
        undo(tmp_path)


def test_only_the_latest_runs_are_kept(root, monkeypatch):
    monkeypatch.setattr(shelves, "KEPT_RUNS", 3)
    for number in range(1, 6):
        run(root, {"b.txt": f"b{number}\n"})
    assert len(list(state_dir().rglob("run.json"))) == 3


def test_a_version_one_journal_opens_and_a_later_one_asks_for_an_upgrade(root):
    run(root, {"c.txt": "abc"})
    step = {
        "path": "c.txt",
        "before": None,
        "after": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
    }
    journal().write_text(json.dumps({"version": 99, "steps": "another shape"}))
    with pytest.raises(UserError, match="Upgrade"):
        undo(root)
    journal().write_text(json.dumps({"version": 1, "steps": [step]}))
    assert undo(root).restored == ["c.txt"]


def test_a_damaged_backup_undoes_nothing(root):
    run(root, {"a.txt": "a1\n", "b.txt": "b1\n"})
    next(file for file in journal().parent.iterdir() if file.read_bytes() == b"b0\n").write_text("junk")
    after = contents(root)
    with pytest.raises(UserError, match="damaged"):
        undo(root)
    assert contents(root) == after
