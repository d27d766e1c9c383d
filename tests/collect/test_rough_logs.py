import codecs
import json
import random
import sqlite3
import string
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.sessions import ClaudeLog, prompts, save, story
from training.bundled import bundled
from training.collect.values import parse_cut

TOKEN = "ghp_" + "".join(random.Random(0).choices(string.ascii_letters + string.digits, k=36))


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"type": "user", "mess', "broken line"),
        (b"[1, 2]", "line that is no object"),
        (b"[warn] disk full", "line that is no object"),
        (b"null", "line that is no object"),
        (b"\xff\xfe\0\0", "line that is no object"),
        (b'{"message":' + b"[" * 100_000, "broken line"),
        (b'{"type": "from-the-future", "message": 7}', "unknown record type"),
    ],
    ids=range(7),
)
@pytest.mark.parametrize("position", [0, 4, 8])
def test_a_bad_line_is_counted_and_costs_nothing_else(collect, logs, line, reason, position):
    lines = ClaudeLog().turn("one").turn("two").lines
    [trace] = collect(save(logs / "s.jsonl", [*lines[:position], line, *lines[position:]]))
    assert len(trace.messages) == 8
    assert collect.summary["skipped"] == {reason: 1}


def test_a_lost_link_in_the_chain_keeps_the_turns_before_it(collect, logs):
    lines = ClaudeLog().turn("one").turn("two").lines
    [trace] = collect(save(logs / "s.jsonl", [*lines[:3], json.dumps(lines[3]).encode()[:50], *lines[4:]]))
    assert prompts(trace) == ["ask one", "ask two"]


@pytest.mark.parametrize("damage", [b"\xff\xc3", rb"\ud83d", b"\x01\x1b\t", rb"\u0000", "\u2028".encode()])
def test_a_line_with_damaged_text_is_kept_and_redacted(collect, logs, damage):
    log = ClaudeLog().user(f"a DAMAGE {TOKEN} z").call("c", "Bash", {"command": f"DAMAGE {TOKEN}"})
    path = log.save(logs / "s.jsonl")
    path.write_bytes(path.read_bytes().replace(b"DAMAGE", damage))
    [trace] = collect(path)
    assert story(trace)[0].endswith(" z")
    assert story(trace)[1] == "assistant: Bash()"
    assert TOKEN[4:] not in collect.out.read_text()


def test_a_20_mb_line_is_kept_whole_and_redacted(collect, logs):
    log = ClaudeLog().user("go").call("c", "Bash", {}).result("c", f"password {'-' * 20_000_000}\n{TOKEN}").say("ok")
    [trace] = collect(log.save(logs / "s.jsonl"))
    assert len(trace.messages[2].content) > 20_000_000
    assert TOKEN not in trace.messages[2].content
    assert story(trace)[-1] == "assistant: ok"


def test_a_bom_crlf_and_blank_lines_change_nothing(collect, logs):
    samples = bundled("data/samples")
    expected = collect(samples)
    collect.out.unlink()
    for path in samples.glob("*/*.jsonl"):
        rough = codecs.BOM_UTF8 + b"\r\n" + path.read_bytes().replace(b"\n", b"\r\n\r\n")
        (logs / f"{path.parent.name}-{path.stem}.TXT").write_bytes(rough)
    assert collect(logs) == expected


def test_a_document_that_lost_its_end_keeps_its_complete_messages(collect, logs):
    messages = [{"role": role, "content": 'a "}] b'} for role in ("user", "assistant", "user")]
    (logs / "chat.json").write_text(json.dumps({"messages": messages}, indent=1)[:-14])
    [trace] = collect(logs)
    assert len(trace.messages) == 2
    assert collect.summary["skipped"] == {"cut end of a document": 1}


@pytest.mark.parametrize(
    "damage", [lambda data: data[:16] + b"x" * 500, lambda data: data.replace(b"TABLE", b"\xd0ABLE")]
)
def test_a_damaged_database_is_named_and_the_run_goes_on(collect, logs, damage):
    with closing(sqlite3.connect(logs / "a.db")) as database:
        database.execute("CREATE TABLE cursorDiskKV (key, value)")
    (logs / "a.db").write_bytes(damage((logs / "a.db").read_bytes()))
    ClaudeLog().turn("one").save(logs / "s.jsonl")
    assert len(collect(logs)) == 1
    assert "a.db" in collect.summary["unreadable"][0]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.dictionaries(st.text(), st.text(), max_size=2), min_size=2, max_size=5), st.data())
def test_a_cut_array_gives_the_items_before_the_cut(items, data):
    whole = json.dumps(items).encode()
    kept = parse_cut(whole[: data.draw(st.integers(len(json.dumps(items[:1])), len(whole)))])
    assert kept
    assert kept == items[: len(kept)]
