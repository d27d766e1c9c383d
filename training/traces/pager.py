"""Showing a long text in the user's pager."""

import os
import shutil
import signal
import subprocess
import sys

from python_vibe.errors import UserError


def page(text: str) -> None:
    """On a terminal, run $PAGER, or `less` if that is unset. With neither, or into a file or a pipe, just print."""
    command = os.environ.get("PAGER", "less" if shutil.which("less") else "").strip()
    if not (command and sys.stdout.isatty()):
        sys.stdout.write(text)
        return
    # As under git, a text that fits the screen is printed and left there.
    environment = {"LESS": "FX", **os.environ}
    # Ctrl-C is the pager's to answer: leaving it behind would garble the terminal. A handler is not inherited.
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        data = text.encode(sys.stdout.encoding, "backslashreplace")
        status = subprocess.run(command, shell=True, input=data, env=environment, check=False).returncode
    finally:
        signal.signal(signal.SIGINT, previous)
    if status in (126, 127):  # the shell's own, for a command that it cannot run
        raise UserError(f"the pager {command!r} did not start. Correct PAGER, or set it to nothing.")
