import re

import pytest

from tests.support.real import public_samples
from tests.support.sessions import calls, prompts
from training.bundled import bundled

# The logs of these agents end, or go on, without the result of some calls.
UNANSWERED = {
    "atif/openhands.trajectory.json": 1,
    "codex/rollout-code-mode.jsonl": 1,
    "cursor/agent-transcript.jsonl": 10,
    "pi/session-v1.jsonl": 16,
}


def test_the_bundled_sessions_collect_with_every_call_answered(collect):
    traces = collect(bundled("data/samples"))
    assert {trace.source for trace in traces} == {"claude-code", "codex"}
    for trace in traces:
        assert len(prompts(trace)) == 1
        assert [m.tool_call_id for m in trace.messages if m.role == "tool"] == [call.id for call in calls(trace)] != []


@pytest.fixture
def counted():
    """The number of calls in each native sample, by the table that comes with them."""
    table = (public_samples("sessions") / "SOURCES.md").read_text()
    counts = {}
    for name, count in re.findall(r"^\| `(.+?)` \|(?!.*NOT a native).* (\d+) \| [\d-]+ \|$", table, re.MULTILINE):
        name = "opencode/storage" if name.startswith("opencode/storage") else name
        counts[name] = counts.get(name, 0) + int(count)
    assert len(counts) > 30
    return counts


def test_every_public_sample_loads_with_its_calls_and_results_paired(collect, counted):
    for name, count in counted.items():
        collect.out.unlink(missing_ok=True)
        traces = collect(public_samples("sessions") / name)
        assert {trace.source for trace in traces} == {name.split("/")[0]}
        assert sum(len(calls(trace)) for trace in traces) == count, name
        results = 0
        for trace in traces:
            waiting = []
            for message in trace.messages:
                if message.role == "tool":
                    waiting.remove(message.tool_call_id)
                    results += 1
                else:
                    waiting = [call.id for call in message.tool_calls]
        assert count - results == UNANSWERED.get(name, 0), name
        assert "unknown record type" not in collect.summary["skipped"], name


def test_the_public_samples_together_lose_no_call_and_keep_no_injected_prompt_or_user_name(collect, counted):
    traces = collect(public_samples("sessions"))
    assert collect.summary["calls"] == sum(counted.values())
    assert not [text for trace in traces for text in prompts(trace) if text.startswith(("<", "[", "# AGENTS"))]
    assert "devuser" not in collect.out.read_text()
