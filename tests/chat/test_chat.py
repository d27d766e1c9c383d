from urllib.parse import parse_qs, urlsplit

import pytest

from python_vibe.files import state_dir
from tests.support.cli import DONE, FIX, FIXED, MATHY, TESTS, TOKEN, finish, logged, need_sandbox, terminal, vibe
from tests.support.engines import web_server
from tests.support.projects import contents, write_files
from tests.support.scripted import act

CREATE = act("edit", Path="new.py", Content="x = 1")


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path, {"mathy.py": MATHY})


def chat(root, *lines, replies=(), flags=("--yes",)):
    return vibe(root, "chat", *flags, replies=replies, typed="\n".join(lines))


def test_plain_text_talks_with_attachments_and_memory_and_never_acts(root):
    ran = chat(root, "note: explain [mathy.py:2-2]", "and why?", "/clear", "hi", replies=["It subtracts.", FIX, "Hi"])
    first, second, third = ran.prompts
    assert "return a - b" in first[1]["content"] and "def add" not in first[1]["content"]
    assert second[:3] == [*first, {"role": "assistant", "content": "It subtracts."}]
    assert len(third) == 2
    assert ran.status == 0 and contents(root) == {"mathy.py": MATHY.encode()}
    assert sorted(len(trace.messages) for trace in logged()) == [2, 4]


def test_a_long_chat_is_condensed_and_says_so(root):
    lines = [f"message {number} " + "word " * 60 for number in range(12)]
    ran = chat(root, *lines, replies=["Noted."] * 12, flags=["--context-size", "1024"])
    assert ran.status == 0 and "shortened" in ran.err
    assert ran.prompts[-1][-1]["content"] == lines[-1].strip() and len(ran.prompts[-1]) < 20


def test_talk_is_guarded(root):
    ran = chat(root, "hi", replies=[f"Use {TOKEN}"] * 2)
    assert ran.status == 1 and "PV002" in ran.err and TOKEN not in ran.out + ran.err


def test_edit_and_create_change_files_and_undo_takes_back_one(root):
    ran = chat(root, "Edit: fix add", "create: new.py with x", "/undo", replies=[FIX, DONE, CREATE, DONE])
    assert ran.status == 0 and contents(root) == {"mathy.py": FIXED.encode()}
    assert ran.prompts[2][-1]["content"].startswith("Task: Create new.py with x")


def test_what_run_and_test_print_is_known_to_the_next_request(root):
    need_sandbox()
    write_files(root, {"test_mathy.py": TESTS, "hello.py": "print(6 * 7)"})
    ran = chat(root, "run: hello.py", "test: -k add", "ask: why?", replies=[DONE])
    assert ran.status == 1 and "42\n" in ran.out and "1 failed" in ran.out
    assert all(part in str(ran.prompts[0]) for part in ("42", "1 failed"))


@pytest.mark.parametrize("flags", [[], ["--yes", "--dry-run"]])
def test_without_approval_or_in_a_dry_run_no_prefix_changes_anything(root, flags):
    before = contents(write_files(root, {"test_make.py": "open('made', 'w')"}))
    lines = ["edit: fix add", "run: test_make.py", "test:", "plan: fix add", "commit:"]
    assert chat(root, *lines, replies=[FIX, DONE, "1. Fix add"], flags=flags).status == 1
    assert contents(root) == before


def test_a_mistake_gets_one_line_and_the_chat_goes_on(root):
    write_files(root, {".env": "A=1"})
    mistakes = [
        "edit:",
        "run: python -m pip",
        "run: python 'x",
        "see [.env]",
        "see [gone.py]",
        "/nope",
        "test:",
        "/undo",
    ]
    ran = chat(root, *mistakes, "hi", "/exit", "unread", replies=["Hello"])
    assert [line[:6] for line in ran.err.splitlines()] == ["error:"] * len(mistakes)
    assert (ran.out, len(ran.prompts)) == ("Hello\n", 1)


def test_a_plan_is_carried_out_in_turn_and_revised_when_a_step_fails(root):
    replies = [
        "1. Fix add\n2. Do the impossible\n3. Never reached",
        FIX,
        DONE,
        DONE,
        DONE,
        "1. Add new.py",
        CREATE,
        DONE,
    ]
    ran = chat(root, "plan: tidy up", replies=replies, flags=["--yes", "--max-steps", "2"])
    assert ran.status == 0 and contents(root) == {"mathy.py": FIXED.encode(), "new.py": b"x = 1\n"}
    assert "Already done:\n1. Fix add\n\nThis step failed: Do the impossible" in ran.prompts[5][-1]["content"]
    assert "2. Add new.py" in ran.out


def test_a_plan_that_keeps_failing_stops(root):
    ran = chat(root, "plan: tidy up", replies=["1. Fix add", DONE] * 9, flags=["--yes", "--max-steps", "1"])
    assert (ran.status, len(ran.prompts)) == (1, 6)


def test_search_sends_only_the_typed_words_and_only_when_typed(root, monkeypatch):
    hit = {"title": "Walrus\x1b[2J", "url": "https://example.invalid/walrus", "content": "Assigns\nin place"}
    with web_server(lambda *_: (200, {"results": [hit]})) as (url, seen):
        monkeypatch.setenv("PYTHON_VIBE_SEARXNG_URL", url)
        lines = ["search the web", "search: := & [mathy.py]", f"search: {TOKEN}", "so?"]
        ran = chat(root, *lines, replies=["No", "Yes"])
    assert [parse_qs(urlsplit(request.path).query) for request in seen] == [
        {"q": [":= & [mathy.py]"], "format": ["json"]}
    ]
    assert "https://example.invalid/walrus" in ran.out and "\x1b" not in ran.out
    assert "Assigns in place" in str(ran.prompts[1])


def test_a_searxng_without_json_gets_advice(root, monkeypatch):
    with web_server(lambda *_: (403, b"<html>")) as (url, _):
        monkeypatch.setenv("PYTHON_VIBE_SEARXNG_URL", url)
        assert "search.formats" in chat(root, "search: walrus").err


def test_in_a_terminal_it_completes_asks_survives_ctrl_c_and_remembers(root):
    def enter(keys):
        child.expect_exact("\x1b[?2004h")  # The line editor has taken the terminal.
        child.send(keys)

    with terminal(root, "chat", replies=["1. Fix add", FIX, DONE, "1. More"]) as child:
        enter("pl\t")
        child.expect_exact("an:")
        child.send("fix [mat\t")
        child.expect_exact("hy.py]")
        child.send("\r")
        for question in ("Follow this plan?", "Write mathy.py?"):
            child.expect_exact(question)
            child.sendline("y")
        child.expect_exact("The plan is done")
        enter(f"search: {TOKEN}\r")
        enter("plan: more\r")
        child.expect_exact("Follow this plan?")
        child.sendintr()
        child.expect_exact("Stopped")
        enter("\x04")
        assert finish(child) == 0
    assert (root / "mathy.py").read_text() == FIXED
    history = state_dir() / "chat-history"
    assert TOKEN not in history.read_text() and history.stat().st_mode & 0o077 == 0
    with terminal(root, "chat") as child:
        enter("\x1b[A")
        child.expect_exact("plan: more")


def test_piped_input_that_is_not_utf8_gets_one_line(root):
    ran = chat(root, "edit: caf\udce9")
    assert (ran.status, ran.prompts) == (1, []) and "not UTF-8" in ran.err
