import pytest

from python_vibe.console import exit_status
from python_vibe.errors import UsageError, UserError
from python_vibe.files import atomic_dir, atomic_file, write_atomic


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
