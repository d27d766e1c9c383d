import pytest

from tests.support.sessions import ClaudeLog, calls, prompts, save, story


def test_a_reply_split_over_lines_keeps_its_parallel_calls_and_their_results(collect, logs):
    log = ClaudeLog().user("look").say("Reading.", reply="m").call("a", "Read", {"file_path": "a.py"}, reply="m")
    first = log.tip
    log.result("a", "A").call("b", "Grep", {"pattern": "x"}, reply="m", parentUuid=first).result("b", "B")
    [trace] = collect(log.line("attachment").say("Done.").save(logs / "s.jsonl"))
    assert story(trace) == ["user: look", "assistant: Reading. Read() Grep()", "tool: A", "tool: B", "assistant: Done."]
    assert [call.arguments() for call in calls(trace)] == [{"file_path": "a.py"}, {"pattern": "x"}]
    assert (trace.source, trace.project, trace.model) == ("claude-code", "/srv/shop", "claude-x")


def test_a_result_written_before_its_call_is_paired(collect, logs):
    prompt, call, result, answer = ClaudeLog().turn("one").lines
    [trace] = collect(save(logs / "s.jsonl", [prompt, result, call, answer]))
    assert story(trace) == ["user: ask one", "assistant: Read()", "tool: text of one", "assistant: answer one"]


@pytest.mark.parametrize(("parent", "expected"), [("s1-3", ["ask one", "ask three"]), (None, ["ask three"])])
def test_a_rewind_drops_the_abandoned_turns(collect, logs, parent, expected):
    [trace] = collect(ClaudeLog().turn("one").turn("two").turn("three", parentUuid=parent).save(logs / "s.jsonl"))
    assert prompts(trace) == expected
    assert len(calls(trace)) == len(expected)
    assert collect.summary["skipped"] == {"record undone by a rewind": 12 - 4 * len(expected)}


def test_compaction_keeps_the_earlier_turns_in_place_of_their_summary(collect, logs):
    log = ClaudeLog().turn("one")
    log.line("system", subtype="compact_boundary", parentUuid=None, logicalParentUuid=log.tip)
    log.user("Summary", isCompactSummary=True).turn("two")
    [trace] = collect(log.save(logs / "s.jsonl"))
    assert prompts(trace) == ["ask one", "ask two"]
    assert "Summary" not in collect.out.read_text()


def test_only_typed_text_becomes_a_prompt(collect, logs):
    log = ClaudeLog().user("Caveat", isMeta=True).user("<command-name>/model</command-name>")
    log.user("<local-command-stdout>Set</local-command-stdout>")
    log.user("<ide_opened_file>a.py</ide_opened_file>\nfix it<system-reminder>hush</system-reminder>").say("ok")
    log.user("[Request interrupted by user]").user("<task-notification>x</task-notification>")
    log.line("attachment", attachment={"type": "queued_command", "prompt": "and b.py"}).say("ok")
    log.user("<command-message>x</command-message><command-name>/review</command-name><command-args>7</command-args>")
    log.user("The command's own text", isMeta=True).say("ok")
    log.model = "<synthetic>"
    [trace] = collect(log.say("API Error").save(logs / "s.jsonl"))
    assert story(trace)[::2] == ["user: fix it", "user: and b.py", "user: /review 7"]
    assert story(trace)[1::2] == ["assistant: ok"] * 3


def test_failures_and_rejections_are_marked_and_reminders_removed(collect, logs):
    log = ClaudeLog().user("go")
    for id, (text, error) in enumerate(
        [
            ("Exit code 1", True),
            ("The user doesn't want to proceed", False),
            ("1→x = 1\n\n<system-reminder>\nhush\n</system-reminder>\n", False),
            ([{"type": "text", "text": "seen"}, {"type": "image", "source": {"data": "AAAA"}}], False),
        ]
    ):
        log.call(f"c{id}", "Bash", {}).result(f"c{id}", text, error)
    [trace] = collect(log.save(logs / "s.jsonl"))
    assert story(trace)[2::2] == [
        *("tool!: Exit code 1", "tool!: The user doesn't want to proceed", "tool: 1→x = 1", "tool: seen\n[image]")
    ]


def test_subagents_are_traces_of_their_own_in_their_parents_session(collect, logs):
    log = ClaudeLog().user("delegate").call("t", "Task", {})
    task = log.tip
    log.user("ask left", isSidechain=True, parentUuid=None).user("ask right", isSidechain=True, parentUuid=None)
    log.say("left", isSidechain=True, parentUuid="s1-2").say("right", isSidechain=True, parentUuid="s1-3")
    log.result("t", "both", parentUuid=task).save(logs / "s1.jsonl")
    ClaudeLog(isSidechain=True, agentId="a7").turn("child").save(logs / "s1/subagents/agent-a7.jsonl")
    traces = collect(logs)
    assert [prompts(trace) for trace in traces] == [["delegate"], ["ask left"], ["ask right"], ["ask child"]]
    assert story(traces[1]) == ["user: ask left", "assistant: left"]
    assert {trace.session for trace in traces} == {traces[0].id}


def test_a_resumed_copy_takes_the_place_of_its_original_even_once_that_log_is_gone(collect, logs):
    original = ClaudeLog().turn("one")
    collect(original.save(logs / "s1.jsonl"))
    ClaudeLog("s2", original.lines).turn("two").save(logs / "s2.jsonl")
    assert list(map(prompts, collect(logs))) == [["ask one", "ask two"]]
    collect.out.unlink()
    collect(logs / "s1.jsonl")
    assert list(map(prompts, collect(logs / "s2.jsonl"))) == [["ask one", "ask two"]]


def test_forks_share_a_session_and_hold_their_common_turns_once(collect, logs):
    parent = ClaudeLog().turn("one")
    ClaudeLog("s2", parent.lines).turn("fork").save(logs / "s2.jsonl")
    parent.turn("two").turn("three").save(logs / "s1.jsonl")
    ClaudeLog("s3", parent.lines[4:]).turn("late").turn("later").save(logs / "s3.jsonl")
    ClaudeLog("s2", isSidechain=True, agentId="a").turn("child").save(logs / "s4.jsonl")
    traces = collect(logs)
    assert list(map(prompts, traces)) == [
        *(["ask one", "ask two", "ask three"], ["ask fork"], ["ask late", "ask later"], ["ask child"])
    ]
    assert len({trace.session for trace in traces}) == 1
    assert collect(logs) == traces
    for gone in ("s1.jsonl", "s2.jsonl"):
        (logs / gone).unlink()
        assert collect(logs) == traces


def test_separate_sessions_that_say_the_same_are_both_kept(collect, logs):
    for name in ("s1", "s2"):
        ClaudeLog(name).turn("one").save(logs / f"{name}.jsonl")
    assert len({trace.session for trace in collect(logs)}) == 2
