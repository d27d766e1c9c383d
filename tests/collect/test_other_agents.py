import json
import sqlite3
from contextlib import closing

from tests.support.sessions import calls, prompts, save, story


def text(value):
    return {"type": "text", "text": value}


def test_cursor_text_transcripts_pair_calls_by_order(collect, logs):
    (logs / "t.txt").write_bytes(
        b"user:\r\n<user_query>\r\nread it\r\n</user_query>\r\n\r\nassistant:\r\n[Thinking] hm\r\n  more\r\n"
        b"[Tool call] Read\r\n  path: a.py\r\n\r\n[Tool result] Read\r\n  x = 1\r\n\r\nIt sets x.\r\n"
    )
    [trace] = collect(logs)
    assert story(trace) == ["user: read it", "assistant: Read()", "tool: x = 1", "assistant: It sets x."]
    assert calls(trace)[0].arguments() == {"path": "a.py"}


def test_a_live_cursor_database_is_read_with_its_wal_and_without_its_tokens(collect, logs):
    tool = {"name": "run_terminal_cmd", "rawArgs": '{"command": "ls"}', "result": '{"rejected":true}'}
    rows = {
        "composerData:c": {"fullConversationHeadersOnly": [{"bubbleId": id} for id in ("b", "gone", "a")]},
        "composerData:inline": {"conversation": [{"type": 1, "text": "old"}, {"type": 2, "text": "form"}]},
        "bubbleId:c:a": {"type": 2, "text": "", "toolFormerData": tool},
        "bubbleId:c:b": {"type": 1, "text": "list", "workspaceUris": ["file:///srv/my%20shop"]},
    }
    with closing(sqlite3.connect(logs / "state #1.vscdb", isolation_level=None)) as database:
        database.executescript(
            "PRAGMA journal_mode=WAL; CREATE TABLE cursorDiskKV (key TEXT UNIQUE, value BLOB);"
            "CREATE TABLE ItemTable (key, value); INSERT INTO ItemTable VALUES ('auth', 'sign-in');"
            "INSERT INTO cursorDiskKV VALUES ('composerData:null', NULL)"
        )
        database.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", [(k, json.dumps(v)) for k, v in rows.items()])
        before = (logs / "state #1.vscdb").read_bytes()
        traces = collect(logs)
        assert (logs / "state #1.vscdb").read_bytes() == before
    assert list(map(story, traces)) == [
        ["user: list", "assistant: run_terminal_cmd()", 'tool!: {"rejected":true}'],
        ["user: old", "assistant: form"],
    ]
    assert traces[0].project == "/srv/my shop"
    assert "sign-in" not in collect.out.read_text()
    assert collect(logs) == traces
    assert [path.name for path in logs.iterdir()] == ["state #1.vscdb"]


def test_gemini_updates_rewinds_and_repeated_results_are_replayed(collect, logs):
    response = {"functionResponse": {"id": "c", "name": "run_shell_command", "response": {"output": "Exit Code: 1"}}}
    call = {"id": "c", "name": "run_shell_command", "args": {}, "status": "success", "result": [response]}
    save(
        logs / "tmp/shop/chats/session.jsonl",
        [
            {"sessionId": "s", "projectHash": "h"},
            {"$set": {"messages": [{"id": "0", "type": "user", "content": [{"text": "<session_context>"}]}]}},
            {"id": "1", "type": "user", "content": "abandoned"},
            {"id": "2", "type": "gemini", "content": "abandoned"},
            {"$rewindTo": "1"},
            {"id": "3", "type": "user", "content": [{"text": "run"}]},
            {"id": "4", "type": "gemini", "content": ""},
            {"id": "4", "type": "gemini", "content": "", "toolCalls": [call, {"name": "glob", "status": "cancelled"}]},
            {"id": "5", "type": "user", "content": [response]},
            {"id": "6", "type": "info", "content": "Update available"},
        ],
    )
    save(logs / "projects.json", [{"projects": {"/srv/shop": "shop"}}])
    [trace] = collect(logs)
    assert story(trace) == ["user: run", "assistant: run_shell_command() glob()", "tool!: Exit Code: 1", "tool!:"]
    assert trace.project == "/srv/shop"


def test_qwen_follows_the_live_branch_and_drops_thoughts(collect, logs):
    def line(id, parent, type, *parts):
        return {"uuid": id, "parentUuid": parent, "sessionId": "s", "type": type, "message": {"parts": parts}}

    lines = [line("a", None, "user", {"text": "hi"}), line("b", "a", "assistant", {"text": "first try"})]
    lines.append(line("c", "a", "assistant", {"text": "hm", "thought": True}, {"text": "hello"}))
    assert story(collect(save(logs / "q.jsonl", lines))[0]) == ["user: hi", "assistant: hello"]


def test_opencode_marks_failures_and_leaves_out_reverted_messages(collect, logs):
    def tool(name, **state):
        return {"type": "tool", "tool": name, "callID": name, "state": {"status": "completed", "input": {}, **state}}

    parts = [tool("bash", output="no", metadata={"exit": 1}), tool("edit", status="error", error="absent")]
    parts += [tool("invalid", output="bad"), tool("read", output="ok"), tool("grep", status="running")]
    messages = [
        {"info": {"id": "1", "role": "user"}, "parts": [text("go"), {**text("injected"), "synthetic": True}]},
        {"info": {"id": "2", "role": "assistant"}, "parts": parts},
        {"info": {"id": "3", "role": "user"}, "parts": [text("undone")]},
    ]
    [trace] = collect(
        save(logs / "e.json", [{"info": {"id": "s", "revert": {"messageID": "3"}}, "messages": messages}])
    )
    assert story(trace) == [
        *("user: go", "assistant: bash() edit() invalid() read() grep()"),
        *("tool!: no", "tool!: absent", "tool!: bad", "tool: ok"),
    ]


def test_cline_xml_calls_and_text_results_are_paired(collect, logs):
    details = text("<environment_details>\n# Current Working Directory (/srv/shop) Files\n</environment_details>")
    page = "<p><content>a < b</content></p>\n"
    turns = [
        [text("<task>\nmake a page\n</task>"), text("# task_progress RECOMMENDED"), details],
        "<thinking>use <read_file></thinking>Reading.\n<read_file>\n<path>a.py</path>\n</read_file>",
        [text("[read_file for 'a.py'] Result:"), text("x = 1"), details],
        f"<write_to_file>\n<path>a.html</path>\n<content>\n{page}</content>\n</write_to_file>",
        [text("[write_to_file for 'a.html'] Result:\nThe user denied this operation.<feedback>stop</feedback>")],
        "<attempt_completion><result>Stopped.</result></attempt_completion>",
    ]
    messages = [{"role": ("user", "assistant")[n % 2], "content": content} for n, content in enumerate(turns)]
    messages.insert(3, {"role": "assistant", "content": "So far...", "isSummary": True})
    [trace] = collect(save(logs / "rooveterinaryinc.roo-cline/tasks/1772359200000/history.json", [messages]))
    assert story(trace) == [
        *("user: make a page", "assistant: Reading. read_file()", "tool: x = 1", "assistant: write_to_file()"),
        "tool!: The user denied this operation.<feedback>stop</feedback>",
        *("user: stop", "assistant: attempt_completion()"),
    ]
    assert calls(trace)[1].arguments() == {"path": "a.html", "content": page}
    assert (trace.source, trace.project, trace.started[:10]) == ("roo", "/srv/shop", "2026-03-01")


def test_aider_edits_count_only_when_applied_and_model_headings_are_not_prompts(collect, logs):
    block = "{}\n```python\n<<<<< SEARCH\n{}=====\ny = 2\n>>>>> REPLACE\n```\n"
    history = (
        "\n# aider chat started at 2026-03-01 10:00:00\n\n> Model: m with diff edit format  \n\n#### /add a.py  \n"
        "\n#### set y  \n#### in both  \n\n#### Plan\n> a quotation\n\n"
        f"{block.format('a.py', '')}{block.format('b.py', 'x' + chr(10))}\n> Applied edit to a.py  \n"
        "\n# aider chat started at 2026-03-02 10:00:00\n\n> Model: m with whole edit format  \n\n#### again  \n"
        "\na.py\n```python\ny = 3\n```\n\n> Applied edit to a.py  \n"
    )
    (logs / ".aider.chat.history.md").write_text(history, newline="\r\n", encoding="utf-8-sig")
    first, second = collect(logs)
    assert story(first) == [
        *("user: set y\nin both", "assistant: #### Plan\n> a quotation edit() edit()"),
        *("tool: Applied edit to a.py", "tool!: The edit to b.py was not applied."),
    ]
    assert calls(first)[1].arguments() == {"path": "b.py", "search": "x\n", "replace": "y = 2\n"}
    assert calls(second)[0].arguments() == {"path": "a.py", "content": "y = 3\n"}


def test_pi_follows_the_live_branch_and_joins_forks(collect, logs):
    def entries(*items):
        return [
            {"type": "message", "id": id, "parentId": parent, "message": {"role": role, "content": [text(id)]}}
            for id, parent, role in items
        ]

    opening = entries(("a", None, "user"), ("b", "a", "assistant"))
    later = entries(("c", "b", "user"), ("d", "b", "bashExecution"), ("e", "d", "user"), ("f", "e", "assistant"))
    save(logs / "1_p.jsonl", [{"type": "session", "id": "p", "cwd": "/srv"}, *opening, *later])
    header = {"type": "session", "id": "q", "cwd": "/srv", "parentSession": "/logs/1_p.jsonl"}
    save(logs / "2_q.jsonl", [header, *opening, *entries(("g", "b", "user"), ("h", "g", "assistant"))])
    parent, fork = collect(logs)
    assert (prompts(parent), prompts(fork), fork.session) == (["a", "e"], ["g"], parent.id)


def test_current_mini_swe_agent_runs_load_with_their_outcome(collect, logs):
    call = {"id": "c", "function": {"name": "bash", "arguments": '{"command": "false"}'}}
    messages = [
        {"role": "user", "content": "go"},
        {"role": "assistant", "content": "List.", "extra": {"actions": [{"command": "ls"}]}},
        {"role": "user", "content": "<returncode>0</returncode>\n<output>\na.py</output>"},
        {"role": "assistant", "content": None, "tool_calls": [call], "extra": {"actions": [{"command": "false"}]}},
        {"role": "tool", "tool_call_id": "c", "content": '{"returncode": 1, "output": "no"}'},
        {"role": "exit", "content": "diff"},
    ]
    run = {"info": {"exit_status": "Submitted"}, "messages": messages, "trajectory_format": "mini-swe-agent-1"}
    [trace] = collect(save(logs / "run.json", [run]))
    assert story(trace)[1:] == ["assistant: List. bash()", "tool: a.py", "assistant: bash()", "tool!: Exit code 1\nno"]
    assert trace.outcome == "Submitted"


def test_openhands_event_folders_and_evaluation_output_load(collect, logs):
    events = {
        9: {"kind": "MessageEvent", "source": "user", "llm_message": {"content": [text("go")]}},
        10: {"kind": "ActionEvent", "tool_name": "terminal", "tool_call_id": "c", "tool_call": {"arguments": "{}"}},
        11: {"kind": "UserRejectObservation", "tool_call_id": "c", "rejection_reason": "no"},
    }
    for index, event in events.items():
        save(logs / f"a/events/event-{index}-id.json", [event])
    history = [
        {"id": 1, "source": "agent", "action": "run", "args": {"command": "false"}},
        {"id": 2, "source": "agent", "observation": "run", "cause": 1, "content": "no", "extras": {"exit_code": 1}},
    ]
    save(logs / "b/output.jsonl", [{"history": history}])
    assert list(map(story, collect(logs))) == [
        ["user: go", "assistant: terminal()", "tool!: no"],
        ["assistant: run()", "tool!: no"],
    ]


def test_atif_skips_copied_steps_and_keeps_subagents_in_the_session(collect, logs):
    step = {
        "source": "agent",
        "message": [text("Look.")],
        "tool_calls": [{"tool_call_id": "c", "function_name": "ls", "arguments": {}}],
        "observation": {"results": [{"content": [text("a.py")]}]},
    }
    child = {"steps": [{**step, "is_copied_context": True}, {"source": "agent", "message": "child"}]}
    root = {"schema_version": "ATIF-v1.7", "session_id": "s", "steps": [step], "subagent_trajectories": [child]}
    parent, child = collect(save(logs / "t.json", [root]))
    assert (story(parent), story(child)) == (["assistant: Look. ls()", "tool: a.py"], ["assistant: child"])
    assert parent.session == child.session


def test_openai_chats_load_with_old_calls_reused_ids_and_odd_arguments(collect, logs):
    def reply(arguments):
        return {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": arguments}}]}

    messages = [
        {"role": "user", "content": [text("go"), {"type": "image_url", "image_url": {"url": "data:"}}]},
        reply({"a": 1}),
        reply("not JSON"),
        {"role": "tool", "tool_call_id": "c", "content": "second"},
        {"role": "assistant", "content": None, "function_call": {"name": "g", "arguments": "{}"}},
        {"role": "function", "name": "g", "content": "Error: no"},
    ]
    [trace] = collect(save(logs / "chat.jsonl", [{"messages": messages}]))
    assert story(trace) == [
        *("user: go", "assistant: f()", "assistant: f()", "tool: second", "assistant: g()", "tool!: Error: no")
    ]
    assert [call.arguments() for call in calls(trace)] == [{"a": 1}, {"input": "not JSON"}, {}]
    assert trace.messages[3].tool_call_id == calls(trace)[1].id != calls(trace)[0].id


def test_hermes_tags_become_calls_and_results_in_order(collect, logs):
    call = '<tool_call>\n{{"name": "{}", "arguments": {{"path": "a.py"}}}}\n</tool_call>'.format
    response = '<tool_response>\n{{"name": "x", "content": "{}"}}\n</tool_response>'.format
    turns = [("human", "go"), ("gpt", f"On it.{call('f')}{call('g')}"), ("tool", response("F") + response("G"))]
    [trace] = collect(save(logs / "h.jsonl", [{"conversations": [{"from": a, "value": b} for a, b in turns]}]))
    assert story(trace) == ["user: go", "assistant: On it. f() g()", "tool: F", "tool: G"]
    assert [message.tool_call_id for message in trace.messages[2:]] == [call.id for call in calls(trace)]
