import os
import shlex
import signal
import subprocess
import sys
import time

import pytest

from python_vibe.cli import COMMANDS, build_parser, main
from python_vibe.safety import sandbox
from tests.support.cli import DONE, FIX, FIXED, MATHY, TESTS, finish, logged, need_sandbox, terminal, vibe
from tests.support.projects import contents, write_files
from tests.support.real import REPO
from tests.support.scripted import act

SHRINK = act("edit", Path="mathy.py", Content="add = sum")
TOUCH = act("run", Argv="""python -c "open('made.txt', 'w')" """.strip())


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path, {"mathy.py": MATHY})


def test_a_verified_fix_is_reported_logged_and_undone(root):
    need_sandbox()
    before = contents(write_files(root, {"test_mathy.py": TESTS}))
    ran = vibe(root, "run", "fix add", "--yes", "--json", replies=[FIX, DONE])
    assert (ran.status, ran.json["success"], ran.json["tests"], ran.json["changed"]) == (
        0,
        True,
        "passed",
        ["mathy.py"],
    )
    assert "+    return a + b" in ran.err and "$ python" in ran.err
    assert contents(root) == before | {"mathy.py": FIXED.encode()}
    assert [(trace.source, trace.outcome) for trace in logged()] == [("python-vibe", "success")]
    assert vibe(root, "undo").out == "Restored mathy.py\n"
    assert contents(root) == before


def test_a_false_claim_fails_and_is_not_printed_as_the_result(root):
    ran = vibe(root, "run", "fix add", "--yes", replies=[DONE] * 5)
    assert (ran.status, ran.out) == (1, "")
    assert "Not done" in ran.err
    assert logged()[0].outcome != "success"


def test_a_change_without_tests_says_that_none_ran(root):
    ran = vibe(root, "run", "fix", "add", "--yes", replies=[FIX, DONE])
    assert (ran.status, ran.out) == (0, "All fixed\n")
    assert "No tests were run" in ran.err


def test_with_no_terminal_and_no_yes_nothing_is_written_or_run(root):
    ran = vibe(root, "run", "fix add", replies=[TOUCH, FIX, DONE], typed="y\ny\n")
    assert ran.status == 1 and "--yes" in ran.err
    assert contents(root) == {"mathy.py": MATHY.encode()}


def test_yes_does_not_approve_a_shrinking_rewrite(root):
    assert vibe(root, "run", "fix add", "--yes", replies=[SHRINK, DONE]).status == 1
    assert (root / "mathy.py").read_text() == MATHY


def test_yes_does_not_approve_a_command_outside_a_sandbox(root, monkeypatch):
    monkeypatch.setattr(sandbox, "mechanism", lambda: None)
    ran = vibe(root, "run", "fix add", "--yes", replies=[TOUCH, FIX, DONE])
    assert "No sandbox" in ran.err
    assert contents(root) == {"mathy.py": FIXED.encode()}


def test_a_dry_run_prints_the_diff_and_changes_nothing(root):
    ran = vibe(root, "run", "fix add", "--yes", "--dry-run", replies=[TOUCH, FIX, DONE])
    assert ran.status == 0 and ran.out.startswith("--- a/mathy.py\n")
    assert contents(root) == {"mathy.py": MATHY.encode()}


def test_a_question_never_writes_even_with_yes(root):
    ran = vibe(root, "ask", "what is [mathy.py]?", "--yes", replies=[FIX, TOUCH, act("done", Summary="It subtracts")])
    assert (ran.status, ran.out) == (0, "It subtracts\n")
    assert "return a - b" in ran.prompts[0][1]["content"]
    assert contents(root) == {"mathy.py": MATHY.encode()}


def test_a_model_that_fails_midway_leaves_a_log_and_a_way_back(root):
    ran = vibe(root, "run", "fix add", "--yes", replies=[FIX])
    assert ran.status == 1 and "Changed so far: mathy.py" in ran.err
    assert logged()[0].outcome == "interrupted"


def test_undo_leaves_a_later_edit_alone_and_says_so(root):
    vibe(root, "run", "fix add", "--yes", replies=[FIX, DONE])
    write_files(root, {"mathy.py": "mine = 1\n"})
    ran = vibe(root, "undo", "--json")
    assert (ran.status, ran.json["kept"], (root / "mathy.py").read_text()) == (1, ["mathy.py"], "mine = 1\n")


def test_map_outlines_the_scope(root):
    write_files(root, {"pkg/shop.py": "class Cart:\n    pass\n"})
    assert vibe(root, "map", "--scope", "pkg").out == "pkg/shop.py: Cart\n"


def test_at_a_terminal_a_person_sees_a_coloured_diff_and_decides(root):
    with terminal(root, "run", "fix add", replies=[SHRINK, FIX, DONE]) as child:
        child.expect_exact("Write mathy.py? [y/N]")
        child.sendline("")
        child.expect_exact("\x1b[32m+    return a + b")
        child.expect_exact("[y/N/all]")
        assert (root / "mathy.py").read_text() == MATHY
        child.sendline("y")
        assert finish(child) == 0
    assert (root / "mathy.py").read_text() == FIXED


def test_text_from_the_model_or_a_file_cannot_steer_the_terminal(root):
    nasty = "\x1b]0;title\x07\x9b2J\u202e[bold]x[/oops]"
    write_files(root, {"mathy.py": f"# {nasty}\n{MATHY}"})
    with terminal(root, "run", "fix add", "--yes", replies=[nasty, FIX, act("done", Summary=nasty)]) as child:
        assert finish(child) == 0
        shown = child.logfile_read.getvalue()
    assert not any(code in shown for code in ("\x1b]0", "\x07", "\x9b", "\u202e"))
    assert shown.count(r"\x1b]0;title\x07\x9b2J\u202e[bold]x[/oops]") >= 2


@pytest.mark.parametrize(
    ("argv", "status"),
    [
        (["fly"], 2),
        (["run", " "], 2),
        (["run", "x", "--max-steps", "0"], 2),
        (["undo", "--dry-run"], 2),
        (["serve", "--port", "99999"], 2),
        (["undo"], 1),
        (["ask", "x", "--root", "no\x1bwhere"], 1),
        (["ask", "x", "--model", "missing.gguf"], 1),
    ],
)
def test_a_mistake_gets_one_line(root, monkeypatch, capsys, argv, status):
    monkeypatch.chdir(root)
    assert main(argv) == status
    out, err = capsys.readouterr()
    assert out == "" and err.startswith("error: ") and err[:-1].isprintable()


@pytest.mark.parametrize("name", COMMANDS)
def test_each_example_in_the_help_parses(name):
    assert build_parser().parse_args(shlex.split(COMMANDS[name].example.partition(" > ")[0])).command == name


def test_help_loads_no_library():
    code = "import sys; from python_vibe.cli import build_parser; build_parser().format_help(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=REPO, capture_output=True, text=True, check=True).stdout
    assert not {"rich", "prompt_toolkit", "msgspec", "python_vibe.agent"} & set(loaded.split())


def test_a_projects_modules_do_not_stand_in_for_our_libraries(root, monkeypatch):
    write_files(root, {"msgspec.py": "raise SystemExit('the project ran')"})
    monkeypatch.setenv("PYTHONPATH", str(REPO))
    done = subprocess.run([sys.executable, "-m", "python_vibe", "map"], cwd=root, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("request_", "question"),
    [
        ("what does mathy.add return?", True),
        ("Where is add defined", True),
        ("explain [mathy.py:1-2]", True),
        ("Is add right, or does it subtract?", True),
        ("Why does add subtract? Fix it.", False),
        ("Can you fix add?", False),
        ("why not add them?", False),
        ("when b is negative, return 0", False),
        ("explain the bug and fix it", False),
    ],
)
def test_a_question_given_to_run_never_writes(root, request_, question):
    ran = vibe(root, "run", request_, "--yes", replies=[FIX, DONE])
    assert (ran.status, (root / "mathy.py").read_text()) == (0, MATHY if question else FIXED)


def test_what_a_command_does_to_a_file_is_shown_as_a_diff(root):
    need_sandbox()
    append = act("run", Argv="""python -c "print('x = 1', file=open('mathy.py', 'a'))" """.strip())
    assert "\n+x = 1\n" in vibe(root, "run", "add x", "--yes", replies=[append, DONE]).err


def test_a_run_that_is_terminated_during_a_command_is_logged_and_leaves_nothing(root, tmp_path_factory, monkeypatch):
    need_sandbox()
    monkeypatch.setenv("TMPDIR", str(temporary := tmp_path_factory.mktemp("temporary")))
    slow = act("run", Argv="rm mathy.py; touch started; sleep 60")
    with terminal(root, "run", "tidy", "--yes", replies=[slow]) as child:
        while not any("started" in names for _, _, names in os.walk(temporary)):
            assert child.isalive()
            time.sleep(0.02)
        child.kill(signal.SIGTERM)
        assert finish(child) == 128 + signal.SIGTERM
    assert logged()[0].outcome == "interrupted"
    assert (contents(root), os.listdir(temporary)) == ({"mathy.py": MATHY.encode()}, [])


def test_no_command_lists_the_commands(capsys):
    assert main([]) == 2
    assert "take back the latest run" in capsys.readouterr().err


def test_a_name_that_the_output_cannot_spell_is_escaped(root, monkeypatch):
    write_files(root, {"caf\u00e9.py": ""})
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert b"caf\\xe9.py" in subprocess.check_output(
        [sys.executable, "-m", "python_vibe", "map", "--root", root], cwd=REPO
    )
