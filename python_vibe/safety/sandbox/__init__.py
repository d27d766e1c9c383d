"""Running a command on a scratch copy of a project, inside the best sandbox that works on this machine."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Protocol

from python_vibe.safety.interpreter import project_python
from python_vibe.safety.sandbox import environment
from python_vibe.safety.sandbox.mirror import Changes
from python_vibe.safety.sandbox.policy import policy_for
from python_vibe.safety.sandbox.process import Completed
from python_vibe.safety.sandbox.scratch import MECHANISMS, TIMEOUT_SECONDS, UNCONFINED, Mechanism, Scratch

__all__ = [
    "TIMEOUT_SECONDS",
    "Changes",
    "Completed",
    "Run",
    "Scratch",
    "available",
    "mechanism",
    "run",
    "scratch_copy",
    "start",
]


class Run(Protocol):
    """`run`, or something in its place."""

    def __call__(
        self, argv: Sequence[str], root: Path, *, timeout: float = ..., outputs: Sequence[str] = ...
    ) -> Completed: ...


@cache
def mechanism() -> str | None:
    """The first mechanism that really starts Python here and keeps it from a file outside the project."""
    with tempfile.TemporaryDirectory(prefix="python-vibe-") as name:
        root, outside = Path(name, "project"), Path(name, "file")
        root.mkdir()
        outside.touch()
        code = "import sys\ntry: open(sys.argv[1])\nexcept OSError: print('kept out')"
        for label, candidate in MECHANISMS.items():
            if sys.platform == candidate.platform:
                with Scratch(root, candidate) as scratch:
                    result = scratch.run(["python", "-ISc", code, str(outside)])
                if result.status == 0 and "kept out" in result.output:
                    return label
    return None


def available() -> bool:
    return mechanism() is not None


def scratch_copy(root: Path, scope: str = "") -> Scratch:
    """A copy for several commands. With no sandbox they still run on it, unconfined: ask `available` first."""
    return Scratch(root, _best(), scope)


def run(argv: Sequence[str], root: Path, *, timeout: float = TIMEOUT_SECONDS, outputs: Sequence[str] = ()) -> Completed:
    """Run one command on a copy of its own."""
    with scratch_copy(root) as scratch:
        return scratch.run(argv, timeout=timeout, outputs=outputs)


def start(argv: Sequence[str], folder: Path) -> subprocess.Popen[bytes]:
    """A process to talk to through pipes, which has only the empty `folder`. The caller sets its limits and ends it."""
    folder = folder.resolve()
    python = project_python(folder)
    command = _best().wrap(environment.resolved(argv, python), policy_for(folder, folder, folder, python))
    variables, pipe, nothing = environment.variables(python, folder), subprocess.PIPE, subprocess.DEVNULL
    return subprocess.Popen(
        command, cwd=folder, env=variables, stdin=pipe, stdout=pipe, stderr=nothing, start_new_session=True
    )


def _best() -> Mechanism:
    label = mechanism()
    return MECHANISMS[label] if label else UNCONFINED
