"""Oversized and deeply nested input to the stages after the dataset, refused in one line under a memory cap."""

import gzip

import pytest

from tests.support.limited import run_limited
from tests.support.suites import SUITE

EVALUATE = ("training.evaluate", "--model", "none", "--kind", "locate", "--suite")


def sparse(path):
    with path.open("wb") as file:
        file.truncate(2 * 10**9)


def text(content):
    return lambda path: path.write_text(content)


def bomb(path):
    path.write_bytes(gzip.compress(b" " * 10**7) * 200)


def large_project(path):
    path.write_text(SUITE)
    path.with_name("project").mkdir()
    (first := path.parent / "project/a.txt").write_text("some words\n" * 40_000)
    for number in range(120):
        first.with_name(f"{number}.txt").write_bytes(first.read_bytes())


@pytest.mark.parametrize(
    ("command", "name", "make", "message"),
    [
        (["training.train"], "recipe.toml", sparse, "too large"),
        (["training.train"], "recipe.toml", text("a." * 45_000 + "b = 1"), "over 32 parts"),
        (EVALUATE, "suite.toml", sparse, "too large"),
        (EVALUATE, "suite.toml", text("x = {" + '"a" . ' * 500_000 + "b = 1}"), "over 32 parts"),
        (EVALUATE, "suite.toml", text("x = " + "[" * 10**6), "nested too deeply"),
        (EVALUATE, "suite.toml", large_project, "over 50 MB"),
        (EVALUATE, "problems.jsonl.gz", bomb, "over 50 MB"),
        (EVALUATE, "problems.jsonl", text('{"x": ' + "[" * 10**6), "not in the HumanEval format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_input_past_a_limit_is_refused(tmp_path, command, name, make, message):
    make(tmp_path / name)
    assert message in run_limited(*command, tmp_path / name, memory=400_000_000).refusal
