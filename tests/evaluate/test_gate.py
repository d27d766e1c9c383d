import json

import pytest

from python_vibe.files import sha256_of
from tests.support.suites import figures, results
from training.evaluate.gate import read_evaluation, store_evaluation, verdict
from training.evaluate.uncertainty import mean, rate

GAIN = figures(results(a="." * 10), results(a="s" * 10))


@pytest.mark.parametrize(
    ("base", "tuned", "passed", "reason"),
    [
        (results(a="." * 5), results(a="s" * 5), True, "beats"),
        (results(a="." * 5), results(a="ssss."), False, "does not beat"),
        (results(a="sss"), results(a="sss"), False, "does not beat"),
        (results(a="." * 30, b="s" * 5), results(a="s" * 30, b="." * 5), False, "fewer b tasks"),
        (results(a="s" * 30 + "." * 60), results(a="s" * 50 + "u" * 40), False, "unwanted"),
        (results(a="." * 35), results(a="s" * 30 + "u" * 5), True, "beats"),
    ],
)
def test_the_gate_passes_only_a_gain_beyond_noise_with_no_regression(base, tuned, passed, reason):
    found = verdict([figures(base, tuned)])
    assert found[0] == passed
    assert reason in found[1]


def test_a_model_that_loses_to_its_base_with_no_harness_does_not_pass():
    suite = figures(results(a="." * 12), results(a="s" * 6 + "." * 6), **{"one-shot": results(a="s" * 12)})
    assert verdict([suite]) == (
        False,
        "on the generated suite, it solves fewer tasks than its base does with no harness",
    )


def test_a_gain_on_a_small_suite_does_not_outweigh_none_on_a_large_one():
    assert not verdict([GAIN, figures(results(a="." * 20), results(a="." * 20), "larger")])[0]


def test_plain_coding_adds_to_the_verdict_and_cannot_earn_it(tmp_path):
    gguf = tmp_path / "model.gguf"
    gguf.write_bytes(b"one")
    good, bad = results(a="s" * 50), results(a="." * 50)
    runs = [figures(bad, good, "HumanEval", "code"), GAIN, figures(good, bad, "HumanEval", "code")]
    assert [store_evaluation(gguf, sha256_of(gguf), [run]).passed for run in runs] == [False, True, False]
    assert [suite.name for suite in read_evaluation(gguf).suites] == ["HumanEval", "generated"]


def test_a_verdict_holds_only_for_the_file_that_was_tested(tmp_path):
    gguf = tmp_path / "model.gguf"
    gguf.write_bytes(b"one")
    store_evaluation(gguf, sha256_of(gguf), [GAIN])
    assert read_evaluation(gguf).passed
    gguf.write_bytes(b"two")
    assert read_evaluation(gguf) is None
    assert not store_evaluation(gguf, sha256_of(gguf), [figures(results(a="."), results(a="."), "other")]).passed


def test_intervals_are_those_of_the_textbooks():
    assert [str(rate(*pair)) for pair in ((81, 263), (0, 20), (29, 29), (0, 0))] == [
        *("81/263 31% (26-37)", "0/20 0% (0-16)", "29/29 100% (88-100)", "-")
    ]
    assert [str(mean(values)) for values in ([4], [4, 5, 6], range(1, 11))] == ["4.0", "5.0 (2.5-7.5)", "5.5 (3.3-7.7)"]


def test_a_lesser_run_does_not_clear_a_regression(tmp_path):
    gguf = tmp_path / "model.gguf"
    base, tuned = results(a="." * 12), results(a="s" * 6 + "." * 6)
    lost, won = (figures(base, tuned, **{"one-shot": results(a=mark * 12)}) for mark in "s.")
    runs = [lost, figures(base, tuned), figures(base[:6], tuned[:6], **{"one-shot": base[:6]}), won]
    assert [store_evaluation(gguf, "hash", [run]).passed for run in runs] == [False, False, False, True]


def test_a_verdict_stored_without_the_unsure_figures_opens(tmp_path):
    gguf = tmp_path / "model.gguf"
    gguf.write_bytes(b"one")
    store_evaluation(gguf, sha256_of(gguf), [GAIN])
    stored = tmp_path / "evaluation.json"
    older = json.loads(stored.read_text(), object_hook=lambda o: {k: v for k, v in o.items() if "unsure" not in k})
    stored.write_text(json.dumps(older))
    tuned = read_evaluation(gguf).suites[0].totals["tuned"]
    assert (tuned.solved.count, str(tuned.unsure)) == (10, "-")
