"""A model's commands: the shell, and how what they change reaches the project."""

import os

import pytest

from python_vibe.project.commands import Commands
from python_vibe.project.history import undo
from python_vibe.project.workspace import Refused, Workspace
from python_vibe.safety import sandbox
from python_vibe.safety.allowlist import runs_tests, to_argv
from tests.support.cli import TOKEN
from tests.support.projects import Approving, contents, run_script, write_files
from tests.support.real import need_sandbox
from tests.support.scripted import act


@pytest.fixture
def root(tmp_path):
    need_sandbox()
    return write_files(tmp_path, {"pkg/a.py": "A = 1\n", "b.txt": "b\n", ".gitignore": "var/\n", "var/app.db": "rows"})


def told(root, line, **options):
    return run_script(root, act("run", Argv=line), max_steps=1, **options)[1][0]


def test_a_shell_lines_changes_are_approved_together_and_undone(root):
    (root / "b.txt").chmod(0o750)
    (root / "empty").mkdir()
    before, supervisor = contents(root), Approving()
    line = "mkdir made; rmdir empty; mv pkg lib && sed -i.bak s/1/2/ lib/a.py; rm b.txt lib/*.bak; cat lib/* | wc -l"
    result = told(root, line, supervisor=supervisor)
    assert result.split() == ["Exit", "0", "1", "Wrote", "lib/a.py", "Removed", "b.txt,", "pkg/a.py"]
    ((paths, diff, shrinks),) = supervisor.writes
    assert (paths, shrinks) == ("b.txt, lib/a.py, pkg/a.py", False) and "+A = 2\n" in diff and "-b\n" in diff
    assert sorted(os.listdir(root)) == [".gitignore", "lib", "made", "var"]
    undo(root)
    assert (contents(root), (root / "b.txt").stat().st_mode & 0o777) == (before, 0o750)
    assert sorted(os.listdir(root)) == [".gitignore", "b.txt", "empty", "pkg", "var"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("echo '(' >> pkg/a.py", "pkg/a.py (would not parse"),
        (f"printf 'KEY = \"%s%s\"' {TOKEN[:3]} {TOKEN[3:]} >> pkg/a.py", "pkg/a.py (PV002"),
        ("rm var/app.db", "var/ (ignored by git)"),
        ("head -c 5000000 /dev/zero > b.txt", "b.txt (too large to undo)"),
        ("mv b.txt var/c.txt", "b.txt (it was moved to where it cannot be kept"),
        ("mkdir .git; echo x > .git/config", ".git/ (private)"),
    ],
)
def test_a_change_that_cannot_be_taken_is_dropped_and_both_are_told(root, line, reason):
    before, supervisor, notes = contents(root), Approving(), []
    supervisor.on_note = notes.append
    assert f"Change not kept: {reason}" in told(root, line, supervisor=supervisor)
    assert reason in notes[0] and contents(root) == before


def test_changes_that_are_declined_or_out_of_scope_are_not_made(root):
    before = contents(root)
    assert "b.txt (not approved)" in told(root, "echo c >> b.txt", supervisor=Approving(writes=False))
    assert "outside the scope" in told(root, "cat b.txt >> b2.txt; mv pkg/a.py .; mkdir x", scope=root / "pkg")
    assert contents(root) == before and not (root / "x").exists()


def test_a_scope_that_git_ignores_can_be_changed(root):
    assert told(root, "echo more >> var/app.db", scope=root / "var") == "Exit 0\nWrote var/app.db"


def test_the_users_edits_meanwhile_are_neither_overwritten_nor_undone(root):
    commands = Commands(workspace := Workspace(root))
    completed = commands.run(to_argv("echo theirs | tee b.txt > c.txt", shell=True))
    commands.close()
    write_files(root, {"b.txt": "mine\n", "pkg/a.py": "A = 'mine'\n", "d.txt": "mine\n"})
    commands.take(proposal := commands.propose(completed.changes), lambda *_, **__: True)
    assert (workspace.changed, list(proposal.dropped)) == (["c.txt"], ["b.txt"])
    assert undo(root).restored == ["c.txt"]
    assert all("mine" in (root / name).read_text() for name in ("b.txt", "pkg/a.py", "d.txt"))


def test_a_command_does_not_stand_for_having_read_the_users_edit(root):
    commands = Commands(workspace := Workspace(root))
    workspace.read("b.txt")
    write_files(root, {"b.txt": "mine\n"})
    changes = commands.run(to_argv("echo more >> b.txt", shell=True)).changes
    commands.close()
    commands.take(commands.propose(changes), lambda *_, **__: True)
    with pytest.raises(Refused, match="Read it again"):
        workspace.prepare("b.txt", "b and c\n")


def test_no_test_run_changes_the_project(root):
    test = "import os\n\ndef test_it():\n    os.remove('b.txt')\n    open('var/app.db', 'w')\n"
    before = contents(write_files(root, {"test_it.py": test}))
    replies = act("run", Argv="uv run pytest -q 2>&1 | tail -1"), act("edit", Path="c.py", Content="C = 1")
    outcome, results = run_script(root, *replies, act("done", Summary="Done"))
    assert "1 passed" in results[0] and "b.txt (a test run changes nothing)" in results[0]
    assert (outcome.tests, contents(root)) == ("passed", before | {"c.py": b"C = 1\n"})


@pytest.mark.parametrize("line", ["pytest --snapshot-update", "pytest && rm a", "pytest > log", "ls; pytest"])
def test_a_line_that_does_more_than_test_is_an_ordinary_command(line):
    assert not runs_tests(to_argv(line, shell=True))


@pytest.mark.parametrize("line", ["pip install x", "uv add x", "cd pkg && uv pip install x"])
def test_installing_is_refused_with_advice(root, line):
    assert "Ask the user to install" in told(root, line)


@pytest.mark.parametrize("line", ["rm a.py", "python a.py | tee b", "python 'a.py", " "])
def test_with_no_sandbox_a_command_off_the_allow_list_is_not_even_offered(root, monkeypatch, line):
    monkeypatch.setattr(sandbox, "mechanism", lambda: None)
    supervisor = Approving()
    assert told(root, line, supervisor=supervisor).startswith("Error: ")
    assert not supervisor.commands
