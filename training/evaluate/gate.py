"""The gate: whether a tuned model is better than its base, stored with the hash of the file that was tested."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from python_vibe.files import claimed, sha256_of
from training.evaluate.figures import SuiteFigures
from training.records import read_record, write_record

EVALUATION = "evaluation.json"


class Evaluation(msgspec.Struct, kw_only=True):
    version: int = 1
    gguf_sha256: str
    passed: bool
    reason: str
    suites: list[SuiteFigures]


def verdict(suites: Sequence[SuiteFigures]) -> tuple[bool, str]:
    """No suite may show a regression, and the largest must show a gain: trying suites in turn cannot earn a pass."""
    for suite in suites:
        if suite.regression:
            return False, f"on the {suite.name} suite, {suite.regression}"
    largest = max((suite for suite in suites if suite.method == "agent"), key=lambda suite: suite.tasks, default=None)
    if largest is None:
        return False, "it has not been compared with its base on a suite of runner tasks"
    if not largest.gain:
        return False, f"it does not beat its base beyond noise on the {largest.name} suite"
    return True, f"it beats its base beyond noise on the {largest.name} suite, and no suite shows a regression"


def store_evaluation(gguf: Path, gguf_sha256: str, suites: Sequence[SuiteFigures]) -> Evaluation:
    """Add these suites to what is known of the file. `gguf_sha256` is its hash from before the run."""
    path = gguf.with_name(EVALUATION)
    with claimed(path, wait=True):
        earlier = read_record(path, Evaluation)
        together = _updated(earlier.suites if earlier and earlier.gguf_sha256 == gguf_sha256 else [], suites)
        passed, reason = verdict(together)
        record = Evaluation(gguf_sha256=gguf_sha256, passed=passed, reason=reason, suites=together)
        write_record(path, record)
    return record


def _updated(known: Sequence[SuiteFigures], suites: Sequence[SuiteFigures]) -> list[SuiteFigures]:
    latest = {suite.name: suite for suite in known}
    for suite in suites:
        old = latest.get(suite.name)
        # A regression is not undone by a run with fewer tasks or baselines.
        if not (old and old.regression and (suite.tasks < old.tasks or old.totals.keys() - suite.totals.keys())):
            latest[suite.name] = suite
    return list(latest.values())


def read_evaluation(gguf: Path) -> Evaluation | None:
    """The stored evaluation of exactly this file."""
    record = read_record(gguf.with_name(EVALUATION), Evaluation)
    return record if record and record.gguf_sha256 == sha256_of(gguf) else None
