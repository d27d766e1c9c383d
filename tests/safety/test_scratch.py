"""The scratch copy: what a command meets in it, and what comes out of it, in every sandbox and with none."""

import os
import py_compile
import subprocess
import tempfile
import venv

import pytest

from python_vibe.safety import sandbox
from python_vibe.safety.allowlist import to_argv
from python_vibe.safety.sandbox import git_history, layout
from tests.support.projects import contents, write_files
from tests.support.real import need_program


@pytest.fixture
def root(scratch_home):
    files = {"pkg/a.py": "A = 1\n", "b.txt": "b\n", ".gitignore": "var/\n*.log\n", "var/app.db": "rows", ".env": "K=1"}
    return write_files(scratch_home / "my prøject", files)


def shell(root, line, **options):
    with sandbox.scratch_copy(root) as scratch:
        return scratch.run(to_argv(line, shell=True), **options)


def written(completed):
    return {path: change.after for path, change in completed.changes.files.items()}


def git(root, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    return subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True, text=True).stdout


def commit(root, files):
    git(write_files(root, files), "add", "-Af")
    git(root, "commit", "-qm", f"Change {', '.join(files)}")


def test_a_command_changes_only_the_copy_and_its_changes_come_back(any_form, root):
    before = contents(root)
    line = "echo x > var/app.db; echo x > run.log; echo x > .env; rm b.txt; mv pkg lib; pwd > new; ln -s new link"
    completed = shell(root, line)
    assert (completed.status, contents(root)) == (0, before)
    assert written(completed) == {"b.txt": None, "pkg/a.py": None, "lib/a.py": b"A = 1\n", "new": f"{root}\n".encode()}
    assert completed.changes.moved == {"lib/a.py": "pkg/a.py"}
    reasons = {"var/app.db": "ignored by git", "run.log": "ignored by git", ".env": "private", "link": "a link"}
    assert completed.changes.dropped == reasons


def test_hidden_files_look_absent(any_form, root):
    write_files(root, {"var/id_rsa": "x", "deploy/.ssh/id": "x", "real-settings": "x", ".git/config": "x"})
    write_files(root, {"deploy/pyvenv.cfg": ""})
    (root / "pkg/.env").symlink_to("../real-settings")
    found = shell(root, "find . -type f -o -type l | sort").output.split()
    assert found == ["./.gitignore", "./b.txt", "./deploy/pyvenv.cfg", "./pkg/a.py", "./var/app.db"]
    assert "FileNotFoundError" in shell(root, """python -Sc "open('.env')" """).output


def test_each_command_meets_the_project_as_it_is_now(any_form, root, monkeypatch):
    monkeypatch.setattr("python_vibe.safety.sandbox.mirror.TICK_NS", 0)
    with sandbox.scratch_copy(root) as scratch:
        scratch.run(to_argv(f"echo z > b.txt; rm -r pkg; ln -s '{root.parent}' pkg; mkdir -m 0 shut", shell=True))
        write_files(root, {"var/app.db": "more rows", "c/d.txt": "d"})
        (root / ".gitignore").unlink()
        second = scratch.run(to_argv("ls -A; cat b.txt pkg/a.py var/app.db c/d.txt", shell=True))
    assert second.output == "b.txt\nc\npkg\nvar\nb\nA = 1\nmore rowsd"
    assert second.changes == sandbox.Changes()
    assert not (root.parent / "a.py").exists()


def test_what_is_large_is_lent_and_not_copied(mechanism, root, monkeypatch):
    monkeypatch.setattr(layout, "IGNORED_WEIGHT", 100_000)
    write_files(root, {f"var/{kind}/{number}": "x" for kind in ("images", "mixed") for number in range(20)})
    write_files(root, {"var/mixed/token.json": "x", "pkg/huge.bin": ""})
    os.truncate(root / "pkg/huge.bin", 10**11)
    line = "cat var/images/7 var/mixed/7; ls var/mixed/t*; echo y > var/images/7; echo y > pkg/huge.bin; mv pkg lib"
    completed = shell(root, f"{line}; echo y > var/new && cat var/new")
    assert completed.output.startswith("xxls: ") and completed.output.endswith("\ny\n")
    assert ((root / "var/images/7").read_text(), (root / "pkg/huge.bin").stat().st_size) == ("x", 10**11)
    assert written(completed) == {"pkg/a.py": None, "lib/a.py": b"A = 1\n"}
    assert completed.changes.dropped["pkg/huge.bin"] == "too large to undo"


def test_a_folder_too_large_to_search_for_secrets_is_left_out(mechanism, root, monkeypatch):
    monkeypatch.setattr(layout, "IGNORED_WEIGHT", 100_000)
    monkeypatch.setattr(layout, "MAX_NAMES", 15)
    write_files(root, {f"var/images/{number}": "x" for number in range(20)})
    assert "var/images/ is too large for the sandbox" in shell(root, "ls var/images").output


def test_links_lead_into_the_copy(any_form, root):
    (root / "relative").symlink_to("b.txt")
    (root / "absolute").symlink_to(root / "b.txt")
    completed = shell(root, f"echo 1 >> relative; echo 2 >> absolute; echo 3 >> '{root}/b.txt'")
    assert (written(completed), completed.changes.dropped) == ({"b.txt": b"b\n1\n2\n3\n"}, {})
    assert (root / "b.txt").read_text() == "b\n"


HOOK = """import importlib.util, sys
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name == "hooked":
            return importlib.util.spec_from_file_location(name, {file!r})
sys.meta_path.append(Finder)
"""


def test_an_editable_install_imports_the_copy(any_form, root):
    venv.create(root / ".venv", symlinks=True)
    write_files(root, {"src/listed/__init__.py": "X = 'old'", "lib/__init__.py": "", "lib/inner.py": "X = 'old'"})
    hook = HOOK.format(file=str(root / "lib/__init__.py"))
    installed = {"a.pth": f"{root / 'src'}\nimport __editable___finder\n", "__editable___finder.py": hook}
    write_files(next(root.glob(".venv/lib/*/site-packages")), installed)
    check = "python -c 'import listed, hooked.inner; print(listed.X, hooked.inner.X)'"
    completed = shell(root, f"sed -i.log s/old/new/ src/listed/*.py lib/inner.py && cd pkg && uv run -q {check}")
    assert completed.output == "new new\n"


def test_an_installed_package_that_looks_upwards_finds_no_secret(any_form, root):
    venv.create(root / ".venv", symlinks=True)
    code = "import pathlib\nprint(any((up / '.env').exists() for up in pathlib.Path(__file__).parents))"
    write_files(next(root.glob(".venv/lib/*/site-packages")), {"loader.py": code})
    assert sandbox.run(["python", "-m", "loader"], root).output == "False\n"


def test_a_copy_that_is_swapped_for_a_link_is_not_followed(root, tmp_path, monkeypatch):
    monkeypatch.setattr(sandbox, "mechanism", lambda: None)
    write_files(tmp_path, {"kept": "kept"})
    completed = shell(root, f'for it in "$PWD" "$TMPDIR"; do mv "$it" "$it.old"; ln -s {tmp_path} "$it"; done')
    assert (completed.status, list(completed.changes.dropped)) == (0, ["everything"])
    assert contents(tmp_path) == {"kept": b"kept"}


def test_the_projects_bytecode_is_used_and_a_commands_is_thrown_away(any_form, root):
    py_compile.compile(root / "pkg/a.py", invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    with sandbox.scratch_copy(root) as scratch:
        for line in ("for it in pkg/__pycache__/*; do echo x > $it; done", "rm -r pkg/__pycache__"):
            assert scratch.run(to_argv(line, shell=True)).changes == sandbox.Changes()
            assert f".pyc matches {root}/pkg/a.py" in scratch.run(["python", "-Svc", "import pkg.a"]).output


def test_files_go_in_and_come_out_beside_the_project(any_form, root):
    script = b"import os, pkg.a, sys; open(sys.argv[1], 'w').write(f'{pkg.a.A} {os.path.exists(\"b.txt\")}')"
    with sandbox.scratch_copy(root) as scratch:
        options = {"inputs": {"go.py": script}, "outputs": ["report", "never"]}
        argv = ["python", "$TMPDIR/go.py", "$TMPDIR/report"]
        planted = scratch.run(argv, replaced={"pkg/a.py": b"A = 2\n", "b.txt": None, "t/new.py": b""}, **options)
        assert (planted.outputs, planted.changes) == ({"report": b"2 False"}, sandbox.Changes())
        assert scratch.run(argv, **options).outputs == {"report": b"1 True"}


def test_a_project_that_holds_the_temporary_folder_is_not_copied_into_itself(any_form, root, monkeypatch):
    (root / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(root / "tmp"))
    completed = shell(root, 'echo x > "$TMPDIR/t" && cat b.txt')
    assert (completed.output, completed.changes, os.listdir(root / "tmp")) == ("b\n", sandbox.Changes(), [])


def test_git_reads_all_but_what_is_hidden_and_writes_nothing(mechanism, root):
    need_program("git")
    git(root, "init", "-q")
    git(root, "remote", "add", "origin", "https://me:hunter2@example.com/x")
    commit(root, {".env": "A=hunter2", "old/secrets.json": "hunter2 too"})
    (root / "old/secrets.json").unlink()
    commit(root, {".env": "B=hunter2", "b.txt": "second\n"})
    git(root, "tag", "-am", "One", "v1")
    git(write_files(root, {".env": "stashed hunter2"}), "stash")
    git(write_files(root, {".env": "staged hunter2"}), "add", "-f", ".env")
    git(root, "reset", "-q")
    before = contents(write_files(root, {"b.txt": "third\n"}))
    read = shell(root, "git status --short && git describe && git log --format=%H -1 && git diff", git=True).output
    assert read.startswith(f" M b.txt\nv1\n{git(root, 'rev-parse', 'HEAD')}") and "-second\n+third" in read
    every = "git --no-replace-objects cat-file --batch-all-objects --batch"
    stored = 'grep -r hunter "$(git rev-parse --git-dir)"'
    history = shell(root, f"git show HEAD:.env && git log -p --all && {every}; git config -l; {stored}", git=True)
    assert history.output.startswith("[hidden]\n") and "+second" in history.output and "hunter2" not in history.output
    assert "Git can only read" in shell(root, "git add b.txt || git tag v2 || git config a.b c", git=True).output
    assert contents(root) == before


def test_git_shows_recent_history_of_a_subfolder_and_none_of_its_neighbours(mechanism, root, monkeypatch):
    need_program("git")
    monkeypatch.setattr(git_history, "MAX_COMMITS", 2)
    git(root, "init", "-q")
    for number in range(3):
        commit(root, {"pkg/a.py": f"A = {number}\n", "b.txt": f"neighbour {number}\n"})
    write_files(root, {"pkg/a.py": "A = 9\n"})
    completed = shell(root / "pkg", "git diff --name-only && git rev-list --count HEAD && git log -p", git=True)
    assert completed.output.startswith("pkg/a.py\n2\n") and "+A = 2" in completed.output
    assert "neighbour" not in completed.output
