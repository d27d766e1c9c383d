"""Which traces are kept, where they go, and how often."""

import random
from collections import Counter

import pytest

from python_vibe.formats.trace import Message, ToolCall
from tests.support.traces import call, numbered_session, read_rows, session
from training.dataset.splits import Entry, assign
from training.dataset.stats import SPLITS
from training.evaluate.suites import held_out_texts

SHARES = {"valid": 0.1, "test": 0.1}


def entry(number, project, session="", rows=1):
    return Entry(str(number), "codex", session, project, rows)


def test_a_copy_with_small_changes_is_dropped(built):
    code = "".join(f"price_{n} = {n}\n" for n in range(40))

    def trace(id, request, root, extra=""):
        write = call("Write", "ok", file_path=f"{root}/a.py", content=code + extra)
        return session(write, id=id, request=request, project=root)

    stats = built([trace("a", "Write the prices", "/srv/a"), trace("b", "please write the prices", "/srv/b", "# end")])
    assert stats.dropped == {"near-duplicate": 1}


def test_synthetic_traces_that_share_a_wording_and_a_file_are_all_kept(built):
    source = "".join(f"LIMIT_{n} = {n}\n" for n in range(60))

    def trace(n):
        patch = call("patch", "Wrote a.py", Path="a.py", Find=f"LIMIT_{n} = {n}", Replace=f"LIMIT_{n} = 99")
        made = session(patch, id=str(n), source="synthetic", request=f"Task: Set LIMIT_{n} to 99\n\n{source}")
        made.messages[-1:] = call("done", None, Summary="Changed the constant to 99.")
        return made

    assert built(map(trace, range(60))).splits["train"].rows == 60


def test_traces_that_hold_an_evaluation_task_or_file_are_dropped(built):
    texts = list(held_out_texts())
    request = next(text for text in texts if "\n" not in text)
    source = max(texts, key=len)
    margin = "\n".join(f"{number}\t{line}" for number, line in enumerate(source.split("\n"), 1))
    traces = [session(request=request.upper()), session(call("Read", margin, file_path="a.py")), numbered_session(1)]
    stats = built(traces)
    assert (stats.dropped, stats.splits["train"].rows) == ({"overlaps an evaluation suite": 2}, 1)


def test_unusable_traces_are_counted_by_reason_and_cost_no_other(built):
    deep = []
    for _ in range(100):
        deep = [deep]
    broken = ToolCall.of("id", "Read", {})
    broken.function.arguments = "[1"
    traces = [
        session(source="python-vibe", outcome="step limit"),
        session(source="python-vibe", outcome="undone"),
        session([Message("assistant", tool_calls=[broken])]),
        session(call("Read", "x", path=deep)),
        session(answer=""),
        numbered_session(1),
    ]
    stats = built(traces)
    assert (len(stats.dropped), sum(stats.dropped.values()), stats.splits["train"].rows) == (4, 5, 1)


def test_no_session_or_project_is_in_two_splits(built, tmp_path):
    traces = [
        numbered_session(n, project=f"/srv/p{n // 2}", session=f"s{(n + 1) // 2 - (n % 6 == 5)}") for n in range(90)
    ]
    built(traces, **SHARES)
    split_of = {row["id"]: split for split in SPLITS for row in read_rows(tmp_path / f"out/{split}.jsonl")}
    assert set(split_of.values()) == set(SPLITS)
    for key in ("project", "session"):
        places = {(getattr(trace, key), split_of[trace.id]) for trace in traces}
        assert len(places) == len({name for name, _ in places})


def test_worktrees_and_subfolders_belong_to_their_project_but_a_home_folder_joins_none():
    related = ["/home/u/shop", "/home/u/shop/api", "/home/u/shop/.claude/worktrees/7"]
    projects = [*related, "/home/u", "/home/u/blog"]
    names, unit = assign([entry(n, project) for n, project in enumerate(projects)], SHARES)
    assert (names[:3], sorted(names[3:]), unit) == (["train"] * 3, ["test", "valid"], "project")


def test_more_data_moves_no_earlier_trace():
    entries = [entry(n, f"module{n // 3}") for n in range(3000)]
    before, after = assign(entries[:600], SHARES)[0], assign(entries, SHARES)[0]
    assert before == after[:600]
    assert all(200 < count < 400 for split, count in Counter(after).items() if split != "train")


def test_one_project_is_split_by_session():
    names, unit = assign([entry(n, "/srv/only", f"s{n // 2}") for n in range(40)], SHARES)
    assert (set(names), unit, names[::2]) == (set(SPLITS), "session", names[1::2])


@pytest.mark.parametrize("count", range(1, 9))
def test_a_handful_of_projects_fills_train_first_and_with_the_largest(count):
    sizes = [random.Random(n).randint(1, 500) for n in range(count)]
    names, _ = assign([entry(n, f"p{n}", rows=size) for n, size in enumerate(sizes)], SHARES)
    assert set(names) == set(SPLITS[:count])
    assert names[sizes.index(max(sizes))] == "train"


@pytest.mark.parametrize("count", range(2, 8))
def test_a_few_large_projects_keep_most_of_their_rows_in_training(count):
    entries = [entry(n, f"/srv/p{n % count}", rows=5) for n in range(200)]
    names, unit = assign(entries, {"valid": 0.05, "test": 0.05})
    assert names.count("train") >= (0.75 if count < 4 else 1 - 2.1 / count) * len(entries)
    assert set(names) == set(SPLITS)
    assert unit == ("session" if count < 4 else "project")


def test_many_synthetic_rows_never_push_an_agent_out_of_training():
    synthetic = [Entry(f"s{n}", "synthetic", "", f"module{n // 5}", 1) for n in range(500)]
    for number in range(40):
        own = [entry(n, f"/srv/shop{number}") for n in range(4)]
        names, _ = assign([*own, *synthetic], SHARES)
        assert (names[:4], set(names)) == (["train"] * 4, set(SPLITS))


def test_weights_repeat_thin_or_drop_a_source(built, tmp_path):
    weights = {"codex": 2.5, "pi": 0.5, "aider": 0}
    built([numbered_session(n, source=[*weights, "cursor"][n % 4]) for n in range(40)], weights=weights)
    assert Counter(row["source"] for row in read_rows(tmp_path / "out/train.jsonl")) == {
        "codex": 25,
        "pi": 5,
        "cursor": 10,
    }


def test_weights_leave_the_held_out_rows_alone(built):
    traces = [numbered_session(n) for n in range(20)]
    plain, doubled = built(traces, **SHARES).splits, built(traces, weights={"claude-code": 2}, **SHARES).splits
    assert (doubled["train"].rows, doubled["valid"]) == (2 * plain["train"].rows, plain["valid"])


def test_short_synthetic_traces_that_share_a_skill_are_kept_and_only_a_reworded_copy_goes(built):
    skill = "Skill unit-tests:\n" + " ".join(f"advice{n}" for n in range(200))

    def trace(request, shown=""):
        made = session(id=request + shown, source="synthetic", request=f"Task: {request}\n\n{skill}\n\n{shown}")
        made.messages[-1:] = call("ask", None, Summary="Which function do you mean?")
        return made

    distinct = [trace("Add a test for it", f"def f{n}(): ...") for n in range(30)]
    distinct += [trace(request) for request in ("Add a test for it", "Cover that", "Test the other one")]
    stats = built([*distinct, trace("Please add a test for it")])
    assert (stats.splits["train"].rows, stats.dropped) == (33, {"near-duplicate": 1})
