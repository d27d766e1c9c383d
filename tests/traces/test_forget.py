"""What the user forgets stays out, wherever the file goes, until it is lifted."""

import json
import shutil

import pytest

from python_vibe.console import exit_status
from python_vibe.files import state_dir
from python_vibe.formats.trace import encode_trace, read_traces
from tests.support.sessions import ClaudeLog, Collector, chat, prompts, save
from training.collect.__main__ import main as collect_main
from training.collect.choices import path_of, place_of
from training.traces.__main__ import main


@pytest.fixture
def collect(tmp_path, capsys):
    return Collector(tmp_path / "data" / "traces.jsonl", capsys)


@pytest.fixture
def logs(tmp_path):
    ClaudeLog("a").turn("shop").save(tmp_path / "logs/a")
    ClaudeLog("b", cwd="/home/tokafor/blog").turn("blog").save(tmp_path / "logs/b")
    return tmp_path / "logs"


@pytest.fixture
def forget(collect, capsys):
    def run(*words):
        assert main(["forget", *words, "--file", str(collect.out), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def asked(traces):
    return sorted(text.removeprefix("ask ") for trace in traces for text in prompts(trace))


@pytest.mark.parametrize("going", [1, 2], ids=["one", "all"])
def test_a_forgotten_trace_stays_out_after_its_log_grows_and_the_folder_moves(collect, logs, forget, going):
    ids = [trace.id for trace in collect(logs)][:going]
    assert forget(*(id[-16:-8] for id in ids))["forgotten"] == ids
    collect.out = collect.out.parent.rename(logs.with_name("moved")) / collect.out.name
    ClaudeLog("a").turn("shop").turn("more").save(logs / "a")
    assert asked(collect(logs)) == ["blog"][: 2 - going]
    assert collect.summary["skipped"] == {"forgotten session": going}
    assert [trace["id"] for trace in forget("--list")["traces"]] == ids
    forget("--lift", *ids)
    assert asked(collect(logs)) == ["blog", "more", "shop"]


def test_subagents_go_too_and_a_fork_keeps_only_its_own_turns(collect, logs, forget):
    ClaudeLog("a", isSidechain=True, agentId="x").turn("child").save(logs / "child")
    assert len(forget(collect(logs)[0].id)["forgotten"]) == 2
    ClaudeLog("a", isSidechain=True, agentId="y").turn("later child").save(logs / "later")
    ClaudeLog("c", ClaudeLog("a").turn("shop").lines).turn("fork").save(logs / "fork")
    assert asked(collect(logs)) == ["blog", "fork"]


def test_a_chat_with_no_id_stays_out_under_new_rules_and_its_like_stays_in(collect, logs, forget):
    path = save(logs / "chats", [chat("ask Globex", "ok"), chat("ask nothing", "ok")])
    [id] = forget(collect(path)[0].id)["forgotten"]
    save(path, [chat("ask Globex", "ok", "ask more", "ok"), chat("ask nothing", "ok"), chat("ask new", "ok")])
    assert asked(collect(path)) == asked(collect(path, "--term", "globex")) == ["new", "nothing"]
    assert id not in collect.out.read_text()


@pytest.mark.parametrize("text", ["BLOG", "/home/tokafor/blog"])
def test_a_forgotten_project_covers_later_sessions(collect, logs, forget, text):
    collect(logs)
    forget("--project", text)
    assert asked(read_traces(collect.out)) == ["shop"]
    ClaudeLog("c", cwd="/home/tokafor/blog/docs").turn("docs").save(logs / "c")
    assert asked(collect(logs)) == ["shop"]
    forget("--lift", "--project", text)
    assert asked(collect(logs)) == ["blog", "docs", "shop"]


def test_a_project_that_a_term_has_hidden_goes_at_the_next_collect(collect, logs, forget):
    collect(logs, "--term", "blog", "--term", "shop")
    forget("--project", "blog")
    assert [trace.project for trace in collect(logs)] == ["/srv/REDACTED_TERM_1"]


def test_a_project_can_be_forgotten_before_the_first_collect(collect, logs, forget):
    forget("--project", "blog")
    assert asked(collect(logs)) == ["shop"]


def test_a_line_deleted_by_hand_is_forgotten(collect, logs, forget):
    first, second = collect(logs)
    collect.out.write_bytes(collect.out.read_bytes().splitlines(keepends=True)[1])
    assert [trace.id for trace in collect(logs)] == [second.id]
    forget("--lift", first.id)
    assert len(collect(logs)) == 2


@pytest.mark.parametrize(
    "words", [[], ["nope"], ["--project", "/"], ["--lift"], ["--lift", "nope"], ["--lift", "--project", "x"]]
)
def test_a_mistake_gets_one_line_and_forgets_nothing(collect, logs, capsys, words):
    traces = collect(logs)
    assert exit_status(lambda: main(["forget", *words, "--file", str(collect.out)])) in (1, 2)
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert collect(logs) == traces


def test_rules_follow_a_file_that_is_renamed_and_its_old_path_keeps_them(collect, logs):
    collect(logs, "--term", "shop")
    old, collect.out = collect.out, collect.out.rename(logs.with_name("other.jsonl"))
    ClaudeLog("c").turn("shop again").save(logs / "c")
    assert len(collect(logs)) == 3
    assert "shop" not in collect.out.read_text()
    collect.out = old
    assert "shop" not in str(collect(logs))


def test_without_the_rules_collecting_stops_and_says_how_to_go_on(collect, logs, capsys):
    collect(logs, "--term", "shop")
    before = collect.out.read_bytes()
    shutil.rmtree(state_dir())
    assert exit_status(lambda: collect_main([str(logs), "--out", str(collect.out)])) == 1
    assert "cannot be found" in capsys.readouterr().err
    assert collect.out.read_bytes() == before
    old, collect.out = collect.out, logs.with_name("new.jsonl")
    assert [trace.rules for trace in collect(old)] == ["", ""]


def test_traces_that_are_collected_into_another_file_bring_their_rules_and_forgets(collect, logs, forget):
    forget(collect(logs, "--term", "shop")[1].id)
    old, collect.out = collect.out, logs.with_name("new.jsonl")
    assert asked(collect(old, logs)) == asked(collect(logs)) == ["REDACTED_TERM_1"]


def test_a_deleted_line_is_forgotten_across_a_move_and_taken_back_if_it_returns(collect, logs, capsys):
    traces, whole = collect(logs), collect.out.read_bytes()
    collect.out = collect.out.parent.rename(logs.with_name("moved")) / collect.out.name
    collect.out.write_bytes(whole.splitlines(keepends=True)[0])
    assert asked(collect(logs)) == ["shop"]
    (logs / "b").unlink()
    collect.out.write_bytes(whole)
    assert [trace.messages for trace in collect(logs)] == [trace.messages for trace in traces]


def test_a_forget_is_repeated_on_a_backup_that_is_put_back_but_takes_nothing_from_a_copy(collect, logs, forget):
    first, _ = collect(logs, "--term", "nothing")
    whole, copy = collect.out.read_bytes(), shutil.copy(collect.out, logs.with_name("copy.jsonl"))
    forget(first.id)
    collect.out.write_bytes(whole)
    assert asked(collect(logs)) == ["blog"]
    collect.out = copy
    assert asked(collect(logs)) == ["blog", "shop"]


def test_a_file_of_an_earlier_release_that_has_moved_finds_its_rules_or_stops(collect, logs, capsys):
    lines = [json.loads(encode_trace(trace)) for trace in collect(logs, "--term", "shop")]
    shutil.rmtree(state_dir())
    save(collect.out, [{name: value for name, value in line.items() if name != "rules"} for line in lines])
    assert exit_status(lambda: collect_main([str(logs), "--out", str(collect.out)])) == 1
    assert "Give them again" in capsys.readouterr().err
    save(path_of(place_of(logs / "elsewhere.jsonl")), [{"version": 1, "rules": {"terms": ["shop"]}}])
    assert "shop" not in str(collect(logs))


def test_rules_that_an_earlier_release_stored_still_apply_and_then_follow(collect, logs):
    save(path_of(place_of(collect.out)), [{"version": 1, "rules": {"terms": ["shop"], "patterns": [], "allow": []}}])
    assert "shop" not in str(collect(logs))
    collect.out = collect.out.rename(logs.with_name("other.jsonl"))
    assert "shop" not in str(collect(logs))
