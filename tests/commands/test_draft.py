from tests.support.cli import TOKEN, CutOff, logged, need_sandbox, vibe
from tests.support.projects import contents, write_files

GOOD = "Here:\n```python\nprint(6 * 7)\n```"
BAD = "```python\nprint(6 / 0)\n```"


def test_the_script_alone_is_the_result(tmp_path):
    ran = vibe(tmp_path, "draft", "multiply", replies=[GOOD])
    assert (ran.status, ran.out, contents(tmp_path)) == (0, "print(6 * 7)\n", {})
    assert logged()[0].outcome == "unverified"


def test_a_failing_script_is_repaired_from_its_traceback_and_then_saved(tmp_path):
    need_sandbox()
    ran = vibe(tmp_path, "draft", "multiply", "--run", "--out", "tool.py", "--yes", replies=[BAD, GOOD])
    assert (ran.status, ran.out) == (0, "42\n")
    assert all(part in ran.prompts[1][-1]["content"] for part in ('"draft.py", line 1', "ZeroDivisionError"))
    assert contents(tmp_path) == {"tool.py": b"print(6 * 7)\n"}
    assert logged()[0].outcome == "success"


def test_there_is_only_one_repair_and_a_failing_script_is_not_saved(tmp_path):
    need_sandbox()
    ran = vibe(tmp_path, "draft", "multiply", "--run", "--out", "tool.py", "--yes", "--json", replies=[BAD, BAD, GOOD])
    assert (ran.status, ran.json["success"], ran.json["status"], len(ran.prompts)) == (1, False, 1, 2)
    assert contents(tmp_path) == {}


def test_a_script_can_import_the_project_and_its_changes_can_be_undone(tmp_path):
    need_sandbox()
    before = contents(write_files(tmp_path, {"names.py": "FILE = 'made.txt'\n"}))
    assert vibe(tmp_path, "draft", "go", "--run", "--yes", replies=["import names\nopen(names.FILE, 'w')"]).status == 0
    assert (tmp_path / "made.txt").exists()
    vibe(tmp_path, "undo")
    assert contents(tmp_path) == before


def test_without_approval_or_in_a_dry_run_nothing_is_run_or_saved(tmp_path):
    for flags, status in (
        (["--run"], 1),
        (["--out", "a.py"], 1),
        (["--run", "--out", "a.py", "--yes", "--dry-run"], 0),
    ):
        assert vibe(tmp_path, "draft", "go", *flags, replies=["open('made', 'w')"]).status == status
    assert contents(tmp_path) == {}


def test_a_refused_draft_is_never_printed(tmp_path):
    ran = vibe(tmp_path, "draft", "go", replies=[f"key = '{TOKEN}'"] * 2)
    assert (ran.status, ran.out) == (1, "")
    assert "PV002" in ran.err and TOKEN not in ran.err
    assert logged()[0].outcome == "refused"


def test_a_script_that_was_cut_off_is_not_passed_as_whole(tmp_path):
    assert vibe(tmp_path, "draft", "go", replies=[CutOff("```python\nprint(1)"), GOOD]).out == "print(6 * 7)\n"


def test_the_file_must_be_in_the_project(tmp_path):
    ran = vibe(tmp_path, "draft", "go", "--out", "../tool.py", "--yes", replies=[GOOD])
    assert (ran.status, ran.prompts) == (1, [])


def test_a_script_in_an_indented_block_is_found(tmp_path):
    reply = "1. Save this:\n   ```python\n   if True:\n       print(1)\n   ```\n2. Run it."
    assert vibe(tmp_path, "draft", "print 1", replies=[reply]).out == "if True:\n    print(1)\n"
