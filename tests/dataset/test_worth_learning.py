"""Which turns of a real session have loss: grounded writes, claims with their work, and work that was wanted."""

import json

import pytest

from python_vibe.agent.loop import run_task
from python_vibe.agent.task import Task
from python_vibe.engines.grammar import action_grammar
from python_vibe.errors import UserError
from python_vibe.formats import prompt
from python_vibe.formats.protocol import parse
from python_vibe.formats.trace import Message
from tests.support.projects import Approving, write_files
from tests.support.scripted import ScriptedEngine, act
from tests.support.traces import call, numbered_session, read_rows, session
from training.collect.filters import Filters
from training.collect.reading import Tally, read_log
from training.collect.session import digest
from training.dataset.selection import Outcomes, keeps_notes
from training.recipe import Data

READ = call("Read", "1\tRATE = 3", file_path="fees.py")
EDIT = call("Edit", "ok", file_path="fees.py", old_string="RATE = 3", new_string="RATE = 4")
GREEN = call("Bash", "2 passed", command="pytest")
RED = call("Bash", "Exit code 1\n1 failed", failed=True, command="pytest")


@pytest.fixture
def learned(built, tmp_path):
    """The names of the actions that have loss in one trace's rows."""

    def run(trace, **settings):
        built([trace, numbered_session(0)], **settings)
        rows = [row for row in read_rows(tmp_path / "out/train.jsonl") if row["id"] == trace.id]
        return [parse(turn["content"]).name for row in rows for turn in row["messages"] if turn.get("weight") == 1]

    return run


def test_a_patch_whose_read_was_condensed_away_reads_the_file_as_it_then_is(built, tmp_path):
    text = "".join(f"V{n} = {n}\n" for n in range(1, 61))
    others = {f"o{n}.py": f"OTHER_{n} = 1\n" * 30 for n in range(8)}
    calls = [
        call("Read", text, file_path="a.py"),
        call("Edit", "ok", file_path="a.py", old_string="V2 = 2\n", new_string="V2 = 2\nNEW = 0\nNEWER = 0\n"),
        *(call("Read", content, file_path=name) for name, content in others.items()),
        call("Edit", "ok", file_path="a.py", old_string="V44 = 44", new_string="V44 = 0"),
    ]
    built([session(*calls)], max_length=1200)

    turns = [turn["content"] for turn in read_rows(tmp_path / "out/train.jsonl")[-1]["messages"]]
    at = turns.index(act("patch", Path="a.py", Find="V44 = 44", Replace="V44 = 0"))
    assert turns[at - 2] == act("read", Path="a.py", Lines="40-50")
    first = act("patch", Path="a.py", Find="V2 = 2", Replace="V2 = 2\nNEW = 0\nNEWER = 0")
    engine = ScriptedEngine(first, turns[at - 2], act("done", Summary="Done."))
    outcome = run_task(Task("Go", write_files(tmp_path / "p", {"a.py": text}), undoable=False), engine, Approving())
    assert [message.content for message in outcome.trace.messages if message.role == "tool"][1] == turns[at - 1]


def test_a_write_that_quotes_what_the_log_never_showed_has_no_loss(built):
    script = "python - <<'E'\nold = 'TAX = 1'\nopen('t.py', 'w').write(open('t.py').read().replace(old, ''))\nE"
    stats = built([session(EDIT, call("Bash", "", command=script), GREEN)])
    assert stats.no_loss == {"a write quotes lines that its row cannot show": 2}


@pytest.mark.parametrize(
    ("calls", "answer", "is_learned"),
    [
        ([RED, READ, EDIT, GREEN], "Fixed, and the tests pass.", True),
        ([READ], "`RATE` is 3.", True),
        ([READ, EDIT, RED], "Fixed.", False),
        ([READ, EDIT, RED, call("Bash", "", command="python fees.py")], "Fixed.", False),
        ([READ, EDIT, call("Bash", "1 failed", command="pytest | tail -1")], "Fixed.", False),
        ([READ, EDIT, call("Bash", "Exit code 127\n", failed=True, command="pytest")], "Fixed.", False),
        ([READ, EDIT], "Fixed, and the tests pass.", False),
        ([READ, EDIT, call("Bash", "", command="gh pr merge")], "All done.", False),
        ([READ, GREEN], "Fixed.", False),
        ([READ], "I have successfully created the module.", False),
        ([READ], "It is `compute_levy` in `levies.py`.", False),
    ],
)
def test_done_is_learned_only_with_its_work(learned, calls, answer, is_learned):
    assert ("done" in learned(session(*calls, answer=answer))) == is_learned


def test_a_benchmark_agents_submit_is_a_done_after_its_diff(built, tmp_path):
    diff = "diff --git a/fees.py b/fees.py\n-RATE = 3\n+RATE = 4"
    submit = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git add -A && git diff --cached"
    trace = session(call("bash", "", command="sed -i s/3/4/ fees.py"), call("bash", diff, command=submit), answer="")
    built([trace])
    assert [turn["content"] for turn in read_rows(tmp_path / "out/train.jsonl")[0]["messages"][3:]] == [
        "Exit 0\nWrote fees.py",
        act("run", Argv="git diff"),
        f"Exit 0\n{diff}",
        act("done", Summary="Changed fees.py."),
    ]


@pytest.mark.parametrize(
    ("answer", "reply", "is_learned"),
    [
        ("Fixed.", "Thanks. What next?", True),
        ("Fixed.", "No need for more.", True),
        ("Fixed.", "No, that tests nothing.", False),
        ("Fixed.", "Hm, please revert that", False),
        ("Fixed.", "It still fails", False),
        ("", "Use the other file", False),
        ("", "continue", True),
    ],
)
def test_work_that_the_user_rejected_or_interrupted_has_no_loss(learned, answer, reply, is_learned):
    trace = session(READ, EDIT, answer=answer)
    trace.messages.append(Message("user", reply))
    assert ("patch" in learned(trace)) == is_learned


@pytest.mark.parametrize(
    "undoing",
    [
        call("Bash", "", command="git checkout fees.py"),
        call("Bash", "", command="git reset --hard"),
        call("Edit", "ok", file_path="fees.py", old_string="RATE = 4", new_string="RATE = 3"),
    ],
)
def test_a_reverted_change_has_no_loss_unless_it_was_committed(learned, undoing):
    assert "patch" not in learned(session(READ, EDIT, undoing))
    assert "patch" in learned(session(READ, EDIT, call("Bash", "", command="git commit -am x"), undoing))


@pytest.mark.parametrize("outcome", ["undone", "rewound", "LimitsExceeded", "submitted (exit_cost)"])
def test_a_session_that_ended_badly_gives_no_row(learned, outcome):
    assert learned(session(READ, EDIT, outcome=outcome)) == []


def test_a_file_of_outcomes_names_a_session_by_log_instance_or_id(built, tmp_path):
    log = tmp_path / "shop__shop-1.traj"
    log.write_text(json.dumps({"trajectory": [{"action": "ls", "observation": "a.py"}], "history": []}))
    ((collected, *_),) = read_log(log, Filters(), Tally())
    key = "0b0e7d5c-1111-2222-3333-444455556666"
    traces = [numbered_session(n) for n in range(5)]
    traces[0].instance, traces[1].id = collected.instance, f"codex-{digest(key)}"
    table = ["\ufeffFile\tResolved", "runs/shop__shop-1.traj\tFALSE", "", f"C:\\logs\\rollout-1-{key}.jsonl\tfalse"]
    (tmp_path / "outcomes.tsv").write_text("\r\n".join([*table, "trace2\tno", "trace3\ttrue"]))

    stats = built(traces, outcomes=str(tmp_path / "outcomes.tsv"))

    assert stats.dropped == {"failed, by the file of outcomes": 3}
    assert stats.sources["claude-code"].with_outcome == 4


def test_a_line_that_is_no_outcome_is_named(tmp_path):
    (tmp_path / "o.csv").write_text("a,true\nb,maybe\n")
    with pytest.raises(UserError, match=r"o\.csv:2 is not an outcome"):
        Outcomes(str(tmp_path / "o.csv"))


def test_a_run_whose_tests_could_not_run_gives_no_row(learned, tmp_path):
    root = write_files(tmp_path / "p", {"a.py": "X = 1\n", "test_a.py": "import no_such_package\n"})
    engine = ScriptedEngine(act("patch", Path="a.py", Find="X = 1", Replace="X = 2"), act("done", Summary="Done."))
    engine.tuned = True
    outcome = run_task(Task("Raise X", root, undoable=False), engine, Approving())
    assert (outcome.stop, outcome.tests) == ("done", "not run")
    assert learned(outcome.trace) == []


def test_other_languages_are_left_out_unless_the_recipe_names_them(learned):
    go = call("Write", "ok", file_path="main.go", content="package main")
    assert learned(session(go)) == []
    assert (
        learned(session(go), languages=["python", "go"]) == learned(session(go), languages=["all"]) == ["edit", "done"]
    )
    assert learned(session(READ, EDIT, go)) == ["read", "patch", "done"]
    assert learned(session(call("Write", "ok", file_path="notes.md", content="Hi"))) == ["edit", "done"]


def test_a_note_is_kept_in_the_form_that_the_runner_sends_back(built, tmp_path):
    read = call("Read", "1\tRATE = 3", file_path="fees.py")
    read[0].content = "THOUGHT: " + "Some long thinking. " * 40 + "\n\nThe rate is in\nfees.py."
    built([session(read, request="Go")], notes=True)
    system, _, reply, *_ = [turn["content"] for turn in read_rows(tmp_path / "out/train.jsonl")[0]["messages"]]
    assert reply.endswith("The rate is in fees.py.\n" + act("read", Path="fees.py"))
    assert len(reply.partition("\n")[0]) <= len(prompt.NOTE) + prompt.MAX_NOTE

    engine = ScriptedEngine(reply, act("done", Summary="3."))
    engine.tuned = engine.notes = True
    run_task(Task("Go", write_files(tmp_path / "p", {"fees.py": "RATE = 3\n"}), question=True), engine, Approving())
    request = engine.requests[1]
    assert (request.turns[0]["content"], request.turns[2]["content"], request.allows_note) == (system, reply, True)
    assert prompt.NOTE not in action_grammar()


@pytest.mark.parametrize(("shape", "expected"), [((1536, 8960, 28), False), ((2048, 11008, 36), True)])
def test_notes_are_on_from_three_billion_parameters(tmp_path, shape, expected):
    config = dict(zip(("hidden_size", "intermediate_size", "num_hidden_layers"), shape, strict=True))
    (tmp_path / "config.json").write_text(json.dumps(config | {"vocab_size": 151936}))
    assert keeps_notes(Data(), tmp_path) == expected
    assert keeps_notes(Data(notes=not expected), tmp_path) != expected
