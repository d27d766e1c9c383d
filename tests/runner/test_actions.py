import pytest

from python_vibe.actions import PERFORM
from python_vibe.formats.protocol import ACTIONS
from python_vibe.project.outline import outline
from python_vibe.project.workspace import Workspace
from tests.support.projects import Approving, run_script, write_files
from tests.support.scripted import act

CORE = '''\
"""Example:
def not_real():
"""
LIMIT = 3


def add(a, b):
    return a + b


class Box:
    def size(self):
        return add(1, 2)
'''


@pytest.fixture
def root(tmp_path):
    files = {
        "pkg/core.py": CORE,
        "main.py": "from pkg.core import add\r\nprint(add(1, 2))  # caf\u00e9\r\n",
        "docs/notes.md": "added\n",
        "image.png": b"add\0",
        ".gitignore": "build/\n",
        "build/copy.py": CORE,
        ".env": "add=hidden\n",
        ".git/hook.py": "def add(): 'hidden'\n",
    }
    write_files(tmp_path, files)
    (tmp_path / "link.py").symlink_to(".env")
    return tmp_path


def result(root, name, **fields):
    return run_script(root, act(name, **fields), max_steps=1)[1][0]


def test_every_action_of_the_protocol_can_be_performed():
    assert list(PERFORM) == list(ACTIONS)


def test_map_ranks_imported_source_first(root):
    lines = result(root, "map").split("\n")
    assert lines[:2] == ["pkg/core.py: LIMIT, add(), Box {size}", "main.py"]
    assert sorted(lines[2:]) == [".gitignore", "docs/notes.md", "image.png"]
    assert result(root, "map", Path="docs") == "docs/notes.md"


@pytest.mark.parametrize("budget", [10, 40, 200])
def test_map_keeps_to_its_budget_and_cuts_the_least_used(tmp_path, budget):
    module = "".join(f"def function_{number}():\n    pass\n" for number in range(30))
    write_files(tmp_path, {f"pkg/m{number}.py": f"from .m42 import function_27\n{module}" for number in range(60)})
    text = outline(Workspace(tmp_path), budget=budget)
    assert len(text) <= budget * 3
    assert text.startswith("pkg/m42.py")
    assert text.endswith(f"({61 - len(text.splitlines())} more files)")
    assert ("function_27" in text.splitlines()[0]) == (budget > 10)


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("*.py", "main.py\npkg/core.py"),
        ("**/*.py", "main.py\npkg/core.py"),
        ("./pkg/*", "pkg/core.py"),
        ("docs", "docs/notes.md"),
        ("*.{md,png}", "docs/notes.md\nimage.png"),
        ("[!c]???.py", "main.py"),
        ("../*", "No matches"),
        (".env", "No matches"),
    ],
)
def test_glob(root, pattern, found):
    assert result(root, "glob", Pattern=pattern) == found


@pytest.mark.parametrize(
    ("fields", "places"),
    [
        ({"Query": "add(1, 2)"}, ["main.py:2", "pkg/core.py:13"]),
        ({"Query": "add("}, ["main.py:2", "pkg/core.py:7", "pkg/core.py:13"]),
        ({"Query": "^(def|class) [aB]"}, ["pkg/core.py:7", "pkg/core.py:11"]),
        ({"Query": "import add$"}, ["main.py:1"]),
        ({"Query": '"limit"'}, ["pkg/core.py:4"]),
        ({"Query": "caf\u00e9"}, ["main.py:2"]),
        ({"Query": "add", "Path": "docs"}, ["docs/notes.md:1"]),
        ({"Query": "add", "Path": "*.md"}, ["docs/notes.md:1"]),
    ],
)
def test_grep_takes_text_or_an_expression(root, fields, places):
    assert [line.partition(": ")[0] for line in result(root, "grep", **fields).split("\n")] == places


def test_grep_never_sees_private_files(root):
    assert result(root, "grep", Query="hidden") == "No matches"
    for path in (".env", "link.py", ".git"):
        assert "private" in result(root, "grep", Query="hidden", Path=path)


def test_grep_survives_an_explosive_expression_and_says_when_there_is_more(root):
    write_files(root, {"long.txt": ("a" * 5000 + "!\n") * 50})
    assert result(root, "grep", Query="^(a+)+$") == "No matches"
    assert result(root, "grep", Query="aaa").endswith("(and more)")


def test_locate_gives_the_definition_then_the_uses(root):
    definition, uses = result(root, "locate", Name="add()").split("\n\n")
    assert definition == "pkg/core.py:7-8\ndef add(a, b):\n    return a + b"
    assert [line.partition(": ")[0] for line in uses.split("\n")] == ["pkg/core.py:13", "main.py:1", "main.py:2"]
    assert result(root, "locate", Name="absent") == "No matches"


def test_locate_finds_one_class_s_method_among_many(tmp_path):
    write_files(tmp_path, {f"m{n:02}.py": f"class C{n}:\n    def go(self):\n        pass\n" for n in range(30)})
    assert result(tmp_path, "locate", Name="C27.go").startswith("m27.py:2-3\n")


def test_read_shows_lines_and_how_many_there_are(root):
    expected = "pkg/core.py:7-8 of 13\ndef add(a, b):\n    return a + b"
    assert result(root, "read", Path="pkg/core.py", Lines="7-8") == expected
    assert result(root, "read", Path=f"{root}/pkg/core.py:7-8") == expected
    assert result(root, "read", Path="main.py", Lines="9-12") == "Error: main.py has lines 1-2"
    assert result(root, "read", Path="core.py") == "Error: core.py does not exist. Did you mean pkg/core.py?"


def test_a_long_file_is_read_a_page_at_a_time(root):
    write_files(root, {"long.py": "x = 1\n" * 5000})
    assert result(root, "read", Path="long.py").startswith("long.py:1-1000 of 5000\n")


def test_edit_creates_and_patch_appends(root):
    assert result(root, "edit", Path="new/a.py", Content="x = 1") == "Wrote new/a.py"
    assert result(root, "patch", Path="new/a.py", Append="y = 2") == "Wrote new/a.py"
    assert (root / "new/a.py").read_text() == "x = 1\ny = 2\n"


def test_a_write_reports_only_new_undefined_names(root):
    write_files(root, {"a.py": "print(old)\n"})
    assert result(root, "patch", Path="a.py", Append="print(os.sep)").startswith("Wrote a.py\nUndefined: os ")


def test_run_gives_status_and_output_with_no_path_of_this_machine(root):
    write_files(root, {"bad.py": "print(object())\nraise SystemExit(__file__)\n"})
    assert result(root, "run", Argv="python 'bad.py'") == "Exit 1\n<object object at 0x>\nbad.py"


def test_a_skill_is_read_by_name_and_a_project_s_own_wins(root):
    assert "Annotate" in result(root, "skill", Name="type-hints")
    write_files(
        root, {".claude/skills/type-hints/SKILL.md": "\ufeff---\r\ndescription: >\r\n  Ours\r\n---\r\nUse attrs.\r\n"}
    )
    assert result(root, "skill", Name="Type-Hints") == "Use attrs."
    assert "type-hints" in result(root, "skill", Name="absent")


def test_plan_and_ask_let_the_run_go_on_when_answered(root):
    supervisor = Approving()
    supervisor.answer = {"Which?": "The first."}.get
    replies = act("plan", Summary="Look"), act("ask", Summary="Which?"), act("ask", Summary="Sure?")
    outcome, told = run_script(root, *replies, supervisor=supervisor)
    assert told == ["Go on", "The first."]
    assert (outcome.stop, outcome.summary, outcome.success) == ("asked", "Sure?", False)
