import json
import re

import pytest

from python_vibe.cli import main
from python_vibe.engines.limits import PROTOCOL_KEY
from python_vibe.formats import protocol
from python_vibe.formats.corrections import corrects_nothing
from tests.support.cli import MATHY, TOKEN, CutOff, logged, scripted_model, vibe
from tests.support.projects import write_files
from tests.support.scripted import act

CLEAN = "No findings."


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path, {"a.py": MATHY})


def review(root, *arguments, replies):
    ran = vibe(root, "review", *arguments, "--format", "jsonl", replies=replies)
    return ran, {row["path"]: row for row in map(json.loads, ran.out.splitlines())}


@pytest.mark.parametrize(
    "reply",
    ["Line 2: subtracts", "Bugs:\n1. **Line 2:** subtracts", "- a.py:2: subtracts", "2: subtracts\nLine 99: invented"],
)
def test_findings_cite_lines_that_exist(root, reply):
    ran, rows = review(root, "a.py", replies=[reply])
    assert (ran.status, rows["a.py"]["findings"]) == (0, [{"line": 2, "message": "subtracts"}])


@pytest.mark.parametrize(
    "reply",
    ["", "It adds numbers.", "Line 99: invented", "2: return a - b", CutOff(CLEAN), "No issues, but add subtracts."],
)
def test_a_reply_that_is_no_review_never_makes_a_file_clean(root, reply):
    ran, rows = review(root, "a.py", replies=[reply, reply])
    assert (ran.status, rows["a.py"]["status"], len(ran.prompts)) == (1, "not reviewed", 2)
    assert logged()[0].outcome == "failed"


def test_files_that_cannot_be_read_are_named_and_never_sent(root):
    write_files(root, {"b.py": b"\0\1", "__init__.py": "", ".env": "A=1", "notes.txt": "x"})
    ran, rows = review(root, ".", ".env", replies=[CLEAN])
    statuses = {path: row["status"] for path, row in rows.items()}
    assert statuses == {"__init__.py": "empty", "a.py": "clean", "b.py": "not reviewed", ".env": "not reviewed"}
    assert (ran.status, len(ran.prompts)) == (1, 1)


def test_plain_faults_are_found_whatever_the_model_says(root):
    write_files(root, {"a.py": "x = 1\nprint(y)\n", "b.py": "x = 1\n\ndef (:\n"})
    _, rows = review(root, ".", replies=[CLEAN, CLEAN])
    assert [row["findings"][0]["line"] for row in rows.values()] == [2, 3]


def test_every_line_of_a_long_file_is_shown_under_its_own_number(root):
    write_files(root, {"a.py": "".join(f"value_{n} = {n}\r\n" for n in range(1, 401))})

    def reply(messages):
        return "Line 333: unlucky" if "\n333| value_333 = 333" in messages[-1]["content"] else CLEAN

    ran, rows = review(root, "a.py", "--context-size", "1024", replies=[reply] * 50)
    shown = {int(n) for prompt in ran.prompts for n in re.findall(r"(\d+)\| value_\1 ", prompt[-1]["content"])}
    assert len(ran.prompts) > 1 and shown == set(range(1, 401))
    assert rows["a.py"]["findings"] == [{"line": 333, "message": "unlucky"}]


def test_a_line_too_long_for_the_context_leaves_the_file_not_reviewed(root):
    write_files(root, {"a.py": f"x = 1\ny = {list(range(2000))}\n"})
    _, rows = review(root, "a.py", "--context-size", "1024", replies=[CLEAN] * 3)
    assert rows["a.py"]["status"] == "not reviewed"


def test_an_unfinished_review_resumes_and_a_changed_file_is_reviewed_again(root, monkeypatch):
    write_files(root, {"b.py": "b = 1\n", "c.py": "c = 1\n"})
    monkeypatch.chdir(root)
    with scripted_model(CLEAN, CutOff(""), CutOff(""), *[CLEAN] * 6) as (flags, prompts):
        for change, options, status in (({}, [], 1), ({}, [], 0), ({"c.py": "c = 2\n"}, [], 0), ({}, ["--fresh"], 0)):
            write_files(root, change)
            assert main(["review", ".", *flags, *options]) == status
    assert "".join(prompt[-1]["content"][0] for prompt in prompts) == "abbc" + "b" + "c" + "abc"


def test_when_the_model_goes_away_the_rest_is_reported_as_not_reviewed(root):
    write_files(root, {"b.py": "b = 1\n"})
    ran, rows = review(root, ".", replies=[CLEAN])
    assert (ran.status, [row["status"] for row in rows.values()]) == (1, ["clean", "not reviewed"])


def test_a_finding_stays_text_in_a_table_and_in_markdown(root):
    reply = f"Line 2: a | b <img> [/x] \x1b[2J {TOKEN}"
    table, markdown = (vibe(root, "review", "a.py", "--format", f, replies=[reply]).out for f in ("table", "markdown"))
    assert r"a.py:2  a | b <img> [/x] \x1b[2J [secret]" in table
    assert r"| a.py:2 | a \| b \<img\> \[/x\] \\x1b\[2J \[secret\] |" in markdown


@pytest.mark.parametrize("name", ["missing.py", ".."])
def test_a_path_that_is_not_in_the_project_is_an_error(root, name):
    ran = vibe(root, "review", name)
    assert (ran.status, ran.out) == (1, "") and "--root" in ran.err


@pytest.mark.parametrize(
    ("summary", "status", "lines"),
    [
        ("No problems found in my code/b.py.", "clean", []),
        ("my code/b.py:2: subtracts", "findings", [2]),
        ("my code/b.py:7: `a - b` should add", "findings", [2]),
        ("my code/b.py:7: `a * b` should add", "not reviewed", []),
        ("my code/b.py:2: `a - b` should be `a + b`", "findings", [2]),
        ("my code/b.py:2: `a - b` should be `a - b`", "not reviewed", []),
        ("No problems found in a.py.", "not reviewed", []),
    ],
)
def test_a_tuned_model_gets_the_question_that_ask_would_send(root, summary, status, lines):
    write_files(root, {"my code/b.py": MATHY})
    options = {"replies": [act("done", Summary=summary)], "card": {PROTOCOL_KEY: protocol.VERSION}}
    ran = vibe(root, "review", "my code", "--json", **options)
    asked = vibe(root, "ask", "Review [my code/b.py] for bugs.", **options).prompts
    # `ask` sends back a correction that changes nothing, and a line that does not exist.
    assert ran.prompts == (asked[:1] if corrects_nothing(summary) or ":7" in summary else asked)
    assert (ran.json["status"], [finding["line"] for finding in ran.json["findings"]]) == (status, lines)
