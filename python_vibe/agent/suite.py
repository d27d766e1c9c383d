"""Running the project's own tests, and comparing two runs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from python_vibe.project.rules import is_test_file
from python_vibe.safety.sandbox import Completed

# The options override any setting of the project's that would hide a failure or the counts.
PYTEST = [
    *("python", "-m", "pytest", "--verbosity=-1", "-rfE", "--tb=short", "--color=no", "--maxfail=0"),
    "--continue-on-collection-errors",
]
_NO_TESTS = 5
_WHOLE_SUITE = re.compile(r"(?:python3? -m )?pytest(?: -q| --tb=short)*")
_PYTEST_FAILURE = re.compile(r"^(?:FAILED|ERROR) (\S.*)", re.MULTILINE)
_PYTEST_COUNTS = re.compile(r"^[= ]*+((?:\d+ [a-z ]++(?:, )?)++)", re.MULTILINE)
_UNITTEST_FAILURE = re.compile(r"^(?:FAIL|ERROR): (\S+) \(([\w.]+)\)", re.MULTILINE)
# Stands for every test when the run did not get as far as naming any.
EVERYTHING = ""

# Returns None for a command that the user declined.
Execute = Callable[[list[str]], Completed | None]


class Report(NamedTuple):
    # Tests as `file::class::name`, or a file that could not be loaded.
    failing: frozenset[str]
    passed: int
    output: str

    def newly_failing(self, before: "Report") -> list[str]:
        """Failures here that `before` did not have, by name or as part of a file that did not load."""
        if EVERYTHING in before.failing:
            return []
        return sorted(test for test in self.failing if not before.failing & _with_file(test))

    @property
    def ran(self) -> bool:
        """Whether any test got as far as running."""
        return bool(self.passed) or any("::" in test for test in self.failing)


@dataclass
class Suite:
    """Once the user has declined a command, nothing more is asked."""

    execute: Execute
    command: str = ""
    _has_pytest: bool = True
    _declined: bool = False

    def run(self, paths: list[str]) -> Report | None:
        """None when there are no tests, or they may not be run."""
        if self.command:
            if (completed := self.execute(["/bin/sh", "-c", self.command])) is None:
                return None
            return Report(frozenset({"::tests"} if completed.status else ()), not completed.status, completed.output)
        files = list(filter(is_test_file, paths))
        if not files or self._declined:
            return None
        completed = self.execute(PYTEST if self._has_pytest else ["python", "-m", "unittest", *files])
        if completed is None:
            self._declined = True
            return None
        if self._has_pytest and completed.output.strip().endswith("No module named pytest"):
            self._has_pytest = False
            return self.run(paths)
        report = _from_pytest(completed.output) if self._has_pytest else _from_unittest(completed.output)
        if completed.timed_out or (completed.status not in (0, _NO_TESTS) and not report.failing):
            return Report(frozenset({EVERYTHING}), 0, completed.output)
        return report


def whole_report(argv: list[str], completed: Completed) -> Report | None:
    """The report of someone else's run of the whole suite, unless the project's settings may have hidden a failure."""
    if not _WHOLE_SUITE.fullmatch(" ".join(argv)) or completed.status not in (0, 1):
        return None
    report = _from_pytest(completed.output)
    counted = sum(map(int, re.findall(r"(\d+) (?:failed|error)", _counts(completed.output))))
    stopped_early = "stopping after" in completed.output
    whole = counted == len(report.failing) and bool(counted) == bool(completed.status) and not stopped_early
    return report if whole and report.ran else None


def _with_file(test: str) -> set[str]:
    """pytest names a file that does not load by its path, and unittest by the last part of its module's name."""
    file = test.partition("::")[0]
    return {test, file, *file.split(".")}


def _from_pytest(output: str) -> Report:
    summary = output.rpartition("short test summary info")[2]
    failing = frozenset(line.partition(" - ")[0].strip() for line in _PYTEST_FAILURE.findall(summary))
    passed = re.search(r"(\d+) passed", _counts(output))
    return Report(failing, int(passed[1]) if passed else 0, output)


def _counts(output: str) -> str:
    """pytest's closing line, such as `1 failed, 2 passed`."""
    lines = _PYTEST_COUNTS.findall(output.rpartition("short test summary info")[2])
    return next((line for line in reversed(lines) if re.search("passed|failed|error|skipped", line)), "")


def _from_unittest(output: str) -> Report:
    failing = frozenset(
        name if where.startswith("unittest.loader") else f"{where.removesuffix(f'.{name}')}::{name}"
        for name, where in _UNITTEST_FAILURE.findall(output)
    )
    ran = re.findall(r"^Ran (\d+) tests? in ", output, re.MULTILINE)
    skipped = re.findall(r"^(?:OK|FAILED) \(.{0,80}?skipped=(\d+)", output, re.MULTILINE)
    total = int(ran[-1]) - int(skipped[-1] if skipped else 0) if ran else 0
    return Report(failing, max(0, total - len(failing)), output)
