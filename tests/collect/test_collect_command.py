import json
import random
import stat
import string
import subprocess
import sys
from functools import partial

import pytest

from python_vibe.console import exit_status
from python_vibe.files import state_dir
from python_vibe.formats.trace import Message, Trace, write_traces
from tests.support.real import REPO, need_module
from tests.support.sessions import ClaudeLog, chat, codex_line, codex_turn, prompts, save
from training.collect import workers
from training.collect.__main__ import main


def test_collecting_again_adds_what_is_new_and_keeps_traces_whose_logs_are_gone(collect, logs):
    growing = ClaudeLog("s1").turn("one")
    growing.save(logs / "s1.jsonl")
    ClaudeLog("s2").turn("gone").save(logs / "s2.jsonl")
    save(logs / "chats.jsonl", [chat("hi", "hello")])
    first = collect(logs)
    assert collect(logs, logs / "s1.jsonl", collect.out.parent) == first
    assert (collect.summary["new"], collect.summary["updated"]) == (0, 0)
    (logs / "s2.jsonl").unlink()
    growing.turn("two").save(logs / "s1.jsonl")
    save(logs / "chats.jsonl", [chat("hi", "hello", "more", "yes"), chat("hi", "other")])
    assert list(map(prompts, collect(logs))) == [["ask one", "ask two"], ["hi", "more"], ["ask gone"], ["hi"]]
    assert (collect.summary["new"], collect.summary["updated"]) == (1, 2)


def test_turns_that_a_rewind_left_behind_stay_as_a_trace_of_their_own(collect, logs):
    log = ClaudeLog().turn("one")
    backup = log.save(logs / "backup.jsonl")
    collect(log.turn("two").save(logs / "s.jsonl"))
    assert list(map(prompts, collect(backup))) == [["ask one", "ask two"]]
    log.turn("three", parentUuid="s1-3").save(logs / "s.jsonl")
    live, left = collect(logs)
    assert (prompts(live), prompts(left)) == (["ask one", "ask three"], ["ask two"])
    assert (left.parent, left.session) == (live.id, live.session)


def test_a_new_term_is_removed_from_earlier_traces_too_and_makes_no_duplicates(collect, logs):
    ClaudeLog().turn("Zorblax").save(logs / "s.jsonl")
    save(logs / "chats.jsonl", [chat("about Zorblax", "yes")])
    collect(logs)
    (logs / "s.jsonl").unlink()
    assert len(collect(logs, "--term", "zorblax")) == 2
    assert "Zorblax" not in collect.out.read_text()


def test_secrets_and_names_are_redacted_everywhere_in_a_private_file(collect, logs):
    token = "ghp_" + "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=36))
    log = ClaudeLog(cwd=f"/home/mvasquez/{token}", model=token).user(f"use {token}")
    log.user("Notes are in C:\\Users\\tokafor\\notes", isMeta=True)
    log.call(token, token, {token: [f"a\n{token}"]}).result(token, f"-rw-r--r-- mvasquez {token}").say("Ask tokafor.")
    [trace] = collect(log.save(logs / "s.jsonl"))
    for private in (token[4:], "mvasquez", "tokafor"):
        assert private not in collect.out.read_text() + json.dumps(collect.summary)
    assert trace.messages[2].tool_call_id == trace.messages[1].tool_calls[0].id
    assert list(collect.out.parent.iterdir()) == [collect.out]
    assert sys.platform == "win32" or stat.S_IMODE(collect.out.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    "content",
    [
        b"my notes\n",
        b'{"id": "1", "source": "x", "messages": [], "score": 3}\n',
        b'{"version": 99, "id": "1", "source": "x", "messages": []}\n',
        b'{"version": 1, "id": "1", "source": "x", "messages": []}\n{"cut',
    ],
)
def test_an_output_that_is_not_a_file_of_traces_is_never_replaced(tmp_path, logs, capsys, content):
    out = tmp_path / "out.jsonl"
    out.write_bytes(content)
    ClaudeLog().turn("one").save(logs / "s.jsonl")
    assert exit_status(lambda: main([str(logs), "--out", str(out)])) == 1
    assert out.read_bytes() == content
    assert "--out" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("absent --out t.jsonl", 1, "absent does not exist"),
        ("notes.txt --out t.jsonl", 1, "no session log in notes.txt"),
        ("--out t.jsonl", 1, "usual folders"),
        ("logs --out t.jsonl --model other", 1, "filters"),
        ("logs --out logs", 1, "not a regular file"),
        ("logs", 2, "--out"),
        ("logs --out t.jsonl --source claud", 2, "claude-code"),
        ("logs --out t.jsonl --since 01/02/2026", 2, "not a date"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(tmp_path, logs, capsys, monkeypatch, arguments, status, cause):
    monkeypatch.chdir(tmp_path)
    ClaudeLog().turn("one").save(logs / "s.jsonl")
    (tmp_path / "notes.txt").write_text("notes")
    assert exit_status(lambda: main(arguments.split())) == status
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["logs", "notes.txt"]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ("--source codex", ["ask codex"]),
        ("--project /home/mvasquez/BLOG", ["ask blog"]),
        ("--model opus --model gpt", ["ask blog", "ask codex"]),
        ("--since 2026-03-02", ["ask blog"]),
        ("--until 2026-03-01 --source claude-code", ["ask shop"]),
    ],
)
def test_filters_choose_sessions(collect, logs, filters, expected):
    blog = ClaudeLog("b", model="claude-opus", cwd="/home/mvasquez/blog", timestamp="2026-03-01T23:30:00-02:00")
    blog.turn("blog").save(logs / "a.jsonl")
    ClaudeLog().turn("shop").save(logs / "b.jsonl")
    save(logs / "c.jsonl", [codex_line("session_meta", id="c"), *codex_turn("codex")])
    assert [prompts(trace)[0] for trace in collect(logs, *filters.split())] == expected


def test_list_shows_sessions_as_plain_text_and_writes_nothing(tmp_path, logs, capsys):
    path = ClaudeLog(model="m\x1b[2J").turn("one").save(logs / "s.jsonl")
    assert main([str(logs), "--list", "--out", str(tmp_path / "t.jsonl")]) == 0
    row = capsys.readouterr().out.splitlines()[1].split()
    assert row == ["claude-code", "2026-03-01T10:00:00.000Z", "1", r"m\x1b[2J", "/srv/shop", str(path)]
    assert not (tmp_path / "t.jsonl").exists()


@pytest.mark.parametrize(
    ("platform", "settings"),
    [("linux", ".config"), ("darwin", "Library/Application Support"), ("win32", "AppData/Roaming")],
)
def test_with_no_path_the_usual_folders_are_read(collect, scratch_home, tmp_path, monkeypatch, platform, settings):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHON_VIBE_STATE", str(tmp_path / "state"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "moved"))
    places = [
        ".claude/projects/-srv/s/subagents/agent-a.jsonl",
        tmp_path / "moved/sessions/2026/03/01/rollout.jsonl",
        ".cursor/projects/srv/agent-transcripts/a/a.jsonl",
        f"{settings}/Cursor/User/globalStorage/state.vscdb",
        ".gemini/tmp/srv/chats/session-1.json",
        ".qwen/projects/-srv/chats/a.jsonl",
        ".local/share/opencode/opencode.db",
        f"{settings}/VSCodium/User/globalStorage/saoudrizwan.claude-dev/tasks/1/api_conversation_history.json",
        ".cline/data/sessions/1/1.messages.json",
        tmp_path / ".aider.chat.history.md",
        ".pi/agent/sessions/--srv--/1_a.jsonl",
    ]
    for number, place in enumerate([*places, ".codex/sessions/moved-away.jsonl", ".claude/history.jsonl"]):
        save(scratch_home / place, [chat(str(number), "ok")])
    run = Trace(
        id="r", source="python-vibe", outcome="success", messages=[Message("user", "own"), Message("assistant")]
    )
    write_traces(state_dir() / "runs/r.jsonl", [run])
    monkeypatch.setattr("training.collect.folders.sys", type("System", (), {"platform": platform}))
    traces = collect()
    assert {prompts(trace)[0] for trace in traces} == {*map(str, range(len(places))), "own"}
    assert [(trace.id, trace.outcome) for trace in traces if trace.outcome] == [("r", "success")]


def test_several_cores_give_the_same_file_as_one(collect, logs, monkeypatch):
    for number in range(4):
        ClaudeLog(f"s{number}").turn("x" * number).save(logs / f"s{number}.jsonl")
    save(logs / "chats.jsonl", [b"junk", *(chat(f"question {number}", "answer") for number in range(40))])
    expected, summary = collect(logs), collect.summary
    collect.out.unlink()
    monkeypatch.setattr(workers, "BYTES_PER_WORKER", 100)
    monkeypatch.setattr(workers, "cores", lambda: 3)
    assert collect(logs) == expected
    assert collect.summary == summary


def test_the_command_loads_no_ml_library():
    code = "import sys, training.collect.__main__; print(*{'torch', 'numpy', 'transformers'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=REPO).strip() == b""


def test_datasets_loads_the_output_when_fields_first_have_values_late(collect, logs, tmp_path):
    need_module("datasets")
    import datasets

    for number in range(30):
        ClaudeLog(f"s{number}", timestamp="2026-03-01T10:00:00Z").user("hi").say("x " * 500).save(logs / f"a{number}")
    save(logs / "y", [chat("no time", "or model")])
    collect(logs)
    ClaudeLog("late").turn("one").call("c", "Bash", {"n": 1}).result("c", "no", True).save(logs / "z")
    collect(logs)
    # The schema comes from the first chunk, which is 10 MB unless it is set.
    rows = datasets.load_dataset("json", data_files=str(collect.out), cache_dir=tmp_path / "cache", chunksize=5000)
    assert len(rows["train"]) == 32
    assert [m["tool_calls"][0]["function"] for r in rows["train"] for m in r["messages"] if m["tool_calls"]] == [
        {"name": "Read", "arguments": '{"file_path":"one.py"}'},
        {"name": "Bash", "arguments": '{"n":1}'},
    ]


def test_if_any_forgives_having_no_sessions_but_not_a_wrong_path(tmp_path):
    options = ["--if-any", "--out", str(tmp_path / "traces.jsonl")]
    assert [exit_status(partial(main, [*paths, *options])) for paths in ([], ["missing"])] == [0, 1]
    assert not (tmp_path / "traces.jsonl").exists()


def test_a_term_stays_removed_when_a_later_run_does_not_name_it(collect, logs):
    ClaudeLog().turn("Zorblax").save(logs / "s.jsonl")
    collect(logs, "--term", "zorblax")
    ClaudeLog().turn("Zorblax").turn("more Zorblax").save(logs / "s.jsonl")
    assert len(prompts(collect(logs)[0])) == 2
    assert "zorblax" not in collect.out.read_text().lower()
    assert [path.stat().st_mode & 0o777 for path in (state_dir() / "rules").iterdir()] == [0o600]
