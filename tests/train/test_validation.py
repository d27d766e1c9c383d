"""Validation loss by source."""

import random
from collections import Counter

import pytest

from tests.support.runs import Run, chat, write_rows
from training.manifest import read_manifest
from training.report.__main__ import main as report
from training.train.rows import sample


@pytest.mark.parametrize(("most", "expected"), [(0, [0, 0]), (1, [1, 1]), (8, [1, 1]), (48, [8, 1]), (5000, [10, 1])])
def test_a_capped_sample_takes_some_of_each_source(most, expected):
    sources = ["synthetic"] * 2000 + ["codex"] * 10 + ["pi"]
    chosen = sample(sources, most)
    counts = Counter(sources[at] for at in chosen)
    assert [counts["codex"], counts["pi"]] == expected
    assert len(set(chosen)) == len(chosen) == (most and min(max(most, 3), len(sources)))


def test_one_source_is_sampled_plainly():
    assert sample(["a"] * 99, 8) == random.Random(0).sample(range(99), 8)


def test_each_sources_loss_is_its_own_and_is_reported_everywhere(tiny_qwen, tmp_path, capsys):
    run, alone = Run(tmp_path / "both", tiny_qwen), Run(tmp_path / "alone", tiny_qwen)
    own = chat(30, "Something else entirely.") | {"source": "<codex>"}
    write_rows(run.data / "valid.jsonl", [own, *(chat(n) | {"source": "synthetic"} for n in range(16, 28))])
    write_rows(alone.data / "valid.jsonl", [own])
    assert (alone("--set", "train.epochs=0.2"), run("--set", "train.valid_rows=3", "train.epochs=0.2")) == (0, 0)
    printed, manifest = capsys.readouterr(), read_manifest(run.out)
    codex, expected = manifest.losses.by_source["<codex>"], read_manifest(alone.out).losses
    assert (codex.rows, manifest.rows["valid"]) == (1, 3)
    assert (codex.valid_before, codex.valid) == pytest.approx((expected.valid_before, expected.valid))
    assert run.metrics("valid_loss/<codex>") == [(0, codex.valid_before), (manifest.steps, codex.valid)]
    assert f"(<codex> {codex.valid:.3f}, synthetic " in printed.err
    assert f"<codex>: {codex.valid_before:.3f} -> {codex.valid:.3f}" in printed.out
    assert report([str(run.out), "--out", str(tmp_path / "page.html")]) == 0
    assert "<td>&lt;codex&gt;</td><td>1</td>" in (tmp_path / "page.html").read_text()
