"""Judging a change by running its case's check."""

import json
import secrets
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from python_vibe.safety import sandbox
from training.cases.case import Case
from training.cases.edits import equals_reference

CHECK_SECONDS = 20


def is_changed_rightly(case: Case, root: Path, after: Mapping[str, str], run: sandbox.Run = sandbox.run) -> bool:
    """A model's code never runs outside a sandbox, so without one it must equal the reference."""
    if case.check and sandbox.available():
        return passes(case.check, root, sorted(after.keys() - case.files.keys()), run=run)
    return equals_reference(case, after)


def passes(
    check: str, root: Path, new_files: list[str], timeout: float = CHECK_SECONDS, run: sandbox.Run = sandbox.run
) -> bool:
    token = secrets.token_hex(16)
    order = root / f".check-{secrets.token_hex(4)}"
    order.write_text(json.dumps([check, new_files, token]), encoding="utf-8")
    # -P: a project's own json.py must not stand in for the standard library's before the check begins.
    finished = run(["python", "-BPc", _program(), order.name], root, timeout=timeout)
    order.unlink(missing_ok=True)
    return finished.status == 0 and token in finished.output


@cache
def _program() -> str:
    return Path(__file__).with_name("inside.py").read_text(encoding="utf-8")
