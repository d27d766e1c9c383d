"""The program that runs a check inside the sandbox. It is passed as text, so it uses only the standard library."""

import json
import os
import re
import subprocess
import sys
import traceback
from pathlib import Path

_PYTEST = ("-q", "-x", "--tb=no", "--assert=plain", "-p", "no:cacheprovider")
# Importing pytest takes most of a run, so that is done once. Each line of input asks for a run in a fresh fork.
_FORKING_PYTEST = """
import json, os, sys, pytest
while os.read(0, 1):
    reading, writing = os.pipe()
    if os.fork() == 0:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(writing, 1)
        status = pytest.main(sys.argv[1:])
        sys.stdout.flush()
        os._exit(status)
    os.close(writing)
    with open(reading, errors="replace") as output:
        text = output.read()
    print(json.dumps([os.wait()[1], text]), flush=True)
"""


class Project:
    """What a check knows as `project`."""

    def __init__(self, new_files: list[str]) -> None:
        self.new_files = new_files
        self._pytest: subprocess.Popen[bytes] | None = None

    def tests_pass(self) -> bool:
        """Whether pytest runs to its end, with no failure and at least one pass."""
        if self._pytest is None:
            self._pytest = subprocess.Popen(
                [sys.executable, "-Pc", _FORKING_PYTEST, *_PYTEST],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=_environment(),
            )
        assert self._pytest.stdin and self._pytest.stdout
        os.write(self._pytest.stdin.fileno(), b"\n")
        status, output = json.loads(self._pytest.stdout.readline())
        return status == 0 and re.search(r"^\d+ passed", output, re.MULTILINE) is not None

    def tests_catch(self, path: str, find: str, replace: str) -> bool:
        """Whether the tests stop passing once this fault is put into a file."""
        sound = Path(path).read_bytes()
        assert find.encode() in sound, f"{find!r} is not in {path}"
        return self._tests_fail_with(Path(path), sound.replace(find.encode(), replace.encode(), 1))

    def tests_need(self, path: str, function: str) -> bool:
        """Whether the tests stop passing once a file's function does nothing and returns None."""
        stub = f"\ndef {function}(*args, **options): pass\n"
        return self._tests_fail_with(Path(path), Path(path).read_bytes() + stub.encode())

    def output(self, *arguments: str) -> str:
        """What `python ARGUMENTS` prints, without the space around it. It must succeed."""
        finished = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=_environment())
        assert finished.returncode == 0, finished.stderr
        return finished.stdout.strip()

    def _tests_fail_with(self, path: Path, faulty: bytes) -> bool:
        sound = path.read_bytes()
        path.write_bytes(faulty)
        try:
            return not self.tests_pass()
        finally:
            path.write_bytes(sound)


def _environment() -> dict[str, str]:
    paths = os.pathsep.join(map(os.path.abspath, (".", "src")))
    return os.environ | {"PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}


def main() -> None:
    """Prints the token only if the check reaches its end: the code under test cannot pass by exiting."""
    order = Path(sys.argv.pop())
    check, new_files, token = json.loads(order.read_bytes())
    order.unlink()
    root = Path.cwd()
    sys.path[:0] = [".", "src"]
    try:
        exec(compile(check, "<check>", "exec"), {"__name__": "__main__", "sys": sys, "project": Project(new_files)})
    except SystemExit as stop:
        files = [frame.filename for frame in traceback.extract_tb(stop.__traceback__) if frame.filename[0] != "<"]
        if stop.code or any((root / file).is_relative_to(root) for file in files):
            raise
    os.write(1, token.encode())


if __name__ == "__main__":
    main()
