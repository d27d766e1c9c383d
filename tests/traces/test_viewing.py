import json
import os
import sys
from functools import partial

import pytest
from rich.cells import cell_len

from python_vibe.console import exit_status
from python_vibe.formats.trace import Function, Message, ToolCall, Trace, write_traces
from training.traces.__main__ import main
from training.traces.calls import Call
from training.traces.ids import resolve_id, short_ids
from training.traces.languages import main_language

MAIN, PART, OTHER = "claude-code-aaaa1111bbbb2222", "claude-code-aaaa9999bbbb2222", "cccc3333dddd4444eeee5555"
STEERING = "\x1b]0;title\x07\x9b2J\r\u202e"


def trace(id, *messages, source="claude-code", **facts):
    return Trace(id=id, source=source, messages=list(messages), **facts)


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    edit = {"file_path": "cart.py", "old_string": "def f():\n    pass\n", "new_string": 'def f():\n    "Größe"\n'}
    calls = [ToolCall("1", Function("Edit", json.dumps(edit))), ToolCall.of("2", "Bash", {"command": "cd a\npytest"})]
    session = [
        Message("user", "Fix the cart,\nplease " + "漢字" * 80),
        Message("assistant", "Looking.", tool_calls=calls),
        Message("tool", "ß" * 200 + " 1 failed", tool_call_id="2", failed=True),
        Message("tool", "edited", tool_call_id="1"),
    ]
    action = Message("assistant", tool_calls=[ToolCall.of("1", "read", {"Path": "a.py"})])
    traces = [
        trace(PART, Message("user", "Explore"), parent=MAIN, started="2026-03-09T00:00:00Z"),
        trace(OTHER, Message("user", "Rename it"), action, source="synthetic", started="2026-03-02T00:00:00Z"),
        trace(MAIN, *session, project="/home/user/shop", started="2026-03-01T00:00:00Z"),
    ]
    write_traces(path := tmp_path / "data/traces.jsonl", traces)
    return path


@pytest.fixture
def run(capsys):
    def output(*words):
        assert main(list(words)) == 0
        return capsys.readouterr().out

    return output


@pytest.fixture
def terminal(capsys, monkeypatch):
    def of_width(columns):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        monkeypatch.setenv("COLUMNS", str(columns))

    return of_width


def test_list_describes_each_trace_and_puts_a_subagent_after_its_session(run):
    lines = [" ".join(line.split()) for line in run("list").splitlines()]
    assert lines[1].startswith(f"{MAIN} 2026-03-01 claude-code /home/user/shop Python 2 Fix the cart, please")
    assert lines[2:] == [
        f"{PART} 2026-03-09 claude-code - - 0 ↳ Explore",
        f"{OTHER} 2026-03-02 synthetic - Python 1 Rename it",
    ]


@pytest.mark.parametrize("columns", [60, 80, 200])
def test_list_fits_the_terminal_and_its_short_ids_can_be_shown(run, terminal, columns):
    terminal(columns)
    rows = run("list").splitlines()[1:4]
    assert max(map(cell_len, rows)) <= columns
    assert [json.loads(run("show", row.split()[0], "--json"))["id"] for row in rows] == [MAIN, PART, OTHER]


@pytest.mark.parametrize(
    ("words", "ids"),
    [
        ("--source Synthetic list", [OTHER]),
        ("--source synthetic list --source claude-code --until 2026-03-02", [MAIN, OTHER]),
        ("search --project SHOP fix", [MAIN]),
        ("list --source codex", []),
        ("search -- --json", []),
    ],
)
def test_filters_stand_on_either_side_of_the_command(run, words, ids):
    assert [found["id"] for found in json.loads(run("--json", *words.split()))["traces"]] == ids


def test_show_has_commands_as_typed_edits_as_diffs_and_results_under_their_tools(run):
    shown = run("show", "AAAA1")
    for expected in (
        f"parts     {PART}\n",
        '[2] Edit call\n    file_path: cart.py\n      def f():\n    -     pass\n    +     "Größe"\n',
        "[2] Bash call\n    $ cd a\n      pytest\n",
        "[3] Bash result, failed\n",
        "[4] Edit result\n    edited\n",
    ):
        assert expected in shown


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ('{"command": ["grep", "a b", "c"]}', "$ grep 'a b' c"),
        ('{"edits": [{"oldText": "a", "newText": "b"}]}', "edits 1:\n        - a\n        + b"),
        ('{"content": "a\\n\\"b\\""}', 'content:\n        a\n        "b"'),
        ("not json", "arguments: not json"),
        ('{"a":' * 300 + '"deep"' + "}" * 300, "a: deep"),
    ],
    ids=["argv", "nested edit", "file", "broken", "deep"],
)
def test_show_reads_arguments_of_any_shape(run, stored, arguments, expected):
    write_traces(stored, [trace("t", Message("assistant", tool_calls=[ToolCall("1", Function("tool", arguments))]))])
    assert expected in run("show", "t")


@pytest.mark.skipif(os.name == "nt", reason="needs a Unix shell")
def test_show_uses_the_pager_only_on_a_terminal(run, terminal, monkeypatch, tmp_path):
    monkeypatch.setenv("PAGER", "cat > paged")
    printed = run("show", MAIN)
    terminal(80)
    assert run("show", MAIN) == ""
    assert (tmp_path / "paged").read_text("utf-8") == printed


def test_search_finds_decoded_arguments_in_any_case_and_says_where(run):
    assert '[2] Edit call, new_string: "Größe"' in run("search", '"GRÖSSE"')
    [found] = json.loads(run("search", "1", "FAILED", "--json"))["traces"]
    assert found["matches"] == [{"message": 3, "where": "Bash result, failed", "text": f"…{'ß' * 23} 1 failed"}]
    assert run("search", "\\n") == "No trace matches.\n"


@pytest.mark.parametrize("words", ["list", "show x", "search title", "list --json", "show x --json"])
def test_no_control_character_is_passed_on(run, stored, words):
    call = ToolCall.of("1", STEERING, {STEERING: STEERING, "command": STEERING})
    messages = [Message("user", STEERING), Message("assistant", tool_calls=[call]), Message("tool", STEERING, [], "1")]
    facts = dict.fromkeys(("source", "project", "model", "started", "parent", "outcome"), STEERING)
    write_traces(stored, [trace("x" + STEERING, *messages, **facts)])
    printed = run(*words.split())
    assert "title" in printed
    assert printed.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["show", "aaaa"], 1, "starts 2 ids"),
        (["show", "ffff"], 1, "no trace has an id"),
        (["show", ""], 2, "ID is empty"),
        (["show"], 2, "show ID"),
        (["search", " "], 2, "is empty"),
        (["list", "--file", "none.jsonl"], 1, "python -m training.collect"),
        (["lsit"], 2, "invalid choice"),
    ],
)
def test_a_mistake_gets_one_line(capsys, words, status, cause):
    assert exit_status(partial(main, words)) == status
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


def test_every_short_id_names_its_own_trace():
    ids = ["pi-0123456789ab", "codex-0123456789ab", "pi-01234567ffff", "pi-01234567ffff-2", "a", "ab", "AB", MAIN]
    short = short_ids(ids)
    assert [resolve_id(short[id], ids) for id in ids] == ids
    assert short[MAIN] == "aaaa1111"


@pytest.mark.parametrize(
    ("calls", "language"),
    [
        ([("Read", {"path": "a.py"})] * 2 + [("Edit", {"filePath": "C:\\b.TS", "new_string": "c.py"})], "TypeScript"),
        ([("Write", {"path": "notes.md"}), ("shell", {"command": ["sh", "-c", "sed -n 1,9p src/a.rs"]})], "Rust"),
        ([("bash", {"command": "cat > a.py <<'END'\nself.c + self.h\nEND"})], "Python"),
        ([("apply_patch", {"input": "*** Begin Patch\n*** Update File: a.go\n+see a.c"})], "Go"),
        ([("read_files", {"files": [{"path": "README.md"}]})], "Markdown"),
        ([("bash", {"command": "ls .sh; echo reply.json()"}), ("fetch", {"url": "http://a.test/b.php"})], ""),
    ],
)
def test_the_main_language_comes_from_the_files_that_calls_name(calls, language):
    assert main_language(Call(*call) for call in calls) == language
