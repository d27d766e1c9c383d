"""Judging a change from the files and the tests, whatever the model claims."""

import re
from typing import NamedTuple

from python_vibe.agent.suite import EVERYTHING, Execute, Report, Suite, whole_report
from python_vibe.agent.task import Tests
from python_vibe.agent.unbound import Cures
from python_vibe.formats import results
from python_vibe.formats.results import Unbound
from python_vibe.project import symbols
from python_vibe.project.imports import names_in, stranded
from python_vibe.project.listing import list_files
from python_vibe.project.rules import syntax_error
from python_vibe.project.workspace import Workspace
from python_vibe.safety.sandbox import Completed

_SHOWN_OUTPUT = 1500
_REPAIR = re.compile(
    r"\b(?:fix|fail|failure|pass|bug|broke|wrong|repair|green|correct)(?:e?[sdn]|ing|gy)?\b",
    re.IGNORECASE,
)


class Verdict(NamedTuple):
    tests: Tests = "not run"
    # Empty if the change stands. Its first line is for the user, and all of it for the model.
    objection: str = ""
    # The same tests fail as before, so another attempt might do better.
    doubtful: bool = False
    # Tests that failed before the change now pass.
    repaired: bool = False


class Verifier:
    """Lasts for a whole run, since every attempt starts from the same files."""

    def __init__(self, request: str, workspace: Workspace, execute: Execute, command: str = "") -> None:
        self._request = request
        self._workspace = workspace
        self._suite = Suite(execute, command)
        self._started = False
        self._baseline: Report | None = None
        self._verdicts: dict[object, Verdict] = {}
        self._latest: tuple[object, Report | None] = (None, None)
        self._unbound: tuple[object, list[Unbound]] = ({}, [])

    def after_command(self, argv: list[str], completed: Completed) -> None:
        """The model's own run of the suite stands in for ours, until anything else is written or run."""
        self._latest = self._workspace.edits, whole_report(argv, completed)

    def before_change(self) -> None:
        """Learn which tests fail already, the first time that a change is about to be made."""
        if not self._started:
            self._started = True
            self._baseline = self._run_tests()

    @property
    def failing(self) -> frozenset[str]:
        """The tests that failed when the model last ran the suite, if nothing has been written since."""
        return report.failing if (report := self._models_report()) else frozenset()

    def undefined(self) -> list[Unbound]:
        """Names that this run has left undefined, in the files that it changed and in those that import from them."""
        if self._unbound[0] != (edits := self._workspace.edits):
            cures = Cures(self._workspace)
            self._unbound = edits, [unbound for path in edits for unbound in self._undefined_by(path, cures)]
        return self._unbound[1]

    def verdict(self) -> Verdict:
        edits = self._workspace.edits
        if not edits:
            return Verdict(objection=results.NOTHING_CHANGED)
        if fault := self._fault():
            return Verdict(objection=fault)
        state = tuple(edits.items())
        if state not in self._verdicts:
            self._verdicts[state] = self._judge(self._run_tests())
        return self._verdicts[state]

    def _undefined_by(self, path: str, cures: Cures) -> list[Unbound]:
        before, after = self._workspace.sources(path)
        names = {name: at for name, at in symbols.undefined(after).items() if name not in symbols.undefined(before)}
        lost = frozenset(names_in(before)) if names else frozenset()
        return [*cures.of(path, after, names, lost), *stranded(self._workspace, path, before, after)]

    def _fault(self) -> str:
        """What is wrong that needs no test to show. A file that did not parse may have been only half mended."""
        for path in self._workspace.changed:
            _, after = self._workspace.sources(path)
            if (error := syntax_error(path, after)) and after:
                return f"{path} would not parse: {error}"
        return results.undefined(unbound) if (unbound := self.undefined()) else ""

    def _run_tests(self) -> Report | None:
        return self._models_report() or self._suite.run(list_files(self._workspace.root))

    def _models_report(self) -> Report | None:
        edits, report = self._latest
        return report if edits == self._workspace.edits else None

    def _judge(self, now: Report | None) -> Verdict:
        before = self._baseline or Report(frozenset(), 0, "")
        if now is None or not (now.passed or now.failing or before.passed or before.failing):
            return Verdict()
        repaired = now.failing < before.failing and now.passed > before.passed
        if not now.failing:
            return Verdict("passed", repaired=repaired) if now.passed else Verdict("failed", "No test passes any more")
        output = results.shortened(now.output, _SHOWN_OUTPUT)
        if broken := now.newly_failing(before):
            return Verdict("failed", f"Tests now fail: {_list(broken)}\n{output}")
        if now.passed < before.passed and EVERYTHING not in now.failing and now.failing >= before.failing:
            return Verdict("failed", f"Fewer tests pass than before\n{output}")
        unimproved = now.passed <= before.passed
        if unfixed := self._asked_for(now.failing, unimproved=unimproved):
            return Verdict("failed", f"Tests still fail: {_list(unfixed)}\n{output}")
        return Verdict("no worse", doubtful=unimproved, repaired=repaired) if now.ran else Verdict("not run")

    def _asked_for(self, failing: frozenset[str], *, unimproved: bool) -> list[str]:
        """The failing tests that the request was to repair: by their names or subjects, or as "the tests"."""
        if not _REPAIR.search(self._request):
            return []
        words = set(re.findall(r"\w+", self._request.lower()))
        names = {test: re.split(r"::|/", test.partition("[")[0])[-1].lower().removesuffix(".py") for test in failing}
        if named := sorted(test for test, name in names.items() if name in words):
            return named
        if not unimproved:
            return []
        subjects = {word for word in words if len(word) > 2 and word not in ("the", "and", "for", "fix")}
        about = [test for test, name in names.items() if any(f"{name}_".startswith(f"test_{s}_") for s in subjects)]
        return sorted(failing if words & {"test", "tests", "suite"} else about)


def _list(tests: list[str]) -> str:
    return ", ".join(test or "the test run did not finish" for test in tests[:5]) + (", ..." if len(tests) > 5 else "")
