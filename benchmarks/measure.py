"""Timing whole processes, and printing what was measured."""

import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    output: str


def measure(argv: Sequence[str | Path], env: Mapping[str, str] | None = None, cwd: Path | None = None) -> Measured:
    """Run a command to its end. CPU time includes its children; peak memory is that of the largest process."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as messages:
        started = time.perf_counter()
        process = subprocess.Popen(
            argv, env={**os.environ, **(env or {})}, cwd=cwd, stdin=subprocess.DEVNULL, stdout=output, stderr=messages
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        messages.seek(0)
        if process.returncode:
            raise SystemExit(f"{argv} failed:\n{messages.read().decode(errors='replace')[-3000:]}")
        peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        return Measured(seconds, usage.ru_utime + usage.ru_stime, peak, output.read().decode())


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """A Markdown table, followed by the machine that it was measured on."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(f"\n{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
