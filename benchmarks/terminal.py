"""Timing a command on a terminal, to find the longest wait in which it shows nothing new."""

import math
import os
import re
import select
import subprocess
import termios
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import Argv, Measured, timed
from python_vibe.safety.sandbox.process import kill_children

# A job that stalls is ended, so that the others still run.
MAX_SECONDS = 900
_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_SPINNER_LINE = re.compile(r"[\u2800-\u28ff].*\n?")


class Silence(NamedTuple):
    seconds: float
    # The last line shown before it.
    after: str


class Watch:
    """A bar that is drawn again unchanged shows nothing new."""

    def __init__(self, started: float) -> None:
        self.longest = Silence(0, "")
        self.shown: list[str] = []
        self._since = started

    def see(self, text: str, now: float) -> None:
        if (text := _ESCAPE.sub("", text).strip()) and [text] != self.shown[-1:]:
            self.end(now)
            self.shown.append(text)

    def end(self, now: float) -> None:
        after = self.shown[-1].splitlines()[-1] if self.shown else ""
        self.longest, self._since = max(self.longest, Silence(now - self._since, after)), now


def on_terminal(
    argv: Argv, env: Mapping[str, str], cwd: Path, *, piped: Path | None = None, filters: bool = False
) -> tuple[Measured, Silence]:
    """`piped` is the command's standard input. The standard output of one that `filters` is thrown away."""
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (40, 120))
    watch = Watch(time.perf_counter())

    def read(process: subprocess.Popen) -> str:
        deadline = time.perf_counter() + MAX_SECONDS
        while (ready := select.select([screen], [], [], 0.02)[0]) or process.poll() is None:
            if time.perf_counter() > deadline:
                kill_children(process)
                deadline = math.inf
            if ready:
                watch.see(os.read(screen, 1 << 16).decode(errors="replace"), time.perf_counter())
        watch.end(time.perf_counter())
        return _SPINNER_LINE.sub("", "\n".join(watch.shown))

    try:
        with open(piped or os.devnull, "rb") as stdin:
            streams = {"stdin": stdin, "stdout": subprocess.DEVNULL if filters else terminal, "stderr": terminal}
            return timed(argv, read, env={**env, "TERM": "xterm"}, cwd=cwd, **streams), watch.longest
    finally:
        os.close(screen)
        os.close(terminal)
