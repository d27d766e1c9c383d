"""Handing an export to Ollama."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from python_vibe.console import say
from python_vibe.errors import UsageError, UserError

_PART = r"\w[\w.-]{0,79}"
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def check_ready(name: str) -> None:
    """Called before the export, which may take minutes."""
    if not re.fullmatch(rf"({_PART}/){{0,2}}{_PART}(:{_PART})?", name, re.ASCII):
        raise UsageError(f"{name!r} is not a model name for Ollama. Use letters, digits, dots and dashes.")
    if not shutil.which("ollama"):
        raise UserError("ollama is not on PATH. Install it, or leave out --ollama.")


def create(name: str, folder: Path) -> None:
    say(f"ollama create {name}")
    finished = subprocess.run(
        ["ollama", "create", name, "-f", str(folder.resolve() / "Modelfile")],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=None if sys.stderr.isatty() else subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if finished.returncode:
        cause = _ESCAPES.sub("", finished.stderr or "see above").rpartition("Error: ")[2]
        raise UserError(
            f"ollama create failed ({' '.join(cause.split())[-200:]}). "
            "The export is kept: check that `ollama serve` is running, and run this command again."
        )
