"""Running a command as its own process, with little memory, little room on disk or an ASCII locale."""

import os
import subprocess
import sys
from typing import NamedTuple

from tests.support.real import REPO

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


class Ran(NamedTuple):
    status: int
    out: bytes
    err: str

    @property
    def refusal(self):
        """The one line of a run that failed."""
        assert (self.status, self.err.count("\n")) == (1, 1), self.err
        return self.err


def limited(module, *, memory=None, file_size=None):
    """Python's arguments for running `module` within these limits."""
    limits = {"RLIMIT_DATA": memory, "RLIMIT_FSIZE": file_size}
    steps = [f"resource.setrlimit(resource.{name}, ({size}, {size}))" for name, size in limits.items() if size]
    code = "; ".join(["import resource, runpy", *steps, f"runpy.run_module({module!r}, run_name='__main__')"])
    return "-B", "-c", code


def run_limited(module, *arguments, memory=None, file_size=None, env=None, **options):
    command = [sys.executable, *limited(module, memory=memory, file_size=file_size), *map(str, arguments)]
    options = {"cwd": REPO, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(REPO)} | (env or {}), **options)
    return Ran(done.returncode, done.stdout, done.stderr.decode(errors="replace"))
