import subprocess

import pytest

from tests.support.cli import DONE, FIX, FIXED, MATHY, vibe
from tests.support.projects import write_files
from tests.support.real import need_program
from tests.support.scripted import act

MIDDLE = "\n\nA = 1\n\n\nB = 1\n\n\nC = 1\n"


def git(root, *arguments):
    return subprocess.run([need_program("git"), *arguments], cwd=root, capture_output=True, check=True).stdout.decode()


@pytest.fixture
def empty(tmp_path, scratch_home):
    write_files(scratch_home, {".gitconfig": "[user]\nname = Test\nemail = test@example.invalid\n"})
    git(tmp_path, "init")
    return tmp_path


@pytest.fixture
def root(empty):
    write_files(empty, {"mathy.py": MATHY + MIDDLE, "other.py": "x = 1\n"})
    git(empty, "add", ".")
    git(empty, "commit", "-m", "Start")
    return empty


def chat(root, *lines, replies):
    return vibe(root, "chat", "--yes", replies=replies, typed="\n".join(lines))


def test_the_users_staged_and_unstaged_work_stays_as_it_is_even_in_the_same_file(root):
    staged = MIDDLE.replace("B = 1", "B = 2")
    unstaged = staged.replace("C = 1", "C = 2")
    write_files(root, {"mathy.py": MATHY + staged, "other.py": "x = 2\n"})
    git(root, "add", ".")
    write_files(root, {"mathy.py": MATHY + unstaged, "untracked.py": ""})
    ran = chat(root, "edit: fix add", "commit:", replies=[FIX, DONE, '"Make add add"\n\nBecause.'])
    assert ran.status == 0, ran.err
    assert git(root, "show", "--format=%s", "--name-only").split() == ["Make", "add", "add", "mathy.py"]
    assert git(root, "show", "HEAD:mathy.py") == FIXED + MIDDLE
    assert git(root, "show", ":mathy.py") == FIXED + staged
    assert (root / "mathy.py").read_text() == FIXED + unstaged
    assert git(root, "status", "--short") == "MM mathy.py\nM  other.py\n?? untracked.py\n"


def test_a_change_that_rests_on_the_users_own_is_not_committed(root):
    write_files(root, {"other.py": "x = 2\n"})
    patch = act("patch", Path="other.py", Find="x = 2", Replace="x = 3")
    ran = chat(root, "edit: raise x", "commit: Raise x", replies=[patch, DONE])
    assert ran.status == 1 and "uncommitted work of yours" in ran.err
    assert (git(root, "log", "--format=%s"), git(root, "status", "--short")) == ("Start\n", " M other.py\n")


def test_an_undone_change_is_left_out_and_nothing_is_committed_twice(root):
    second = act("patch", Path="mathy.py", Find="C = 1", Replace="C = 2")
    ran = chat(
        root, "edit: fix add", "edit: C", "/undo", "commit: Fix", "commit: Again", replies=[FIX, DONE, second, DONE]
    )
    assert "nothing that is left to commit" in ran.err
    assert (git(root, "log", "--format=%s"), git(root, "status", "--short")) == ("Fix\nStart\n", "")


def test_a_first_commit_from_a_subfolder_keeps_gits_line_end_rules(empty):
    git(empty, "config", "core.autocrlf", "true")
    (empty / "my app").mkdir()
    create = act("edit", Path="é [1].py", Content="x = 1")
    assert chat(empty / "my app", "create: it", "commit:", replies=[create, DONE, "", ""]).status == 0
    assert (git(empty, "log", "--format=%s"), git(empty, "show", "HEAD:my app/é [1].py")) == ("Create it\n", "x = 1\n")
    write_files(empty, {"mathy.py": MATHY.replace("\n", "\r\n")})
    git(empty, "add", ".")
    git(empty, "commit", "-m", "Add")
    assert chat(empty, "edit: fix add", "commit: Fix", replies=[FIX, DONE]).status == 0
    assert (git(empty, "show", "HEAD:mathy.py"), git(empty, "status", "--short")) == (FIXED, "")


@pytest.mark.parametrize("hook", [".git/hooks/pre-commit", ".git/hooks/post-index-change"])
def test_hooks_need_a_person_since_they_run_outside_the_sandbox(root, hook):
    write_files(root, {hook: "#!/bin/sh\ntouch hooked\n"})
    (root / hook).chmod(0o755)
    assert chat(root, "edit: fix add", "commit: Fix", replies=[FIX, DONE]).status == 1
    assert not (root / "hooked").exists() and git(root, "log", "--format=%s") == "Start\n"
