"""Planted bugs are real faults, and only a repair of the source counts as solving one."""

import ast
import sys
from pathlib import Path

import pytest

from benchmarks import planted_bugs
from benchmarks.planted_bugs import Result, main, read_records, with_reply
from benchmarks.planted_bugs_set import Bug, faults, git, is_solved, project_with
from python_vibe.engines.base import Reply

VENV = Path(sys.prefix)
SOURCE = "def is_open(door):\n    return not door\n"


class Corrector:
    def generate(self, request, on_text):
        on_text(text := f"Here it is:\n```python\n{SOURCE}```")
        return Reply(text)

    def close(self):
        pass


def test_a_planted_bug_is_solved_by_its_source_alone_and_a_run_resumes(tmp_path, monkeypatch, capsys):
    repo, bugs, out = tmp_path / "doors", tmp_path / "bugs.jsonl", tmp_path / "bare"
    repo.mkdir()
    (repo / "doors.py").write_text(SOURCE)
    (repo / "test_doors.py").write_text("from doors import is_open\ndef test_open():\n    assert is_open(None)\n")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(repo, *arguments)
    main(["plant", str(bugs), str(repo), "--count", "1"])
    [bug] = read_records(bugs, Bug)
    assert (bug.wrong, bug.request.split()[0]) == ("    return door\n", "test_doors.py::test_open")
    assert "assert None" in bug.output
    assert not git(repo, "status", "--porcelain", "--ignored")

    with project_with(bug) as root:
        assert b"not door" not in git(root, "log", "-p")
        (root / "test_doors.py").write_text("def test_open():\n    pass\n")
        assert not is_solved(bug, root, VENV)

    monkeypatch.setattr(planted_bugs, "open_engine", lambda model: Corrector())
    for _ in range(2):
        main(["run", str(bugs), "bare", "--model", "any", "--out", str(out)])
    assert [result.solved for result in read_records(out / "results.jsonl", Result)] == [True]
    assert "+    return not door" in (out / f"{bug.name}.txt").read_text()
    assert "| bare | 1/1 100% (21-100) |" in capsys.readouterr().out


def test_every_operator_changes_one_line_into_other_valid_code():
    source = """def f(words, n):
    if not words and ("é" in words or n <= len(words) - 1):
        return max(n, 0), True, words[0].strip(), f"{n + 1}"
""".encode()
    lines = source.splitlines(keepends=True)
    found = list(faults(ast.parse(source).body[0], lines))
    assert len({fault.operator for fault in found}) == 13
    for fault in found:
        line = lines[fault.line - 1]
        wrong = source.replace(line, line[: fault.start] + fault.text.encode() + line[fault.end :])
        assert ast.dump(ast.parse(wrong)) != ast.dump(ast.parse(source))


@pytest.mark.parametrize(
    "reply",
    [
        "def size(self):\n  return 2",
        "```python\n    def size(self):\n      return 2\n```",
        "```py\nimport os\nclass Box:\n  @property\n  def size(self):\n    return 2\n```",
        "It was:\n```\ndef size(self):\n  return 1\n```\n```\nE error!\n```\nNow:\n```\ndef size(self):\n  return 2\n",
    ],
)
def test_a_bare_reply_replaces_the_function_in_any_usual_form(reply):
    source = "class Box:\n    @property\n    def size(self):\n        return 1\n\n    other = 3\n"
    assert with_reply(source, "Box.size", reply) == source.replace("        return 1", "      return 2")
    assert with_reply(source, "Box.size", "I see no bug.") == source
