"""Running the project's tests, and reading each test's result from JUnit XML."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol
from xml.etree import ElementTree

from python_vibe.project.listing import list_files
from python_vibe.project.rules import is_test_file
from python_vibe.project.workspace import Workspace
from python_vibe.safety.sandbox import Completed

TEST_SECONDS = 600
REPORT = "junit.xml"
# The name under which a test command's exit status counts as one more test.
COMMAND = "the test command"
_JUNIT = f"--junitxml=$TMPDIR/{REPORT}"
# These override any setting of the project's that would hide a failure.
_OPTIONS = ("--tb=short", "--color=no", "--maxfail=0", "--continue-on-collection-errors", _JUNIT)
_UNITTEST = "unittest_report.py"
_NO_TESTS = 5
_WHOLE_SUITE = re.compile(r"(?:python3? -m )?pytest(?: -q| --tb=short)*")
# unittest and Django run files of these names, and pytest only when it is given them.
_UNCOLLECTED = re.compile(r"(?:^|/)tests?\.py$")

Status = Literal["passed", "failed", "skipped"]
_STATUS: dict[str, Status] = {"failure": "failed", "error": "failed", "skipped": "skipped"}
# Other contents for some of the project's files. None is no file.
Replaced = Mapping[str, bytes | None]


class Execute(Protocol):
    """Runs a command and fetches its `REPORT`. Returns None if the user declines it."""

    def __call__(
        self, argv: list[str], inputs: Mapping[str, bytes], replaced: Replaced, timeout: float
    ) -> Completed | None: ...


class Result(NamedTuple):
    status: Status
    # The traceback, or the reason for a skip.
    output: str = ""


@dataclass(frozen=True)
class Report:
    """One run of tests. A project with no tests has an empty report."""

    # By `file::class::name`, or by the path of a file that did not load.
    results: dict[str, Result] = field(default_factory=dict)
    # Why the run gave no results.
    problem: str = ""
    output: str = ""
    # How long pytest says that it took. 0 if that is not known.
    seconds: float = 0

    def having(self, status: Status) -> list[str]:
        return [test for test, result in self.results.items() if result.status == status]

    def status(self, test: str) -> Status | None:
        """A test that did not run has the status of its class or file, if that has one."""
        while test and test not in self.results:
            test = test.rpartition("::")[0]
        return self.results[test].status if test else None

    @property
    def ran(self) -> bool:
        """Whether any test got as far as running."""
        return any(result.status != "skipped" and not is_file(test) for test, result in self.results.items())

    def why_not_run(self, tests: Sequence[str] = ()) -> str:
        """The cause in one line, for some tests or the whole run. Empty if there are no tests."""
        first = next(iter(tests or self.having("failed") or self.results), None)
        return self.problem or (f"{first}: {_cause(self.results[first].output)}" if first else "")


class Suite:
    """The project's tests, for the length of a run. Once the user has declined a command, nothing more is asked."""

    def __init__(self, workspace: Workspace, execute: Execute, command: str = "") -> None:
        self.command = command
        self._root, self._execute = workspace.root, execute
        self._has_pytest = True
        self._declined = False
        self._seconds = TEST_SECONDS

    def files(self) -> list[str]:
        return list(filter(is_test_file, list_files(self._root)))

    def run(self, only: Sequence[str] = (), replaced: Replaced | None = None) -> Report:
        """Run all the tests, or `only` some. A test command always runs whole."""
        replaced = replaced or {}
        if self.command:
            line = f'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS {" ".join(_OPTIONS)}"; {self.command}'
            return self._report(["/bin/sh", "-c", line], {}, replaced)
        if not (files := list(only) or self.files()):
            return Report()
        if self._has_pytest:
            report = self._pytest(only, replaced)
            self._has_pytest = not report.problem.endswith("No module named pytest")
        if not self._has_pytest:
            return self._unittest(files, replaced)
        reached = set(map(file_of, report.results))
        missed = [path for path in files if _UNCOLLECTED.search(path) and path not in reached and self._has_tests(path)]
        if only or report.problem or not missed:
            return report
        more = self._pytest(missed, replaced)
        return more if more.problem else Report(report.results | more.results, "", report.output + more.output)

    def read(self, completed: Completed, replaced: Iterable[str] = ()) -> Report:
        """The report of a command that was to write one."""
        results = _results(completed.outputs.get(REPORT, b""), [*list_files(self._root), *replaced])
        if completed.timed_out:
            return Report({}, f"they took over {self._seconds} seconds", completed.output)
        explained = completed.status == 0 or any(result.status == "failed" for result in (results or {}).values())
        if self.command and completed.status not in (126, 127):
            whole = Result("failed", completed.output) if completed.status else Result("passed")
            results = results if results and explained else (results or {}) | {COMMAND: whole}
        elif results is None or not (explained or completed.status == _NO_TESTS):
            cause = _cause(completed.output) or f"the run ended early, with status {completed.status}"
            return Report({}, cause, completed.output)
        took = re.search(rb'<testsuite [^>]*?\btime="(\d+\.?\d*)"', completed.outputs.get(REPORT, b""))
        return Report(results, "", completed.output, float(took[1]) if took and not self.command else 0)

    def limit_by(self, whole: Report) -> None:
        """Give later runs ten times as long as one that really ran the tests, since a wrong fix may never end."""
        if whole.seconds and len(whole.having("passed")) > len(failed := whole.having("failed")):
            self._seconds = (
                TEST_SECONDS if any(map(is_file, failed)) else min(60 + int(10 * whole.seconds), TEST_SECONDS)
            )

    def stands_in(self, argv: Sequence[str]) -> list[str] | None:
        """If someone else's command runs all the tests, the same command made to write a report."""
        whole = _WHOLE_SUITE.fullmatch(" ".join(argv)) and not self.command
        return [*argv, _JUNIT] if whole and not any(map(_UNCOLLECTED.search, self.files())) else None

    def _pytest(self, only: Sequence[str], replaced: Replaced) -> Report:
        return self._report(["python", "-m", "pytest", "--verbosity=-1", *_OPTIONS, *only], {}, replaced)

    def _unittest(self, files: list[str], replaced: Replaced) -> Report:
        program = {_UNITTEST: Path(__file__).with_name(_UNITTEST).read_bytes()}
        report = self._report(["python", f"$TMPDIR/{_UNITTEST}", f"$TMPDIR/{REPORT}", *files], program, replaced)
        if not (report.results or report.problem) and any(map(self._has_tests, files)):
            return Report({}, "they need pytest, which the project's Python does not have", report.output)
        return report

    def _report(self, argv: list[str], inputs: Mapping[str, bytes], replaced: Replaced) -> Report:
        completed = None if self._declined else self._execute(argv, inputs, replaced, self._seconds)
        self._declined = completed is None
        return self.read(completed, replaced) if completed else Report({}, "running them was not approved")

    def _has_tests(self, path: str) -> bool:
        return (self._root / path).is_file() and b"def test" in (self._root / path).read_bytes()


def file_of(test: str) -> str:
    return test.partition("::")[0]


def is_file(test: str) -> bool:
    return "::" not in test and test != COMMAND


def without_parameters(test: str) -> str:
    return re.sub(r"(?s)(::\w+)\[.*", r"\1", test)


def _results(xml: bytes, paths: list[str]) -> dict[str, Result] | None:
    try:
        cases = list(ElementTree.fromstring(xml).iter("testcase"))
    except ElementTree.ParseError:
        return None
    modules = _by_module(paths)
    results: dict[str, Result] = {}
    for case in cases:
        test = _test_id(case.get("classname", ""), case.get("name", ""), modules)
        found = [Result(_STATUS[tag], _text(part)) for tag in _STATUS for part in case.findall(tag)]
        # A test whose tear-down fails is listed twice.
        if test not in results or results[test].status != "failed":
            results[test] = found[0] if found else Result("passed")
    return results


def _text(part: ElementTree.Element) -> str:
    return part.text or part.get("message", "")


def _by_module(paths: list[str]) -> dict[str, str]:
    """Each file under its dotted name, from the root or from any folder that pytest may take for its root."""
    split = [(path.removesuffix(".py").split("/"), path) for path in paths if path.endswith(".py")]
    partial = {".".join(parts[at:]): path for parts, path in split for at in range(1, len(parts))}
    return partial | {".".join(parts): path for parts, path in split}


def _test_id(owner: str, name: str, modules: Mapping[str, str]) -> str:
    if (whole := f"{owner}.{name}".strip(".")) in modules and not owner.endswith(f".{name}"):
        return modules[whole]
    parts = owner.split(".")
    for size in range(len(parts), 0, -1):
        if path := modules.get(".".join(parts[:size])):
            return "::".join([path, *parts[size:], name])
    return f"{owner}::{name}" if owner else name


def _cause(output: str) -> str:
    """The line of some output that is likeliest to say what went wrong."""
    errors = re.findall(r"(?m)^(?:E +)?((?:[\w.]*(?:Error|Exception)|ERROR)\b.*)", output)
    return (errors or output.strip().splitlines() or [""])[-1].strip()[:200]
