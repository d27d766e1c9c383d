import os
import stat

import pytest

from python_vibe.errors import UserError
from python_vibe.project.workspace import Blocked, Refused, Workspace
from tests.support.projects import contents, write_files


@pytest.fixture
def root(tmp_path):
    files = {"a.py": "x = 1\n", "pkg/b.py": "y = 1\n", ".env": "A=1\n", ".git/config": "[core]\n"}
    write_files(tmp_path, {"outside.py": "z = 1\n"})
    root = write_files(tmp_path / "project", files)
    for link, target in {"out.py": "../outside.py", "up": "..", "env.txt": ".env", "store": ".git"}.items():
        (root / link).symlink_to(target)
    return root


def write(workspace, path, text):
    workspace.commit(workspace.prepare(path, text))


@pytest.mark.parametrize(
    "path",
    [
        *("../outside.py", "out.py", "up/outside.py", "up/new.py", "pkg/../../outside.py", "..\\outside.py"),
        *(".env", ".ENV", "env.txt", "pkg/../.env", "pkg/Server.PEM", ".env.", "a\0b", "a\nb"),
        *(".git/config", ".GIT/config", "store/config", "store/hooks/pre-commit", "pkg/.git/x", ".git./config"),
    ],
)
def test_outside_and_private_files_are_neither_read_nor_written(root, path):
    workspace = Workspace(root)
    for use in (workspace.read, workspace.files, lambda path: workspace.prepare(path, "a = 2\n")):
        with pytest.raises(Refused, match=r"outside|private|not a path"):
            use(path)


def test_links_and_private_files_are_not_listed(root):
    assert Workspace(root).files() == ["a.py", "pkg/b.py"]


def test_a_write_through_an_inner_link_keeps_the_link(root):
    (root / "alias.py").symlink_to("a.py")
    write(Workspace(root), "alias.py", "x = 2\n")
    assert (root / "alias.py").is_symlink()
    assert (root / "a.py").read_text() == "x = 2\n"


def test_scope_limits_reading_and_writing(root):
    workspace = Workspace(root, root / "pkg")
    assert workspace.files() == workspace.files(".") == ["pkg/b.py"]
    for use in (workspace.read, lambda path: workspace.prepare(path, "x = 2\n")):
        with pytest.raises(Refused, match="outside the scope, pkg"):
            use("a.py")


@pytest.mark.parametrize(("folder", "scope"), [("nowhere", None), (".git", None), (".", ".."), (".", "a.py")])
def test_a_bad_root_or_scope_is_one_clear_error(root, folder, scope):
    with pytest.raises(UserError, match=r"--root|--scope"):
        Workspace(root / folder, scope)


def test_gitignore_is_honoured_at_every_level(tmp_path):
    names = ["a.py", "x.log", "keep.log", "build/c.py", "sub/d.py", "sub/gen.py", "sub/y.log", "sub/top.py", "top.py"]
    write_files(tmp_path, dict.fromkeys([*names, "env/pyvenv.cfg", "env/lib.py", "__pycache__/a.pyc", ".git/HEAD"], ""))
    write_files(tmp_path, {".gitignore": "\ufeff*.log\r\n!keep.log\r\n!\r\nbuild/\r\n/top.py\r\n[z-a]\r\nsub/d.py\r\n"})
    write_files(tmp_path, {"sub/.gitignore": "gen.py\n!y.log\n"})
    inner = [".gitignore", "top.py", "y.log"]
    assert Workspace(tmp_path).files() == [".gitignore", "a.py", "keep.log", *(f"sub/{name}" for name in inner)]
    assert Workspace(tmp_path).files("sub") == [f"sub/{name}" for name in inner]
    assert Workspace(tmp_path / "sub").files() == inner
    assert Workspace(tmp_path / "build").files() == ["c.py"]


@pytest.mark.parametrize(
    ("path", "text"),
    [("a.py", "def f(:\n"), ("a.py", "return 1\n"), ("B.PY", "x =\n"), ("c.json", "{"), ("d.toml", "a =")],
)
def test_the_result_must_parse(root, path, text):
    with pytest.raises(Refused, match="would not parse"):
        Workspace(root).prepare(path, text)


def test_json_with_comments_can_still_be_edited(root):
    write_files(root, {"s.json": "// note\n{}\n"})
    assert "+// other" in Workspace(root).prepare("s.json", "// other\n{}\n").diff


def test_the_guard_checks_every_write(root):
    with pytest.raises(Blocked, match="PV001"):
        Workspace(root).prepare("a.py", "")


@pytest.mark.parametrize("data", [b"\x89PNG\0\0", "text".encode("utf-16"), b"caf\xe9\n"])
def test_only_text_files_are_written(root, data):
    write_files(root, {"thing": data})
    with pytest.raises(Refused, match="UTF-8"):
        Workspace(root).prepare("thing", "text\n")


def test_folders_pipes_and_read_only_files_are_refused(root):
    os.mkfifo(root / "pipe")
    (root / "a.py").chmod(0o444)
    for path, reason in {"pipe": "not a file", "pkg": "not a file", "a.py": "read-only", "a.py/x": "cannot"}.items():
        with pytest.raises(Refused, match=reason):
            Workspace(root).prepare(path, "x = 2\n")


@pytest.mark.parametrize(
    "data",
    [
        b"a = 1\r\nb = 'old'\r\n",
        b"a = 1\rb = 'old'\r",
        b"a = 1\r\nb = 'old'\nc = 3\r\n",
        b"a = 1\r\nc = 3\nd = 4\r\nb = 'old'\r\ne = 5\n\x0c\nf = 6\r\n",
        b"\xef\xbb\xbfb = 'old \xc3\xa9'",
        b"# coding: latin-1\nb = 'old \xe9'\n",
    ],
)
def test_line_ends_encoding_and_mode_are_kept(root, data):
    write_files(root, {"a.py": data})
    (root / "a.py").chmod(0o775)
    workspace = Workspace(root)
    write(workspace, "a.py", workspace.read("a.py").replace("old", "new"))
    assert (root / "a.py").read_bytes() == data.replace(b"old", b"new")
    assert stat.S_IMODE((root / "a.py").stat().st_mode) == 0o775


@pytest.mark.parametrize("text", ["# coding: latin-1\nb = '\u4e16'\n", "b = '\xe9'\n"])
def test_text_that_the_encoding_would_spoil_is_refused(root, text):
    write_files(root, {"a.py": b"# coding: latin-1\nb = '\xe9'\n"})
    with pytest.raises(Refused):
        Workspace(root).prepare("a.py", text)


def test_a_file_whose_other_lines_would_change_in_saving_is_refused(root):
    write_files(root, {"a.py": b"# coding: cp932\nx = 1  # \x87\x90\ny = 1\n"})
    workspace = Workspace(root)
    with pytest.raises(Refused, match="would not survive"):
        workspace.prepare("a.py", workspace.read("a.py").replace("y = 1", "y = 2"))


def test_only_python_has_coding_lines(root):
    write_files(root, {"notes.md": "# Vibe coding: notes\né\n"})
    assert Workspace(root).read("notes.md") == "# Vibe coding: notes\né\n"


def test_a_root_may_have_any_kind_of_space_in_its_name(tmp_path):
    assert Workspace(write_files(tmp_path / "my\u3000own\xa0é", {"a b.py": ""})).files() == ["a b.py"]


def test_a_rewrite_below_two_thirds_is_flagged(root):
    write_files(root, {"a.py": "x = 1\n" * 9})
    assert [Workspace(root).prepare("a.py", "x = 1\n" * count).shrinks for count in (6, 5)] == [False, True]


def test_a_file_changed_since_it_was_read_is_not_overwritten(root):
    workspace = Workspace(root)
    workspace.read("a.py")
    change = workspace.prepare("a.py", "x = 2\n")
    (root / "a.py").write_text("x = 9\n")
    for use in (lambda: workspace.commit(change), lambda: workspace.prepare("a.py", "x = 2\n")):
        with pytest.raises(Refused, match="changed by someone else"):
            use()
    assert workspace.read("a.py") == "x = 9\n"
    write(workspace, "a.py", "x = 2\n")


def test_a_folder_swapped_for_a_link_during_approval_is_not_followed(root):
    workspace = Workspace(root)
    change = workspace.prepare("later/new.py", "x = 2\n")
    (root / "later").symlink_to("..")
    with pytest.raises(Refused, match="outside"):
        workspace.commit(change)


def test_a_dry_run_sees_its_own_writes_and_touches_nothing(root, scratch_home):
    before = contents(root)
    workspace = Workspace(root, dry_run=True)
    write(workspace, "new/c.py", "z = 1\n")
    assert workspace.read("new/c.py") == "z = 1\n"
    assert workspace.files("new") == ["new/c.py"]
    assert workspace.diff() == "--- /dev/null\n+++ b/new/c.py\n@@ -0,0 +1 @@\n+z = 1\n"
    assert contents(root) == before
    assert not contents(scratch_home)


def test_stale_bytecode_goes_with_the_old_source(root):
    write_files(root, {"__pycache__/a.cpython-311.pyc": "", "__pycache__/ab.cpython-311.pyc": ""})
    write(Workspace(root), "a.py", "x = 2\n")
    assert os.listdir(root / "__pycache__") == ["ab.cpython-311.pyc"]


def test_what_the_repository_excludes_for_itself_is_not_listed(tmp_path):
    write_files(tmp_path, {".git/info/exclude": "/app/mine.py\n", "app/mine.py": "", "app/main.py": ""})
    assert (Workspace(tmp_path).files(), Workspace(tmp_path / "app").files()) == (["app/main.py"], ["main.py"])


@pytest.mark.parametrize("path", ["~/a.py", "C:\\a.py", "folder/"])
def test_a_path_that_means_something_else_makes_no_odd_file(tmp_path, path):
    with pytest.raises(Refused):
        Workspace(tmp_path).prepare(path, "x = 1\n")
