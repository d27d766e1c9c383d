"""Seeded fuzzing. A target is a module whose `check(random, scratch)` makes one case and raises on a fault."""

import signal
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

TARGETS = {
    "parser": "tests.fuzz.parser",
    "patcher": "tests.fuzz.patcher",
    "readers": "tests.fuzz.readers",
    "redactor": "tests.fuzz.redactor",
}


def run_case(target: str, seed: int) -> None:
    with TemporaryDirectory(prefix="fuzz-") as scratch:
        import_module(TARGETS[target]).check(Random(seed), Path(scratch))


class TooSlow(BaseException):
    """Not an Exception, so that the code under test cannot swallow it."""


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    def stop(*_: object) -> None:
        raise TooSlow(f"one case took over {seconds} s of CPU time")

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def signature(error: BaseException) -> tuple[str, str, int | None]:
    """Two findings are one if the same kind of error came from the same line."""
    frame = traceback.extract_tb(error.__traceback__)[-2 if isinstance(error, TooSlow) else -1]
    return type(error).__name__, frame.filename, frame.lineno
