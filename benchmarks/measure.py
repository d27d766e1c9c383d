"""Timing whole processes, and printing what was measured."""

import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Argv = Sequence[str | Path]
REPO = Path(__file__).parents[1]
_OUTSIDE_SETTINGS = ("PYTHON_VIBE_", "OPENAI_", "OLLAMA_", "HF_", "XDG_", "CLAUDE_", "CODEX_", "GEMINI_", "NO_COLOR")
# A process's peak memory starts at that of its parent, which may have loaded torch. So a small process stands between.
_STOPWATCH = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as figures:
    print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=figures)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Failed(SystemExit):
    """A timed command did not succeed."""


@dataclass(frozen=True)
class Measured:
    """CPU time includes the command's children. Peak memory is that of the largest process."""

    seconds: float
    cpu_seconds: float
    peak_mb: float
    output: str


def environment(home: Path) -> dict[str, str]:
    """None of the user's logs, settings or tokens, and no Hub. Only the cache of models is shared."""
    from huggingface_hub.constants import HF_HUB_CACHE

    kept = {name: value for name, value in os.environ.items() if not name.startswith(_OUTSIDE_SETTINGS)}
    return kept | {"HOME": str(home), "PYTHONPATH": str(REPO), "HF_HUB_CACHE": HF_HUB_CACHE, "HF_HUB_OFFLINE": "1"}


def measure(argv: Argv, env: Mapping[str, str] | None = None, cwd: Path | None = None) -> Measured:
    """Run a command to its end, with no terminal. `env` is its whole environment."""

    def read(process: subprocess.Popen) -> str:
        output, messages = process.communicate()
        return (messages if process.returncode else output).decode(errors="replace")

    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return timed(argv, read, env=env, cwd=cwd, **pipes)


def timed(argv: Argv, read: Callable[[subprocess.Popen], str], **options: Any) -> Measured:
    """`options` are Popen's. `read` follows the process to its end, and gives what it printed."""
    with tempfile.NamedTemporaryFile() as figures:
        with subprocess.Popen([sys.executable, "-ISc", _STOPWATCH, figures.name, *argv], **options) as process:
            output = read(process)
        if process.returncode:
            raise Failed(f"{' '.join(map(str, argv))[:300]} failed:\n{output[-3000:]}")
        seconds, cpu_seconds, peak = map(float, figures.read().split())
    return Measured(seconds, cpu_seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, output)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, each row as soon as it comes, followed by the machine that it was measured on."""
    for part in ([header, ["---"] * len(header)], rows):
        for row in part:
            print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print(f"\n{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
