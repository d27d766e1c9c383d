"""Talk that reads, what later requests know, --continue, and the slash commands."""

import pytest

from python_vibe.engines.limits import PROTOCOL_KEY
from python_vibe.files import state_dir
from python_vibe.formats.prompt import SYSTEM
from python_vibe.formats.protocol import VERSION
from tests.support.cli import DONE, FIX, FIXED, MATHY, TOKEN, logged, need_sandbox, vibe
from tests.support.projects import contents, write_files
from tests.support.scripted import ScriptedEngine, act

READ = act("read", Path="notes.txt")


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path, {"mathy.py": MATHY, "notes.txt": "walrus\n", ".env": "A=hidden\n"})


def chat(root, *lines, replies=(), flags=(), card=None):
    return vibe(root, "chat", "--yes", *flags, replies=replies, typed="\n".join(lines), card=card)


def test_talk_is_shown_the_code_that_it_names_and_looks_up_more(root):
    ran = chat(root, "what does add() return?", replies=[READ, act("read", Path=".env"), "A difference."])
    assert (ran.status, ran.out) == (0, "A difference.\n")
    assert "return a - b" in ran.prompts[0][-1]["content"] and "walrus" in ran.prompts[1][-1]["content"]
    assert "private" in ran.prompts[2][-1]["content"] and "hidden" not in str(ran.prompts)


@pytest.mark.parametrize("action", [FIX, act("edit", Path="new.py", Content="x = 1"), act("run", Argv="touch made")])
def test_talk_never_writes_or_runs_even_behind_a_look_up(root, action):
    before = contents(root)
    ran = chat(root, "fix it", replies=[f"{READ}\n\n{action}", action])
    assert len(ran.prompts) == 2 and contents(root) == before and "$ " not in ran.err


@pytest.mark.parametrize(("second", "flags"), [(READ, []), (act("map"), ["--max-steps", "2"])])
def test_talk_that_only_looks_things_up_must_then_answer_from_what_it_found(root, second, flags):
    ran = chat(root, "hi", replies=[READ, second, "Late"], flags=flags)
    assert ran.out == "Late\n" and "Action" not in str(ran.prompts[2]) and "walrus" in str(ran.prompts[2])


def test_a_model_that_copies_the_instructions_gets_an_outline_instead(root):
    ran = chat(root, "hi", "so?", replies=["Action: NAME\nFIELD: value", "One", "Two"])
    assert ran.out == "One\nTwo\n"
    assert all("Action" not in str(prompt) and "mathy.py: add" in str(prompt) for prompt in ran.prompts[1:])


def test_an_edit_knows_the_code_that_talk_was_shown(root):
    ran = chat(root, "what does add() return?", "edit: fix that", replies=["A difference", FIX, DONE])
    assert "mathy.py:1-2" in str(ran.prompts[1])


def test_a_tuned_model_talks_as_before_and_reads_as_it_was_trained_to(root):
    ran = chat(root, "hello", "what does add() return?", replies=[DONE, DONE], card={PROTOCOL_KEY: VERSION})
    assert (ran.status, ran.out) == (0, "All fixed\nAll fixed\n")
    assert "Action" not in str(ran.prompts[0]) and ran.prompts[1][0]["content"] == SYSTEM


def test_each_request_knows_the_earlier_ones_and_each_is_logged_once(root):
    lines = ["we call it plum", "two", "three", "edit: fix add", "so?", "plan: more"]
    ran = chat(root, *lines, replies=["Ok", "Ok", "Ok", FIX, DONE, "Fixed", "no list"])
    edit, talk, plan = (str(ran.prompts[at]) for at in (3, 5, 6))
    assert all("we call it plum" in prompt for prompt in (edit, talk, plan))
    assert all("+    return a + b" in prompt for prompt in (talk, plan))
    said = str([trace.messages for trace in logged()])
    assert [said.count(words) for words in ("plum", "fix add", "so?")] == [1, 1, 1]


def test_a_task_after_a_long_talk_still_fits(root):
    lines = [f"message {number} " + "word " * 60 for number in range(30)]
    ran = chat(root, *lines, "edit: fix add", replies=[*["Ok"] * 30, FIX, DONE], flags=["--context-size", "2048"])
    assert ran.status == 0 and "message 29" in str(ran.prompts[30])


def test_continue_has_the_words_files_and_changes_of_this_projects_last_chat(root, tmp_path_factory):
    chat(root, "an older chat", replies=["Ok"])
    chat(root, "we call it plum", "/add notes.txt", "edit: fix add", replies=["Ok", FIX, DONE])
    chat(root, "/help", "/clear")
    assert "no conversation" in chat(tmp_path_factory.mktemp("other"), "hi", flags=["--continue"]).err
    ran = chat(root, "/diff", "and?", replies=["Ok"], flags=["--continue"])
    assert "+    return a + b" in ran.out
    assert all(words in str(ran.prompts[0]) for words in ("plum", "walrus")) and "older" not in str(ran.prompts)
    assert str([trace.messages for trace in logged()]).count("plum") == 1
    chat(root, "/clear", flags=["--continue"])
    assert len(chat(root, "hi", replies=["Ok"], flags=["--continue"]).prompts[0]) == 2


def test_a_secret_is_not_kept_for_continue(root):
    replies = ["Ok", FIX, DONE, "It was x9Kq2mVt7Lp."]
    chat(root, 'I set password = "x9Kq2mVt7Lp"', f"edit: fix add for {TOKEN}", "what was it?", replies=replies)
    [saved] = state_dir().glob("chats/*.json")
    assert "[secret]" in saved.read_text() and saved.stat().st_mode & 0o077 == 0
    assert TOKEN not in saved.read_text() and "x9Kq2mVt7Lp" not in saved.read_text()


@pytest.mark.parametrize(("data", "advice"), [(b"{", "damaged"), (b'{"version": 2, "added": 1}', "Upgrade")])
def test_a_conversation_that_cannot_be_read_is_named_and_left(root, data, advice):
    chat(root, "hi", replies=["Ok"])
    [saved] = state_dir().glob("chats/*.json")
    saved.write_bytes(data)
    ran = chat(root, "hi", flags=["--continue"])
    assert ran.status == 1 and advice in ran.err and saved.read_bytes() == data


def test_added_files_are_shown_once_as_they_are_now_until_dropped(root):
    lines = ["/add *.py notes.txt", "edit: do it", "one", "two", "/drop notes.txt", "three"]
    ran = chat(root, *lines, replies=[FIX, DONE, "Ok", "Ok", "Ok"])
    assert ran.status == 0 and "walrus" in ran.prompts[0][-1]["content"]
    assert FIXED.strip() in ran.prompts[2][0]["content"]
    assert [str(prompt).count("walrus") for prompt in ran.prompts[2:]] == [1, 1, 0]


@pytest.mark.parametrize("name", [".env", "link", "../out.txt", "gone.py", "big.txt", "*.env", "a[1].txt"])
def test_add_refuses_what_may_not_be_shown_and_then_adds_nothing(root, name):
    write_files(root, {"big.txt": "many words\n" * 50_000, "a[1].txt": "x"})
    (root / "link").symlink_to(".env")
    ran = chat(root, f"/add notes.txt {name}", "hi", replies=["Ok"])
    assert ran.err.startswith("error:") and len(str(ran.prompts)) < 1000 and "walrus" not in str(ran.prompts)


def test_an_added_file_that_has_gone_is_dropped(root):
    chat(root, "/add notes.txt")
    (root / "notes.txt").unlink()
    ran = chat(root, "hi", replies=["Ok"], flags=["--continue"])
    assert ran.status == 0 and "no longer added" in ran.err


def test_diff_has_only_the_chats_changes_that_still_stand(root):
    chat(
        root, "edit: fix add", "create: new.py", replies=[FIX, DONE, act("edit", Path="new.py", Content="x = 1"), DONE]
    )
    vibe(root, "undo")
    (root / "mathy.py").write_text(FIXED + "mine = 1\n")
    out = chat(root, "/diff", flags=["--continue"]).out
    assert "+    return a + b" in out and "mine" not in out and "new.py" not in out


def test_model_switches_with_the_conversation_and_a_failure_keeps_the_old_one(root, monkeypatch):
    ran = chat(root, "/model gone.gguf", "/model", "hi", replies=["Ok"])
    assert "still openai:scripted" in ran.err and ran.out.startswith("openai:scripted") and ran.out.endswith("Ok\n")
    engines = [ScriptedEngine("One"), second := ScriptedEngine("Two")]
    second.name = "second"
    monkeypatch.setattr("python_vibe.commands.session.open_engine", lambda *_, **__: engines.pop(0))
    assert chat(root, "plum", "/model second", "so?").status == 0
    assert [turn["content"] for turn in second.requests[0].turns[1:]] == ["plum", "One", "so?"]
    assert [len(trace.messages) for trace in logged() if trace.model == "second"] == [2]


@pytest.mark.parametrize("line", ["/nope", "/nope with words", "/no-pe2", "/edit: x", "/", "/undo all", "/tmp"])
def test_an_unknown_command_is_an_error(root, line):
    ran = chat(root, line, replies=["Ok"])
    assert (ran.status, ran.prompts) == (1, []) and ran.err.startswith("error:")


@pytest.mark.parametrize("line", ["/usr/bin", "/usr/bin/python is old", "/tmp is full", "/app.log: what is it?"])
def test_a_message_that_starts_with_a_path_is_talk(root, line):
    assert chat(root, line, replies=["Ok"]).out == "Ok\n"


def test_test_runs_the_test_command_with_approval_and_on_a_copy(root):
    need_sandbox()
    flags, before = ["--test-command", "touch made && echo ran"], contents(root)
    assert chat(root, "test: 'a;b'", flags=flags).out == "ran a;b\n"
    assert vibe(root, "chat", *flags, typed="test:")[:2] == (1, "")
    assert contents(root) == before
