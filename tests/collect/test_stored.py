"""Trace files: those of each release open whole, and a line past the limit is refused."""

import json

import pytest

from python_vibe.formats import bounded
from python_vibe.formats.trace import read_traces
from tests.support.sessions import ClaudeLog, save

VERSION_1 = (
    '{"version":1,"id":"codex-1","source":"codex","session":"codex-0","project":"/home/user/café","model":"m",'
    '"started":"2026-03-01T10:00:00.000Z","outcome":"success","kind":"k","licence":"MIT","messages":['
    '{"role":"assistant","content":"Look.","tool_calls":[{"id":"c","function":{"name":"ls","arguments":"{\\"a\\":1}"},'
    '"type":"function"}],"tool_call_id":"","failed":false,"id":"0123456789abcdef"},'
    '{"role":"tool","content":"no","tool_calls":[],"tool_call_id":"c","failed":true,"id":"fedcba9876543210"}]}'
)


def test_a_version_1_trace_keeps_every_field_when_its_file_is_added_to(collect, logs):
    save(collect.out, [VERSION_1.encode()])
    assert len(collect(ClaudeLog().turn("one").save(logs / "s.jsonl"))) == 2
    assert json.loads(collect.out.read_bytes().splitlines()[0]).items() >= json.loads(VERSION_1).items()


def test_long_lines_are_read_up_to_the_limit_and_no_further(tmp_path, monkeypatch):
    monkeypatch.setattr(bounded, "MAX_BYTES", 3 << 20)
    sizes = [(1 << 20) - 1, 1 << 20, (3 << 20) - 1, 3 << 20]
    traces = read_traces(save(tmp_path / "t.jsonl", [VERSION_1.encode().ljust(size) for size in sizes]))
    assert [next(traces).id for _ in sizes[:-1]] == ["codex-1"] * 3
    with pytest.raises(OSError, match="a line is over the limit of 3 MB"):
        next(traces)
