"""Stored traces only grow, whatever becomes of the logs."""

import json
from collections import Counter
from random import Random

import pytest

from python_vibe.formats.trace import read_traces, write_traces
from tests.support.sessions import ClaudeLog, calls, chat, codex_line, codex_turn, prompts, save, story

LONG_ID = "toolu_01{:A>22}"


def texts(traces):
    return Counter(message.content for trace in traces for message in trace.messages if message.content)


class World:
    """Logs of three kinds: with ids for messages, with an id for the session alone, and with none."""

    def __init__(self, folder, random):
        self.folder, self.random, self.logs, self.words = folder, random, {}, 0

    def turns(self):
        self.words += 3
        return [f"w{self.words - n}" for n in range(self.random.randint(1, 3))]

    def change(self):
        name = self.random.choice([*self.logs, None])
        step = self.random.choice(["grow", "grow", "lose start", "lose end", "rewind", "fork", "vanish"])
        if name is None:
            self.logs[self.random.choice(["claude", "codex", "chat"]), self.words] = self.turns()
            return
        words = self.logs[name]
        cut = self.random.randrange(len(words) + 1)
        if step == "vanish":
            del self.logs[name]
        elif step == "fork":
            self.logs[name[0], self.words] = words[:cut] + self.turns()
        elif step == "lose start":
            self.logs[name] = words[cut:]
        else:
            self.logs[name] = (words if step == "grow" else words[:cut]) + ([] if step == "lose end" else self.turns())

    def write(self):
        wanted = {
            f"{kind}-{number}": self.records(kind, f"s{number}", words) for (kind, number), words in self.logs.items()
        }
        for path in self.folder.iterdir():
            if path.name not in wanted:
                path.unlink()
        for name, records in wanted.items():
            path = self.folder / name
            if not path.exists() or list(map(json.loads, path.read_text().splitlines())) != records:
                save(path, records)

    def records(self, kind, session, words):
        if kind == "codex":
            return [codex_line("session_meta", id=session), *(line for word in words for line in codex_turn(word))]
        if kind == "chat":
            return [chat(*(text for word in words for text in (f"ask {word}", f"answer {word}")))]
        log = ClaudeLog(session)
        for word in words:
            log.user(f"ask {word}", uuid=f"{word}a").call(f"call-{word}", "Read", {}, uuid=f"{word}b", reply=f"{word}b")
            log.result(f"call-{word}", f"text of {word}", uuid=f"{word}c")
            log.say(f"answer {word}", uuid=f"{word}d", reply=f"{word}d")
        return log.lines


@pytest.mark.parametrize("seed", range(12))
def test_no_turn_is_lost_or_stored_twice_as_logs_grow_shrink_fork_and_vanish(collect, logs, seed):
    world, seen = World(logs, Random(seed)), set()
    world.logs["claude", -1] = world.turns()
    for _ in range(14):
        world.write()
        traces = collect(logs)
        seen.update(word for words in world.logs.values() for word in words)
        assert {f"{opening} {word}" for word in seen for opening in ("ask", "answer")} <= texts(traces).keys()
        made = Counter(call.id for trace in traces for call in calls(trace))
        assert set(made.values()) == {1}
        assert len({trace.id for trace in traces}) == len(traces)
        for trace in traces:
            assert [call.id for call in calls(trace)] == [m.tool_call_id for m in trace.messages if m.role == "tool"]
        for _ in range(2):
            world.change()
    world.write()
    traces = collect(logs)
    for path in logs.iterdir():
        path.touch()
    assert texts(collect(logs)) == texts(traces)


@pytest.mark.parametrize("kept", [4, 6, 8])
def test_a_log_that_has_lost_its_start_adds_to_the_stored_trace(collect, logs, kept):
    log = ClaudeLog().turn("one").turn("two")
    collect(log.save(logs / "s.jsonl"))
    [trace] = collect(save(logs / "s.jsonl", log.turn("three").lines[-kept:]))
    collect.out.unlink()
    assert story(trace) == story(collect(log.save(logs / "s.jsonl"))[0])


def test_a_log_that_has_lost_its_name_with_its_start_is_known_by_its_text(collect, logs):
    def line(role, *blocks):
        return {"role": role, "message": {"content": list(blocks)}}

    lines = [line("user", {"type": "text", "text": "<user_query>go</user_query>"})]
    lines += (line("assistant", {"type": "tool_use", "name": "Read", "input": {"path": f"{n}.py"}}) for n in range(7))
    collect(save(logs / "s.jsonl", lines[:-1]))
    [trace] = collect(save(logs / "s.jsonl", lines[3:]))
    assert [call.arguments()["path"] for call in calls(trace)] == [f"{n}.py" for n in range(7)]
    assert len({call.id for call in calls(trace)}) == 7


def test_a_result_that_the_client_has_cleared_stays_whole(collect, logs):
    def log(result, *more):
        log = ClaudeLog().user("go").call(LONG_ID.format(1), "Bash", {}).result(LONG_ID.format(1), result).say("ok")
        return save(logs / "s.jsonl", log.turn(*more).lines if more else log.lines)

    collect(log("3 passed"))
    [trace] = collect(log("[Old tool result content cleared]", "two"))
    assert story(trace)[2:5] == ["tool: 3 passed", "assistant: ok", "user: ask two"]


def test_a_reply_that_was_half_written_is_completed(collect, logs):
    log = ClaudeLog().user("go").say("Looking.", reply="m")
    collect(log.save(logs / "s.jsonl"))
    [trace] = collect(log.call("c", "Read", {}, reply="m").result("c", "text").save(logs / "s.jsonl"))
    assert story(trace) == ["user: go", "assistant: Looking. Read()", "tool: text"]


def test_a_name_that_only_the_lost_start_gave_away_stays_out(collect, logs):
    log = ClaudeLog().user("see /home/tokafor/a").say("ok").user("ask tokafor at t@fjordmail.no").say("yes")
    collect(log.save(logs / "s.jsonl"))
    [trace] = collect(save(logs / "s.jsonl", log.user("and b@fjordmail.no, t@fjordmail.no").say("no").lines[2:]))
    assert prompts(trace)[1:] == ["ask user at REDACTED_EMAIL_1", "and REDACTED_EMAIL_2, REDACTED_EMAIL_1"]


def test_a_copy_under_new_ids_is_known_by_the_providers_ids_of_its_calls(collect, logs):
    def log(name, *words):
        log = ClaudeLog(name)
        for word in words:
            log.user(f"ask {word}").call(LONG_ID.format(word), "Read", {}).result(LONG_ID.format(word), "x").say("ok")
        return log.save(logs / name)

    log("a", "one", "two", "three"), log("b", "one", "fork"), log("c", "one", "two")
    traces = collect(logs)
    assert list(map(prompts, traces)) == [["ask one", "ask two", "ask three"], ["ask fork"]]
    assert len({trace.session for trace in traces}) == 1
    (logs / "a").unlink()
    assert list(map(prompts, collect(log("b", "one", "fork", "more"))))[1:] == [["ask fork", "ask more"]]


def test_an_id_depends_neither_on_the_redaction_nor_on_a_secret(collect, logs):
    ids = set()
    for text, options in (("Globex", ()), ("Globex", ("--term", "globex", "--term", "openai")), ("hunter22", ())):
        collect.out = collect.out.with_name(f"{len(options)}{text}.jsonl")
        ids |= {(trace.id, trace.source) for trace in collect(save(logs / "c", [chat(f"use {text}", "ok")]), *options)}
    assert len(ids) == 1


@pytest.mark.parametrize(
    ("old", "now"),
    [
        ("PASSWORD=Vq7xLp2mZr9TkW4b", "PASSWORD=REDACTED_SECRET_1"),
        ("from user import DAG", "from airflow import DAG"),
        ("key = REDACTED_SECRET_1", "key = name"),
    ],
)
def test_what_another_redactor_stored_under_another_id_is_replaced(collect, logs, old, now):
    text = old if "Vq7" in old else now
    [trace] = collect(save(logs / "c", [chat(text, f"I see {text}")]))
    trace.id = trace.session = "openai-chat-0123456789abcdef"
    trace.messages[0].content, trace.messages[1].content = old, f"I see {old}"
    write_traces(collect.out, [trace])
    [trace] = collect(logs)
    assert (trace.id, story(trace)) == ("openai-chat-0123456789abcdef", [f"user: {now}", f"assistant: I see {now}"])


def test_chats_of_one_shape_are_all_kept_and_none_twice(collect, logs):
    rows = [chat(f"the user asks {number}", "ok") for number in range(40)]
    collect(save(logs / "c", rows[:20]))
    assert len(collect(save(logs / "c", rows[::-1]))) == 40
    assert len(collect(logs, "--term", "asks")) == 40


def test_two_files_that_were_joined_keep_the_turns_of_both(collect, logs):
    first = collect(ClaudeLog().turn("one").turn("two").save(logs / "s"))
    collect.out.unlink()
    second = collect(ClaudeLog().turn("one").turn("other").save(logs / "s"))
    write_traces(collect.out, [*first, *second, *first])
    assert sorted(text for trace in collect(logs) for text in prompts(trace)) == ["ask one", "ask other", "ask two"]


def test_only_logs_that_changed_are_read_and_an_unchanged_file_is_not_written(collect, logs):
    growing = ClaudeLog("a").turn("one")
    growing.save(logs / "a"), ClaudeLog("b", cwd="/srv/blog").turn("blog").save(logs / "b")
    assert len(collect(logs, "--project", "shop")) == 1
    assert (len(collect(logs)), collect.summary["unchanged_logs"]) == (2, 1)
    before = collect.out.stat().st_ino
    collect(logs)
    assert (collect.summary["unchanged_logs"], collect.out.stat().st_ino) == (2, before)
    growing.turn("two").save(logs / "a")
    assert prompts(collect(logs)[0]) == ["ask one", "ask two"]
    assert (collect.summary["unchanged_logs"], collect.summary["updated"]) == (1, 1)


def test_an_older_copy_of_the_file_is_brought_up_to_date(collect, logs):
    collect(ClaudeLog("a").turn("one").save(logs / "a"))
    backup = collect.out.rename(collect.out.with_name("backup"))
    expected = collect(ClaudeLog("b").turn("two").save(logs / "b").parent)
    backup.replace(collect.out)
    assert collect(logs) == expected == list(read_traces(collect.out))
