"""Writes that must not go astray, and writes that must not be refused."""

import json

import pytest

from python_vibe.project.patching import replace
from python_vibe.project.rules import Blocked, Refused
from python_vibe.project.workspace import Workspace
from tests.support.cli import TOKEN
from tests.support.projects import run_script, write_files
from tests.support.scripted import act

DONE = act("done", Summary="Done.")
OUTPUT = {"name": "stdout", "output_type": "stream", "text": ["7\n"]}
CELLS = [
    {"cell_type": "markdown", "id": "a", "metadata": {}, "source": ["# Café\n", "# %% not a mark\n"]},
    {"cell_type": "code", "id": "b", "metadata": {"x": 1}, "outputs": [OUTPUT], "source": ["n = 7\n", "print(n)"]},
]
NOTEBOOK = json.dumps(
    {"cells": CELLS, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}, indent=1, ensure_ascii=False
)


def told(root, *replies):
    return run_script(root, *replies, max_steps=len(replies))[1]


@pytest.mark.parametrize(
    ("path", "text", "find", "new"),
    [
        ("a.py", "wait = 5 * 60\n", "wait = 5", "wait = 9"),
        ("a.py", "f(wait=5 * 60)\n", "wait=5", "wait=9"),
        ("a.py", "def f():\n    return a - b + c\n", "return a - b", "return a + d"),
        ("a.yml", "wait: 5 minutes\n", "wait: 5", "wait: 9"),
        ("a.py", "# once loud = True\nloud: bool = True\n", "loud = True", "loud = False"),
        ("a.py", '"""Call go(1) first."""\ngo( 1 )\n', "go(1)", "go(2)"),
        ("a.toml", "# loud = true\n", "loud = true", "loud = false"),
    ],
)
def test_a_match_that_misreads_a_line_is_refused_with_that_line(path, text, find, new):
    with pytest.raises(Refused, match=r"Copy whole lines.*\n.*\n.*" + find[:2]):
        replace(path, text, find, new)


@pytest.mark.parametrize(
    ("text", "find", "new"),
    [
        ("wait = 5  # seconds\n", "wait = 5", "wait = 9"),
        ("f(wait=5, n=1)\n", "wait=5", "wait=9"),
        ("wait = 5 * 60\n", "wait = 5", "pause = 5"),
        ("x = 1  # teh count\n", "teh count", "the count"),
        ("x = '#' + go(1)\n", "go(1)", "go(2)"),
    ],
)
def test_other_parts_of_a_line_are_replaced(text, find, new):
    assert replace("a.py", text, find, new) == text.replace(find, new)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_notebook_is_read_and_patched_as_cells_and_keeps_the_rest(tmp_path, end):
    write_files(tmp_path, {"a.ipynb": NOTEBOOK.replace("\n", end)})
    patch = act("patch", Path="a.ipynb", Find="print(n)", Replace='print("n:", n)')
    read, found, _ = told(tmp_path, act("read", Path="a.ipynb"), act("grep", Query="n = 7"), patch)
    assert read == "a.ipynb:1-8\n# %% [markdown]\n# Café\n## %% not a mark\n\n\n# %%\nn = 7\nprint(n)"
    assert found == "a.ipynb:7: n = 7"
    expected = NOTEBOOK.replace("print(n)", r"print(\"n:\", n)").replace("\n", end)
    assert (tmp_path / "a.ipynb").read_bytes() == expected.encode()


def test_cells_can_be_added_and_a_notebook_made(tmp_path):
    write_files(tmp_path, {"a.ipynb": NOTEBOOK})
    told(tmp_path, act("patch", Path="a.ipynb", Append="\n# %%\nn + 1"), act("edit", Path="b.ipynb", Content="x = 1"))
    *old, new = json.loads((tmp_path / "a.ipynb").read_text())["cells"]
    assert (old, new["source"], new["outputs"], len(new["id"])) == (CELLS, ["n + 1"], [], 8)
    assert json.loads((tmp_path / "b.ipynb").read_text())["cells"][0]["source"] == ["x = 1"]


@pytest.mark.parametrize(("name", "advice"), [("a.ipynb", "as cells"), ("b.ipynb", "valid JSON")])
def test_broken_json_is_never_saved_as_a_notebook(tmp_path, name, advice):
    with pytest.raises(Refused, match=advice):
        Workspace(write_files(tmp_path, {"a.ipynb": NOTEBOOK})).prepare(name, '{"cells": [')


def test_a_command_cannot_break_a_notebook_either(tmp_path):
    workspace, before = Workspace(write_files(tmp_path, {"a.ipynb": NOTEBOOK})), NOTEBOOK.encode()
    with pytest.raises(Refused, match="no longer a notebook"):
        workspace.prepare_bytes("a.ipynb", before, before.replace(b"print(n)", b'print("n")'), check_text=True)


@pytest.mark.parametrize("order", ["fg", "gf"])
def test_two_syntax_errors_are_fixed_one_at_a_time_and_half_is_no_success(tmp_path, order):
    write_files(tmp_path, {"a.py": "def f()\n    pass\n\n\ndef g()\n    pass\n"})
    first, second = (act("patch", Path="a.py", Find=f"def {name}()", Replace=f"def {name}():") for name in order)
    botched = act("patch", Path="a.py", Find="def f()", Replace="def f(:")
    outcome, results = run_script(tmp_path, botched, first, DONE, second, DONE)
    assert ["would not parse" in results[0], "still does not" in results[1], "not parse" in results[2]] == [True] * 3
    assert outcome.success


@pytest.mark.parametrize("value", ["hunter2hunter2", "Str0ng!Passw0rd", "sk-test-1234567890abcdef"])
def test_a_dummy_credential_is_allowed_only_in_tests(tmp_path, value):
    workspace, line = Workspace(tmp_path), f'password = "{value}"\n'
    assert workspace.prepare("tests/conftest.py", line).after == line.encode()
    with pytest.raises(Blocked, match="PV002"):
        workspace.prepare("app.py", line)


@pytest.mark.parametrize("value", [TOKEN, "Zx9kQ2vLm8Rt4YbN7cWs6Hp"])
def test_what_may_be_a_real_secret_is_blocked_in_tests_too(tmp_path, value):
    with pytest.raises(Blocked, match="plain dummy"):
        Workspace(tmp_path).prepare("test_a.py", f'api_key = "{value}"\n')
