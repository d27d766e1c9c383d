import json

import pytest
import zstandard

from tests.support.sessions import calls, codex_item, codex_line, codex_message, codex_turn, prompts, save, story

HEADER = codex_line("session_meta", id="parent", cwd="/srv/shop", source="cli")


def exchange(id, output, name="shell", arguments="{}"):
    return [
        codex_item("function_call", name=name, call_id=id, id="other", arguments=arguments),
        codex_item("function_call_output", call_id=id, output=output),
    ]


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (json.dumps({"output": "a\nb", "metadata": {"exit_code": 0}}), "tool: a\nb"),
        (json.dumps({"output": "no", "metadata": {"exit_code": 2}}), "tool!: Exit code 2\nno"),
        ("Exit code: 1\nWall time: 1 seconds\nOutput:\nno", "tool!: Exit code 1\nno"),
        ("Chunk ID: 1\nProcess exited with code 0\nOutput:\nExit code: 1", "tool: Exit code: 1"),
        (
            [{"type": "input_text", "text": "Script failed\nOutput:\n"}, {"type": "input_text", "text": "no"}],
            "tool!: no",
        ),
        ("failed in sandbox: no", "tool!: failed in sandbox: no"),
        ("error: Failed to find x", "tool!: error: Failed to find x"),
        ("exec command rejected by user", "tool!: exec command rejected by user"),
        ("apply_patch verification failed: x", "tool!: apply_patch verification failed: x"),
        ("Plan updated", "tool: Plan updated"),
    ],
)
def test_every_form_of_output_is_unwrapped_and_judged(collect, logs, output, expected):
    [trace] = collect(save(logs / "r.jsonl", [HEADER, *exchange("c", output)]))
    assert story(trace)[-1] == expected


def test_every_form_of_call_keeps_its_name_and_arguments(collect, logs):
    patch = "*** Begin Patch\n*** Add File: a.py\n+x = 1\n*** End Patch"
    items = [
        codex_item("custom_tool_call", name="apply_patch", call_id="a", input=patch),
        codex_item("function_call", name="apply_patch", call_id="b", arguments=json.dumps({"input": patch})),
        codex_item(
            "function_call", name="shell", call_id="c", arguments=json.dumps({"command": ["apply_patch", patch]})
        ),
        codex_item("local_shell_call", call_id="d", action={"command": ["ls"]}),
        codex_item("function_call", name="shell", call_id="e", arguments='{"cut'),
    ]
    [trace] = collect(save(logs / "r.jsonl", [HEADER, *items]))
    assert [(call.name, call.arguments()) for call in calls(trace)] == [
        *[("apply_patch", {"input": patch})] * 2,
        ("shell", {"command": ["apply_patch", patch]}),
        ("local_shell", {"command": ["ls"]}),
        ("shell", {"input": '{"cut'}),
    ]


def test_a_command_fails_when_a_later_poll_says_so(collect, logs):
    started = exchange("a", "Chunk ID: 1\nProcess running with session ID 7\nOutput:\n.", "exec_command")
    polled = exchange("b", "Chunk ID: 2\nProcess exited with code 1\nOutput:\nF", "write_stdin", '{"session_id": 7}')
    [trace] = collect(save(logs / "r.jsonl", [HEADER, *started, *polled]))
    assert [message.failed for message in trace.messages if message.role == "tool"] == [True, True]


def test_injected_repeated_and_rolled_back_turns_are_left_out(collect, logs):
    injected = [
        codex_message("developer", "rules"),
        codex_message("user", "<environment_context></environment_context>"),
    ]
    compacted = codex_line("compacted", message="so far", replacement_history=[codex_message("user", "ask one")])
    rollback = codex_line("event_msg", type="thread_rolled_back", num_turns=2)
    lines = [HEADER, *injected, *codex_turn("one"), compacted, *codex_turn("two"), *codex_turn("three"), rollback]
    [trace] = collect(save(logs / "r.jsonl", [*lines, *codex_turn("four")]))
    assert prompts(trace) == ["ask one", "ask four"]
    assert len(trace.messages) == 8


def test_forks_and_subagents_join_their_parents_session_without_repeating_it(collect, logs):
    save(logs / "a.jsonl", [HEADER, *codex_turn("one"), *codex_turn("two"), *codex_turn("three")])
    replayed = [{**line, "timestamp": "2026-04-01T00:00:00Z"} for line in [HEADER, *codex_turn("one")]]
    fork = codex_line("session_meta", id="fork", forked_from_id="parent")
    save(logs / "b.jsonl", [fork, *replayed, *codex_turn("fork")])
    spawn = {"subagent": {"thread_spawn": {"parent_thread_id": "fork"}}}
    save(logs / "c.jsonl", [codex_line("session_meta", id="child", source=spawn), *codex_turn("child")])
    traces = collect(logs)
    assert list(map(prompts, traces)) == [["ask one", "ask two", "ask three"], ["ask fork"], ["ask child"]]
    assert {trace.session for trace in traces} == {traces[0].id}


def test_a_compressed_rollout_reads_as_the_plain_one_and_survives_a_damaged_end(collect, logs):
    plain = save(logs / "r.jsonl", [HEADER, *codex_turn("one")])
    expected = collect(plain)
    collect.out.unlink()
    (logs / "r.jsonl.zst").write_bytes(zstandard.compress(plain.read_bytes()) + b"damage")
    assert collect(logs / "r.jsonl.zst") == expected
    assert collect.summary["skipped"] == {"damaged end of a compressed file": 1}
