"""Readers take what happened, and nothing else. These tests see a log's traces before they are merged or redacted."""

import json
import sqlite3
from contextlib import closing

import pytest
import zstandard

from tests.support.sessions import ClaudeLog, calls, codex_line, codex_message, codex_turn, prompts, save, story
from training.collect.log import Log
from training.collect.sources import recognise


def read(path):
    """The traces in a log, and the log."""
    log = Log(path)
    return [session.trace() for session in recognise(log).read(log)], log


def ids(trace):
    return [message.id for message in trace.messages]


def text(value):
    return {"type": "text", "text": value}


@pytest.mark.parametrize("parent", ["s1-0", "s1-2", "s1-3"])
@pytest.mark.parametrize(
    "late",
    [
        {"type": "system", "subtype": "api_error"},
        {"type": "attachment", "attachment": {"type": "hook_success"}},
        {"type": "user", "isMeta": True, "message": {"content": "A hook says no"}},
        {"type": "user", "message": {"content": "<task-notification>done</task-notification>"}},
    ],
)
def test_a_late_record_with_an_old_parent_is_no_rewind(logs, late, parent):
    lines = ClaudeLog().turn("one").turn("two").line(**late, parentUuid=parent).turn("three")
    [trace], log = read(lines.save(logs / "s.jsonl"))
    assert prompts(trace) == ["ask one", "ask two", "ask three"]
    assert len(trace.messages) == 12
    assert "record undone by a rewind" not in log.skipped


def test_a_rewind_past_a_late_record_drops_only_what_it_replaced(logs):
    lines = ClaudeLog().turn("one").turn("two").line("system", parentUuid="s1-2").turn("three", parentUuid="s1-3")
    assert prompts(read(lines.save(logs / "s.jsonl"))[0][0]) == ["ask one", "ask three"]
    lines.turn("back", parentUuid="s1-7")
    assert prompts(read(lines.save(logs / "s.jsonl"))[0][0]) == ["ask one", "ask two", "ask back"]


def test_late_telemetry_is_no_rewind_in_qwen_code(logs):
    def line(id, parent, type):
        return {"uuid": id, "parentUuid": parent, "sessionId": "s", "type": type, "message": {"parts": [{"text": id}]}}

    late = {"uuid": "c", "parentUuid": "a", "type": "system", "subtype": "ui_telemetry"}
    lines = [line("a", None, "user"), line("b", "a", "assistant"), late, line("d", "c", "user")]
    assert story(read(save(logs / "q.jsonl", lines))[0][0]) == ["user: a", "assistant: b", "user: d"]


def test_a_fork_under_new_ids_has_the_message_ids_of_its_original_and_no_parent(logs):
    original = ClaudeLog().turn("one")
    copies = [
        {
            **line,
            "uuid": f"new-{line['uuid']}",
            "parentUuid": line["parentUuid"] and f"new-{line['parentUuid']}",
            "forkedFrom": {"sessionId": "s1", "messageUuid": line["uuid"]},
        }
        for line in original.lines
    ]
    [first], _ = read(original.save(logs / "s1.jsonl"))
    [fork], _ = read(ClaudeLog("s2", copies).turn("two").save(logs / "s2.jsonl"))
    [child], _ = read(ClaudeLog(isSidechain=True, agentId="a").turn("child").save(logs / "a.jsonl"))
    assert ids(fork)[:4] == ids(first)
    assert (first.parent, fork.parent, child.parent) == ("", "", first.id)


def test_a_message_that_claude_code_marks_as_automatic_is_no_prompt(logs):
    lines = ClaudeLog().turn("one", origin={"kind": "human"}).turn("two", origin={"kind": "peer"})
    assert prompts(read(lines.save(logs / "s.jsonl"))[0][0]) == ["ask one"]


def test_an_unknown_element_is_injected_only_beside_or_just_before_a_prompt(logs):
    tabs, report = "<open_tabs><tab>a.py</tab></open_tabs>", "<bug_report>It crashes.</bug_report>"
    lines = ClaudeLog().user([text(tabs), text("one")]).say("ok").user(tabs).user("two").say("ok")
    lines.user([text("<ide_selection>x</ide_selection>"), text(report)]).say("ok").user("three")
    assert prompts(read(lines.save(logs / "s.jsonl"))[0][0]) == ["one", "two", report, "three"]


def test_a_codex_notice_keeps_its_place_in_the_ids_of_its_turn(logs):
    def trace(opening):
        context, *rest = codex_turn("one")
        return read(save(logs / "r.jsonl", [context, codex_message("user", opening), *rest]))[0][0]

    assert ids(trace("<recommended_plugins>x</recommended_plugins>")) == ids(trace("typed"))[1:]


def rollout(path, thread, words, base=None, end=0):
    """Each turn has 6 records, after a header."""
    history = {"history_base": {"thread_id": base, "end_ordinal_exclusive": end}} if base else {}
    lines = [
        codex_line("session_meta", id=thread, cwd="/srv/shop", **history),
        *(line for word in words for line in codex_turn(word)),
    ]
    return save(path, [{**line, "ordinal": at} for at, line in enumerate(lines, end)])


def test_a_codex_thread_is_followed_through_its_files_and_cut_where_it_went_back(logs):
    plain = rollout(logs / "archived_sessions/rollout-1-t1.jsonl", "t1", ["one", "undone"])
    [alone], _ = read(plain)
    first = plain.with_suffix(".jsonl.zst")
    first.write_bytes(zstandard.compress(plain.read_bytes()))
    plain.unlink()
    second = rollout(logs / "sessions/2026/03/02/rollout-2-t1_r2.jsonl", "t1", ["two", "also undone"], "t1", 7)
    third = rollout(logs / "sessions/2026/04/01/rollout-3-t1_r3.jsonl", "t1", ["three"], "r2", 14)
    [whole], log = read(third)
    assert prompts(whole) == ["ask one", "ask two", "ask three"]
    assert (whole.id, ids(whole)[:4]) == (alone.id, ids(alone)[:4])
    assert set(log.continues) == {first, second}

    [fork], log = read(rollout(logs / "sessions/2026/04/02/rollout-4-t2.jsonl", "t2", ["fork"], "r2", 14))
    assert prompts(fork) == ["ask one", "ask two", "ask fork"]
    assert (fork.id != whole.id, ids(fork)[:8], fork.parent, log.continues) == (True, ids(whole)[:8], "", [])

    second.unlink()
    [rest], log = read(third)
    assert (prompts(rest), ids(rest), log.continues) == (["ask three"], ids(whole)[8:], [])


def test_codex_files_that_name_each_other_are_read_once(logs):
    rollout(logs / "rollout-1-t1.jsonl", "t1", ["one"], "t2", 7)
    [trace], _ = read(rollout(logs / "rollout-2-t2.jsonl", "t2", ["two"], "t1", 7))
    assert prompts(trace) == ["ask two"]


def test_a_codex_subagent_names_its_caller(logs):
    [caller], _ = read(rollout(logs / "a.jsonl", "t1", ["one"]))
    header = codex_line("session_meta", id="t2", source={"subagent": {"thread_spawn": {"parent_thread_id": "t1"}}})
    assert read(save(logs / "b.jsonl", [header, codex_message("assistant", "hi")]))[0][0].parent == caller.id


def gemini(id, type, content, **fields):
    return {"id": id, "type": type, "content": content, **fields}


def response(id, output):
    return {"functionResponse": {"id": id, "name": "read_file", "response": {"output": output}}}


def test_gemini_keeps_what_it_first_logged_through_masking_compression_and_a_rewind(logs):
    def reading(id, output):
        both = [response("a", f"{output} a"), response("b", f"{output} b")]
        return gemini(id, "gemini", "", toolCalls=[{"id": at, "name": "read_file", "result": both} for at in "ab"])

    said = [gemini("1", "user", "read"), reading("2", "text"), gemini("3", "user", "more"), gemini("4", "gemini", "ok")]
    masked = [said[0], reading("2", "<tool_output_masked>"), *said[2:]]
    summary = [gemini("5", "user", "<state_snapshot>so far</state_snapshot>"), gemini("6", "gemini", "Thanks.")]
    copies = [
        gemini("7", "gemini", [{"functionCall": {"id": at, "name": "read_file"}} for at in "ab"]),
        gemini("8", "user", [{"text": "more"}]),
        gemini("9", "gemini", [{"text": "ok"}]),
    ]
    lines = [{"sessionId": "s", "projectHash": "h"}, *said, {"$set": {"messages": masked}}]
    lines += [{"$set": {"messages": [*summary, *copies]}}] * 2
    start = ["user: read", "assistant: read_file() read_file()", "tool: text a", "tool: text b"]
    again = [gemini("10", "user", "more"), gemini("11", "gemini", "yes")]
    assert story(read(save(logs / "g.jsonl", [*lines, *again]))[0][0]) == [
        *(*start, "user: more", "assistant: ok", "user: more", "assistant: yes")
    ]
    assert story(read(save(logs / "g.jsonl", [*lines, {"$rewindTo": "8"}]))[0][0]) == start
    resumed = {"sessionId": "s", "projectHash": "h", "messages": [*summary, *again]}
    assert story(read(save(logs / "g.json", [resumed]))[0][0])[1:] == ["user: more", "assistant: yes"]


def aider(logs, body):
    start = "\n# aider chat started at 2026-03-01 10:00:00\n\n> aider --message one\ntwo  \n> Aider v0.86  \n"
    (logs / "history.md").write_text(start + body)
    return read(logs / "history.md")[0][0]


EDIT = "a.py\n```\n<<<<<<< SEARCH\nx = 1\n=======\nx = 2\n>>>>>>> REPLACE\n```\n"


@pytest.mark.parametrize("command", ["ask", "code", "architect"])
def test_aider_logs_a_request_again_when_it_hands_it_on(logs, command):
    plan = "Set x to 2 in a.py.\n\nNothing else."
    echo = "".join(f"#### {line}  \n" for line in plan.split("\n"))
    trace = aider(
        logs,
        f"\n#### /{command} raise x  \n#### please  \n\n#### raise x  \n#### please  \n\n{plan}\n\n> Tokens: 1  \n"
        f"\n{echo}\n{EDIT}\n> Applied edit to a.py  \n\n#### ok  \n\nok\n\n#### ok  \n",
    )
    assert prompts(trace) == ["raise x\nplease", "ok", "ok"]
    assert story(trace)[1:4] == [f"assistant: {plan}", "assistant: edit()", "tool: Applied edit to a.py"]


def test_aider_reports_and_reasoning_hold_no_edits_of_the_model(logs):
    thought = f"<thinking-content-7b>\n{EDIT}</thinking-content-7b>"
    report = f"> Running tests  \n> FAILED  in a.py\n\n{EDIT}a hard break  \n1 failed  \n"
    trace = aider(logs, f"\n#### go  \n\n{thought}\n\n> A quotation\nof mine.\n\n{report}\nSorry.\n")
    assert story(trace) == ["user: go", "assistant: > A quotation\nof mine.", "assistant: Sorry."]


def test_aider_output_without_a_prefix_on_each_line_is_not_a_reply(logs):
    output = (
        "> Tokens: 3k sent.\nCost: $1.  \n> Applied edit to a.py  \n> cd shop   \nmake install  \n> Run them? n  \n"
    )
    trace = aider(logs, f"\n#### go  \n\n{EDIT.replace('a.py', 'a.py' + chr(10))}\n{output}")
    assert story(trace) == ["user: go", "assistant: edit()", "tool: Applied edit to a.py"]


def test_the_end_of_a_plain_code_block_opens_no_whole_file(logs):
    reply = "You now have:\n```\nrequests\n```\nKeep it."
    trace = aider(logs, f"> Model: m with whole edit format  \n\n#### look  \n\n{reply}\n")
    assert story(trace) == ["user: look", f"assistant: {reply}"]


def opencode_2(path, sessions):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("CREATE TABLE session_v2 (id, parent_id, directory)")
        database.execute("CREATE TABLE session_message (id, session_id, type, seq, time_created, data)")
        for (id, parent), messages in sessions.items():
            database.execute("INSERT INTO session_v2 VALUES (?, ?, '/srv/shop')", [id, parent])
            for seq, (type, data) in reversed(list(enumerate(messages))):
                row = [f"{id}{-seq}", id, type, seq, 0, json.dumps({"time": {"created": 1e12 + seq}, **data})]
                database.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, ?, ?)", row)
    return path


def test_opencode_2_gives_calls_forks_and_subagents(logs):
    def tool(name, **state):
        return {"type": "tool", "id": name, "name": name, "state": {"status": "completed", "input": {}, **state}}

    parts = [
        {"type": "reasoning", "text": "hm"},
        tool("shell", content=[text("no")], metadata={"exit": 2}),
        tool("read", content=[text("seen"), {"type": "file", "uri": "data:image/png;base64,AAAA"}]),
        tool("edit", status="error", error={"message": "absent"}),
    ]
    start = [("user", {"text": "go"}), ("assistant", {"model": {"id": "m"}, "content": parts})]
    noise = [("synthetic", {"text": "hush"}), ("compaction", {"summary": "so far"}), ("novel", {})]
    sessions = {
        ("a", None): [*start, *noise],
        ("b", None): [*start, ("user", {"text": "fork"})],
        ("c", "a"): start,
        ("d", None): [("user", {"text": "no"})],
    }
    (first, fork, child, other), log = read(opencode_2(logs / "o.db", sessions))
    assert story(first) == [
        *("user: go", "assistant: shell() read() edit()", "tool!: no", "tool: seen\n[file]", "tool!: absent")
    ]
    assert (first.model, first.project, log.skipped["unknown record type"]) == ("m", "/srv/shop", 1)
    assert ids(fork)[:-1] == ids(first)
    assert not set(ids(first)) & {*ids(child), *ids(other)}
    assert (fork.parent, child.parent) == ("", first.id)


def test_an_upgraded_opencode_session_is_read_once(logs):
    path = opencode_2(logs / "o.db", {("a", None): [("user", {"text": "copied"}), ("user", {"text": "new"})]})
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(
            "CREATE TABLE session (id); CREATE TABLE message (id, session_id, time_created, data);"
            "CREATE TABLE part (id, message_id, session_id, time_created, data); INSERT INTO session VALUES ('a')"
        )
        for id, time in (("older", 1e12 - 1), ("copied", 1e12)):
            message = json.dumps({"role": "user", "time": {"created": time}})
            database.execute("INSERT INTO message VALUES (?, 'a', ?, ?)", [id, time, message])
            database.execute("INSERT INTO part VALUES (?, ?, 'a', 0, ?)", [id, id, json.dumps(text(id))])
    assert list(map(prompts, read(path)[0])) == [["older", "copied", "new"]]


def test_copilot_pairs_by_id_and_parts_its_subagents(logs):
    def event(type, agent=None, **data):
        return {"type": type, "agentId": agent, "data": data}

    failed = "no\n<shellId: 0 completed with exit code 1>"
    events = [
        event("session.start", sessionId="s", context={"cwd": "/srv/shop"}),
        event("user.message", content="go", transformedContent="It is noon. go"),
        event("user.message", content="A skill's text", source="skill-pdf"),
        event("assistant.message", toolRequests=[{"toolCallId": id, "name": id} for id in ("task", "bash")]),
        event("tool.execution_start", toolCallId="task", toolName="task"),
        event("user.message", "x", content="look", source="agent-s"),
        event("assistant.message", "x", content="seen"),
        event("tool.execution_complete", toolCallId="bash", success=True, result={"content": failed}),
        event("tool.execution_complete", toolCallId="task", success=True, result={"content": "seen"}),
        event("novel"),
    ]
    (main, child), log = read(save(logs / "events.jsonl", events))
    assert story(main) == ["user: go", "assistant: task() bash()", f"tool!: {failed}", "tool: seen"]
    assert [message.tool_call_id for message in main.messages[2:]] == ["bash", "task"]
    assert (story(child), child.parent, child.project) == (["user: look", "assistant: seen"], main.id, "/srv/shop")
    assert log.skipped == {"injected text": 1, "unknown record type": 1}


def test_amp_threads_keep_their_calls(logs):
    runs = {"b": {"status": "rejected-by-user"}, "a": {"status": "done", "result": {"output": "no", "exitCode": 1}}}
    messages = [
        {"role": "user", "content": [text("go")]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "Bash", "input": {}} for id in "ab"]},
        {"role": "user", "content": [{"type": "tool_result", "toolUseID": id, "run": runs[id]} for id in runs]},
    ]
    thread = {"v": 9, "id": "T-9", "env": {"initial": {"trees": [{"uri": "file:///srv/shop"}]}}, "messages": messages}
    [trace], _ = read(save(logs / "t.json", [thread]))
    assert story(trace)[1:] == ["assistant: Bash() Bash()", "tool!: rejected-by-user", "tool!: Exit code 1\nno"]
    assert (trace.source, trace.project, trace.messages[2].tool_call_id) == ("amp", "/srv/shop", "b")


def test_a_swe_agent_file_may_hold_only_its_history(logs):
    history = [
        {"role": "user", "content": "go", "agent": "main"},
        {"role": "assistant", "content": "Hm.", "thought": "Hm.", "action": ""},
        {"role": "user", "content": "Your output was not formatted correctly."},
        {"role": "assistant", "content": "List. ls", "thought": "List.", "action": "ls"},
        {"role": "user", "content": "a.py"},
    ]
    [trace], _ = read(save(logs / "run.traj", [{"history": history}]))
    assert story(trace) == ["user: go", "assistant: Hm.", "assistant: List. bash()", "tool: a.py"]


@pytest.mark.parametrize(
    "reply",
    [
        {"role": "assistant", "content": [text("On it."), {"type": "tool-call", "toolName": "ls"}]},
        {"role": "assistant", "content": [{"toolUse": {"name": "ls"}}]},
        {"role": "assistant", "content": "On it.", "toolInvocations": [{"toolName": "ls"}]},
        {"role": "assistant", "content": "On it.", "tool_calls": {"ls": {}}},
        {"role": "assistant", "content": "On it.", "tool_calls": [{"tool": "ls"}]},
        {"role": "model", "parts": [{"functionCall": {"name": "ls"}}]},
        {"role": "tool_call", "content": "ls"},
        {"type": "function_call", "name": "ls", "arguments": "{}"},
    ],
)
def test_a_chat_whose_calls_cannot_be_read_is_refused_and_counted(logs, reply):
    messages = [{"role": "user", "content": "go"}, reply, {"role": "assistant", "content": "Done."}]
    turns = [{"from": item.get("role", ""), "value": item.get("content"), **item} for item in messages]
    for record in ({"messages": messages}, {"conversations": turns}):
        traces, log = read(save(logs / "chat.jsonl", [record]))
        assert (traces, log.skipped) == ([], {"conversation whose calls are in an unknown format": 1})


def test_calls_and_results_in_blocks_are_read_and_unknown_blocks_counted(logs):
    messages = [
        {"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": id, "input": {}} for id in "ab"]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "b", "content": "B"}, {"type": "novel"}]},
    ]
    cursor = [{"role": message["role"], "message": message} for message in messages]
    for records in ([{"messages": messages}], [messages], cursor):
        [trace], log = read(save(logs / "chat.jsonl", records))
        assert story(trace) == ["assistant: a() b()", "tool: B"]
        assert trace.messages[1].tool_call_id == calls(trace)[1].id
        assert log.skipped == {"unknown part of a message": 1}
