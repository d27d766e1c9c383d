"""Whether a closing answer may be learned: a claim needs its work."""

import re

from training.dataset.translate.scene import FAILED, Step
from training.dataset.translate.tools import BOOKKEEPING

_HOSTING = re.compile(r"(?i)\b(?:merged|pushed|committed|deployed|(?:PR|pull request) #?\d+)\b|/pull/\d")
_TESTS_PASS = re.compile(r"(?i)\btests?\b[^.\n]{0,40}\b(?:pass|green)|\b\d+ pass(?:ed|ing)\b|\ball green\b")
_DID_SOMETHING = re.compile(
    r"(?i)\bI(?:'ve| have)? (?:successfully |now |just )?(?:created|added|fixed|updated|changed|implemented|removed)\b"
)


def objection(summary: str, steps: list[Step], left_out: list[str], *, question: bool) -> str:
    """Why a `done` after these steps has no loss, or ""."""
    if set(left_out) - {BOOKKEEPING, FAILED} or _HOSTING.search(summary):
        return "done: reports work that the row cannot show"
    if question:
        return "done: claims a change that was not made" if _DID_SOMETHING.search(summary) else ""
    if not any(step.changes for step in steps):
        return "done: the runner would refuse it, since nothing changed"
    tests = [step for step in steps if step.check == "test"]
    checks = [step for step in steps if step.check]
    if any(step.red for step in tests[-1:] + checks[-1:]):
        return "done: the last tests or program failed or could not run"
    if _TESTS_PASS.search(summary) and not checks:
        return "done: claims tests that were not run"
    return ""
