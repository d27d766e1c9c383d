"""Judging a change from the files and the tests, whatever the model claims."""

import re
from contextlib import suppress
from typing import NamedTuple

from python_vibe.agent import scripts, stated
from python_vibe.agent.suite import EVERYTHING, Execute, Report, Suite, whole_report
from python_vibe.agent.task import Tests
from python_vibe.agent.unbound import Cures
from python_vibe.formats import results
from python_vibe.formats.results import Unbound
from python_vibe.project import symbols
from python_vibe.project.imports import names_in, stranded
from python_vibe.project.listing import list_files
from python_vibe.project.rules import is_python, syntax_error
from python_vibe.project.text import decode
from python_vibe.project.workspace import Refused, Workspace
from python_vibe.safety import allowlist
from python_vibe.safety.sandbox import Completed

_SHOWN_OUTPUT = 1500
_REPAIR = re.compile(
    r"\b(?:fix|fail|failure|pass|bug|broke|wrong|repair|green|correct)(?:e?[sdn]|ing|gy)?\b",
    re.IGNORECASE,
)
_ABOUT_NAMES = re.compile(r"NameError|F821|undefined|(?:not|n't) (?:defined|imported)|typo|missp", re.IGNORECASE)


class Verdict(NamedTuple):
    tests: Tests = "not run"
    # Empty if the change stands. Its first line is for the user, and all of it for the model.
    objection: str = ""
    # The same tests fail as before, so another attempt might do better.
    doubtful: bool = False


class Verifier:
    """Lasts for a whole run, since every attempt starts from the same files."""

    def __init__(self, request: str, workspace: Workspace, execute: Execute, try_out: Execute) -> None:
        """`execute` runs the project's tests, and `try_out` a command that may not write."""
        self._request = request
        self._workspace = workspace
        self._suite = Suite(execute)
        self._try_out = try_out
        self._started = False
        self._baseline: Report | None = None
        self._verdicts: dict[object, Verdict] = {}
        self._latest: tuple[object, Report | None] = (None, None)
        self._flaw: tuple[object, str] = (None, "")
        self._unbound: tuple[object, list[Unbound]] = ({}, [])
        self._doubted: object = None

    def after_command(self, argv: list[str], completed: Completed) -> None:
        """The model's own run of the suite stands in for ours, until anything else is written or run."""
        self._latest = self._workspace.edits, whole_report(argv, completed)
        self._flaw = self._workspace.edits, self._flaw_of_run(argv, completed)

    def before_change(self) -> None:
        """Learn which tests fail already, the first time that a change is about to be made.

        Once a command has changed the code it is too late, and every failure will count against the run.
        """
        if not self._started and not any(map(is_python, self._workspace.changed)):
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
            verdict = self._judge(self._run_tests())
            self._verdicts[state] = verdict._replace(objection=verdict.objection or self._missed_example())
        return self._verdicts[state]

    def doubt(self) -> str:
        """What the request suggests is still wrong. That is only a reading, so the same files are doubted once."""
        if self._doubted == (edits := self._workspace.edits):
            return ""
        self._doubted = edits
        return results.undefined(lingering) if (lingering := self.lingering()) else ""

    def lingering(self) -> list[Unbound]:
        """The undefined names that the request complains of, where a changed file still has them."""
        words = set(re.findall(r"\w+", self._request)) if _ABOUT_NAMES.search(self._request) else set()
        unbound, cures = [], Cures(self._workspace)
        for path in self._workspace.changed if words else []:
            before, after = self._sources(path)
            old = words & symbols.undefined(before).keys()
            unbound += cures.of(path, after, {name: at for name, at in symbols.undefined(after).items() if name in old})
        return unbound

    def _undefined_by(self, path: str, cures: Cures) -> list[Unbound]:
        before, after = self._sources(path)
        names = {name: at for name, at in symbols.undefined(after).items() if name not in symbols.undefined(before)}
        lost = frozenset(names_in(before)) if names else frozenset()
        return [*cures.of(path, after, names, lost), *stranded(self._workspace, path, before, after)]

    def _sources(self, path: str) -> tuple[str, str]:
        """A changed Python file's text before the run and now. Nothing for other files."""
        before, after = self._workspace.edits.get(path, (None, None))
        with suppress(Refused):
            if is_python(path):
                return decode(path, before or b""), decode(path, after or b"")
        return "", ""

    def _fault(self) -> str:
        """What is wrong that needs no test to show. A command's writes have passed no check so far."""
        for path in self._workspace.changed:
            before, after = self._sources(path)
            if (error := syntax_error(path, after)) and after and not syntax_error(path, before):
                return f"{path} would not parse: {error}"
        if unbound := self.undefined():
            return results.undefined(unbound)
        edits, flaw = self._flaw
        return flaw if edits == self._workspace.edits else ""

    def _run_tests(self) -> Report | None:
        return self._models_report() or self._suite.run(list_files(self._workspace.root))

    def _models_report(self) -> Report | None:
        edits, report = self._latest
        return report if edits == self._workspace.edits else None

    def _flaw_of_run(self, argv: list[str], completed: Completed) -> str:
        changed = self._workspace.changed
        if (path := argv[-1]) in changed and not completed.output.strip() and allowlist.is_python(argv[0]):
            before, after = self._sources(path)
            if len(argv) == 2 and not before and scripts.is_idle(self._request, path, after):
                return results.idle(path)
        return scripts.crash(completed, changed)

    def _missed_example(self) -> str:
        misses = (stated.broken(self._request, p, *self._sources(p), self._try_out) for p in self._workspace.changed)
        return next(filter(None, misses), "")

    def _judge(self, now: Report | None) -> Verdict:
        before = self._baseline or Report(frozenset(), 0, "")
        if now is None or not (now.passed or now.failing or before.passed or before.failing):
            return Verdict()
        if not now.failing:
            return Verdict("passed") if now.passed else Verdict("failed", "No test passes any more")
        output = results.shortened(now.output, _SHOWN_OUTPUT)
        if broken := now.newly_failing(before):
            return Verdict("failed", f"Tests now fail: {_list(broken)}\n{output}")
        if now.passed < before.passed and EVERYTHING not in now.failing and now.failing >= before.failing:
            return Verdict("failed", f"Fewer tests pass than before\n{output}")
        unimproved = now.passed <= before.passed
        if unfixed := self._asked_for(now.failing, unimproved=unimproved):
            return Verdict("failed", f"Tests still fail: {_list(unfixed)}\n{output}")
        return Verdict("no worse", doubtful=unimproved) if now.ran else Verdict("not run")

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
