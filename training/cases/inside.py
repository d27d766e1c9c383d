"""The program that runs a check inside the sandbox. It is passed as text, so it uses only the standard library."""

import json
import os
import re
import subprocess
import sys
import traceback
from pathlib import Path

_PYTEST = ("-q", "-x", "--tb=no", "--assert=plain", "-p", "no:cacheprovider")


class Tests:
    """Runs pytest in forks of a process that has seen neither the check nor the project's code, and imports it once."""

    def __init__(self) -> None:
        (orders, self._orders), (self._answers, answers) = os.pipe(), os.pipe()
        if os.fork():
            os.close(orders)
            os.close(answers)
            return
        try:
            os.close(self._orders)
            nothing = os.open(os.devnull, os.O_RDWR)
            for stream in range(3):
                os.dup2(nothing, stream)
            while os.read(orders, 1):
                os.write(answers, b"y" if self._run(orders, answers) else b"n")
        finally:
            os._exit(0)

    def passing(self) -> bool:
        os.write(self._orders, b"\n")
        answer = os.read(self._answers, 1)
        assert answer, "pytest could not be run"
        return answer == b"y"

    def _run(self, *private: int) -> bool:
        import pytest

        reading, writing = os.pipe()
        if os.fork() == 0:
            status = 1
            try:
                for pipe in private:
                    os.close(pipe)
                os.dup2(writing, 1)
                os.environ.update(_environment())
                sys.path[:0] = _paths()
                status = pytest.main(list(_PYTEST))
                sys.stdout.flush()
            finally:
                os._exit(status)
        os.close(writing)
        with open(reading, errors="replace") as output:
            passed = re.search(r"^\d+ passed", output.read(), re.MULTILINE)
        return os.wait()[1] == 0 and passed is not None


class Project:
    """What a check knows as `project`."""

    def __init__(self, new_files: list[str], tests: Tests) -> None:
        self.new_files = new_files
        self._tests = tests

    def tests_pass(self) -> bool:
        """Whether pytest runs to its end, with no failure and at least one pass."""
        return self._tests.passing()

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


def _paths() -> list[str]:
    return [os.path.abspath(folder) for folder in (".", "src")]


def _environment() -> dict[str, str]:
    paths = os.pathsep.join(_paths())
    return os.environ | {"PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}


def main() -> None:
    """Prints the token only if the check reaches its end: the code under test cannot pass by exiting."""
    order, tests = Path(sys.argv.pop()), Tests()
    check, new_files, token = json.loads(order.read_bytes())
    order.unlink()
    root = Path.cwd()
    sys.path[:0] = [".", "src"]
    project = Project(new_files, tests)
    try:
        exec(compile(check, "<check>", "exec"), {"__name__": "__main__", "sys": sys, "project": project})
    except SystemExit as stop:
        files = [frame.filename for frame in traceback.extract_tb(stop.__traceback__) if frame.filename[0] != "<"]
        if stop.code or any((root / file).is_relative_to(root) for file in files):
            raise
    os.write(1, token.encode())


if __name__ == "__main__":
    main()
