import pytest

from training.evaluate.gate import read_evaluation, store_evaluation, verdict
from training.evaluate.scores import Result


def results(**kinds):
    """One letter a task: s for solved, u for an unwanted edit, a dot for neither."""
    return [
        Result("", kind, mark == "s", False, mark == "u", 1, 1, 1, 0.0, "done", "", "")
        for kind, marks in kinds.items()
        for mark in marks
    ]


@pytest.mark.parametrize(
    ("base", "tuned", "passed", "reason"),
    [
        (results(a="." * 5), results(a="s" * 5), True, "beats"),
        (results(a="." * 5), results(a="ssss."), False, "does not beat"),
        (results(a="sss"), results(a="sss"), False, "does not beat"),
        (results(a="." * 30, b="s" * 5), results(a="s" * 30, b="." * 5), False, "fewer b tasks"),
        (results(a="." * 35), results(a="s" * 30 + "u" * 5), False, "unwanted edits"),
    ],
)
def test_the_gate_passes_only_a_gain_beyond_noise_with_no_regression(base, tuned, passed, reason):
    assert verdict(base, tuned)[0] == passed
    assert reason in verdict(base, tuned)[1]


def test_a_verdict_holds_only_for_the_file_that_was_tested(tmp_path):
    gguf = tmp_path / "model.gguf"
    gguf.write_bytes(b"one")
    store_evaluation(gguf, "basic", results(a="." * 5), results(a="s" * 5))
    assert read_evaluation(gguf).passed
    gguf.write_bytes(b"two")
    assert read_evaluation(gguf) is None
