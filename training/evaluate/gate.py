"""The gate: whether a tuned model is better than its base, stored with the hash of the file that was tested."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from python_vibe.files import sha256_of
from training.evaluate.scores import Result
from training.records import read_record, write_record

EVALUATION = "evaluation.json"
SIGNIFICANCE = 0.05


class Evaluation(msgspec.Struct, kw_only=True):
    version: int = 1
    suite: str
    gguf_sha256: str
    passed: bool
    reason: str
    base: list[Result]
    tuned: list[Result]


def verdict(base: Sequence[Result], tuned: Sequence[Result]) -> tuple[bool, str]:
    """Pass a model that solves more beyond noise, and is not worse beyond noise at any kind or in unwanted edits."""
    pairs = list(zip(base, tuned, strict=True))
    for kind in dict.fromkeys(result.kind for result in base):
        if _beyond_noise((old.solved, new.solved) for old, new in pairs if old.kind == kind):
            return False, f"it solves fewer {kind} tasks than its base"
    if _beyond_noise((new.unwanted_edit, old.unwanted_edit) for old, new in pairs):
        return False, "it makes more unwanted edits than its base"
    if not _beyond_noise((new.solved, old.solved) for old, new in pairs):
        return False, "it does not beat its base beyond noise"
    return True, "it beats its base beyond noise"


def _beyond_noise(pairs: Iterable[tuple[bool, bool]]) -> bool:
    """Whether the first of each pair is true more often: a one-sided sign test on the pairs that differ."""
    firsts = [first for first, second in pairs if first != second]
    as_extreme = sum(math.comb(len(firsts), wins) for wins in range(sum(firsts), len(firsts) + 1))
    return as_extreme / 2 ** len(firsts) < SIGNIFICANCE


def store_evaluation(gguf: Path, suite: str, base: list[Result], tuned: list[Result]) -> None:
    passed, reason = verdict(base, tuned)
    record = Evaluation(suite=suite, gguf_sha256=sha256_of(gguf), passed=passed, reason=reason, base=base, tuned=tuned)
    write_record(gguf.with_name(EVALUATION), record)


def read_evaluation(gguf: Path) -> Evaluation | None:
    """The stored evaluation of exactly this file."""
    record = read_record(gguf.with_name(EVALUATION), Evaluation)
    return record if record and record.gguf_sha256 == sha256_of(gguf) else None
