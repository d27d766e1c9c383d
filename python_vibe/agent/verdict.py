"""The one place that decides success: from the files and each test's result, whatever the model claims."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import NamedTuple

from python_vibe.agent import hints, intent
from python_vibe.agent.task import Task, Tests
from python_vibe.agent.test_runs import COMMAND, Report, Suite, file_of, is_file, without_parameters
from python_vibe.formats import results
from python_vibe.formats.corrections import corrects_nothing
from python_vibe.formats.protocol import Action
from python_vibe.project import symbols
from python_vibe.project.imports import names_in
from python_vibe.project.listing import list_files
from python_vibe.project.rules import Refused, is_python, is_test_file, serves_tests, syntax_error
from python_vibe.project.text import lines_of
from python_vibe.project.workspace import Workspace

# Stands for every test when the run did not get as far as naming any.
ALL_TESTS = "the tests"
_TEST_SETTINGS = ("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini")
_PROSE_FILES = (".md", ".rst")
_CITATION = re.compile(
    r"(?<![\w./:@*-])((?:[\w.-]{1,80}/){0,20}[\w-][\w.-]{0,80}\.(?:pyi?|md|rst|toml|cfg|ini|ya?ml))\b(?![.(]\w)"
    r"(?:`?(?::|,? \(?(?:at |on )?lines? )(\d{1,9}))?"
)
# A sentence with one of these may speak of a file without claiming that it exists.
_NO_CLAIM = re.compile(r"\b(?:no|not|missing|create|new|add a|could|would|should|if|such as|example)\b|n't", re.I)


class Verdict(NamedTuple):
    tests: Tests = "not run"
    # Empty for a success. Its first line is for the user, and all of it for the model.
    objection: str = ""
    # The model cannot meet the objection, so it is not sent back.
    final: bool = False
    # The same tests fail as before, so another attempt might do better.
    doubtful: bool = False
    # Tests that failed before the change now pass.
    repaired: bool = False
    # For the model: the tests that the request may be about and that still fail, though that is no objection.
    remaining: str = ""


class Judge:
    """Gathers a run's evidence and judges it. It lasts for the run, since every attempt starts from the same files."""

    def __init__(self, task: Task, workspace: Workspace, suite: Suite) -> None:
        # Whether the user declined the last write.
        self.declined = False
        self._task, self._request, self._workspace, self._suite = task, task.request, workspace, suite
        self._before: Report | None = None
        self._models_run: tuple[object, Report | None] = (None, None)
        self._verdicts: dict[object, Verdict] = {}
        # Writes that failed, each with its error.
        self._missed: list[tuple[Action, str]] = []

    def baseline(self) -> Report:
        """The tests' results before any change. The first call must come before one."""
        if self._before is None:
            self._before = Report() if self._task.dry_run else self.models_run() or self._suite.run()
            self._suite.limit_by(self._before)
        return self._before

    def note_run(self, report: Report | None) -> None:
        """Call after each command of the model's. Its run of all the tests stands in for ours."""
        self._models_run = self._workspace.edits, report

    def models_run(self) -> Report | None:
        edits, report = self._models_run
        return report if edits == self._workspace.edits else None

    def note_missed(self, write: Action, error: str) -> None:
        self._missed.append((write, error))

    def note_written(self, path: str) -> None:
        self._missed = [(write, error) for write, error in self._missed if not self._makes_good(path, write)]

    def start_over(self) -> None:
        self._missed = []

    def to_repair(self) -> list[str]:
        """The tests that failed at the start and that the request is about."""
        before = self.baseline()
        crashed = [ALL_TESTS] if before.problem and before.output else []
        return intent.to_repair(self._request, before.having("failed") or crashed)[0]

    def verdict(self, answer: str = "") -> Verdict:
        if self._task.question:
            return Verdict(objection=_fault_in_answer(self._workspace, self._request, answer))
        if self.declined:
            return Verdict(objection="The change was not approved", final=True)
        if not (edits := self._workspace.edits):
            return Verdict(objection=results.NOTHING_CHANGED)
        if fault := _fault_in_code(self._workspace, self._request):
            return Verdict(objection=fault)
        if (state := tuple(edits.items())) not in self._verdicts:
            self._verdicts[state] = Verdict() if self._task.dry_run else self._tested()
        verdict = self._verdicts[state]
        return verdict._replace(objection=verdict.objection or self._not_made_good(repaired=verdict.repaired))

    def _tested(self) -> Verdict:
        """The tests that the change can affect go first, and the rest only if those leave no objection."""
        before, now = self.baseline(), self.models_run()
        if now is None:
            affected = [] if self._suite.command else self._affected(before)
            if 0 < len(affected) < len(self._suite.files()):
                part = {test: result for test, result in before.results.items() if file_of(test) in affected}
                if objection := self._red_tests(Report(part), self._suite.run(affected), whole=False):
                    return Verdict("failed", objection)
            now = self._suite.run()
        if not (now.ran or before.ran):
            return self._untested(now.why_not_run())
        if objection := self._red_tests(before, now, whole=True) or self._evaded_tests(before, now):
            return Verdict("failed", objection)
        if unloaded := [test for test in now.having("failed") if is_file(test) and test in self._affected(before)]:
            return self._untested(now.why_not_run(unloaded))
        repaired = any(before.status(test) == "failed" for test in now.having("passed"))
        repaired |= bool(before.problem or before.status(COMMAND) == "failed") and not now.having("failed")
        if not now.having("failed"):
            return Verdict("passed" if now.ran else "not run", repaired=repaired)
        if not repaired and _only_comments_changed(self._workspace):
            return Verdict("failed", _listed("Only comments changed, and tests still fail", now.having("failed"), now))
        left = [test for test in self.to_repair() if test in now.having("failed")]
        remaining = _listed("Some are repaired, and these still fail", left, now) if left else ""
        doubtful = not repaired and not self._asked_to_fail(now)
        return Verdict("no worse", doubtful=doubtful, repaired=repaired, remaining=remaining)

    def _untested(self, cause: str) -> Verdict:
        if not cause or all(path.lower().endswith(_PROSE_FILES) for path in self._workspace.changed):
            return Verdict()
        ours = bool(self.to_repair()) or not self.baseline().why_not_run()
        return Verdict(objection=f"The tests could not run: {cause}", final=not ours)

    def _affected(self, before: Report) -> list[str]:
        """The test files that changed, that are to be repaired, or that name a changed module."""
        changed = [PurePosixPath(path) for path in self._workspace.changed if is_python(path)]
        modules = {path.parent.name if path.stem == "__init__" else path.stem for path in changed}
        sure = {*self._workspace.changed, *map(file_of, self.to_repair())}
        known = sure | set(map(file_of, before.results))
        return [
            path
            for path, data in self._workspace.scan(path for path in self._suite.files() if path in known)
            if path in sure or modules.intersection(re.findall(r"\w+", data.decode(errors="replace")))
        ]

    def _red_tests(self, before: Report, now: Report, *, whole: bool) -> str:
        """The objection to tests that the change broke, or that it was to repair."""
        if now.problem:
            return f"The tests could not run: {now.problem}\n{hints.shortened(now.output)}".strip() if whole else ""
        failing = now.having("failed")
        # A failure that could not show before, since nothing ran, is not the change's doing.
        broken = [test for test in failing if before.status(test) != "failed" and not self.baseline().problem]
        if broken := [test for test in broken if test not in self._asked_to_fail(now)]:
            return _listed("Tests now fail", broken, now)
        unfixed, named = intent.to_repair(self._request, failing)
        improved = any(before.status(test) == "failed" for test in now.having("passed"))
        # Asked to fix "the tests" or one subject, a change that repairs some may have done all that was meant.
        if unfixed and (named or (whole and not improved)):
            return _listed("Tests still fail", unfixed, now)
        return ""

    def _asked_to_fail(self, now: Report) -> list[str]:
        """The new failing tests of a request for one, as long as the code under test is as it was."""
        if intent.wants_failing_test(self._request) and all(map(serves_tests, self._workspace.changed)):
            return [test for test in now.having("failed") if not is_file(test) and test not in self.baseline().results]
        return []

    def _evaded_tests(self, before: Report, now: Report) -> str:
        """The objection to a test that was skipped, deleted or weakened, and that would fail as it was."""
        if intent.wants_tests_changed(self._request):
            return ""
        edits = self._workspace.edits
        originals = {path: old for path, (old, _) in edits.items() if _shapes_tests(path, old)}
        old_tests = self._suite.run(replaced=originals) if originals else now
        ran, would_pass, would_fail = _names(now, "passed", "failed"), *(_names(old_tests, s) for s in _RAN)
        suspects = [
            test
            for test in _names(before, *_RAN)
            if (test in would_fail or test not in would_pass)
            and test not in _names(now, "failed")
            and (is_test_file(file_of(test)) or test in would_fail)
            and not self._went_with_its_feature(test, before)
            and not self._was_moved(test, before, now)
        ]
        lost = [test for test in suspects if test not in ran and test != COMMAND and not _was_unloaded(test, ran)]
        if lost:
            return _listed("Tests were skipped or removed", lost) + "\nPut them back, and fix the code"
        weakened = self._weakened([test for test in suspects if originals and not is_file(test)], before)
        return (_listed("Tests were weakened", weakened) + "\nPut them back, and fix the code") if weakened else ""

    def _weakened(self, passing: list[str], before: Report) -> list[str]:
        """Of the tests that pass only as they are now written, those that no longer check what they did.

        A test that follows a change of behaviour fails on the old code, so one that passes there too was weakened.
        """
        weakened = []
        if failed := _names(before, "failed").keys() & passing:
            weakened = [test for test in passing if test in failed and not self._only_mended(test, before)]
        if updated := [test for test in passing if test not in failed and len(set(self._definitions(test))) > 1]:
            old_code = {path: old for path, (old, _) in self._workspace.edits.items() if not serves_tests(path)}
            report = self._suite.run(replaced=old_code)
            weakened += [t for t in updated if t in _names(report, "passed") and t not in _names(report, "failed")]
        return weakened

    def _only_mended(self, test: str, before: Report) -> bool:
        """Whether a test failed of a slip of its own, such as a missing import, and still checks as much."""
        outputs = [result.output for name, result in before.results.items() if without_parameters(name) == test]
        old, new = self._definitions(test)
        slipped = re.search(
            r"(?m)^(?:E +)?(?:Name|Import|ModuleNotFound)Error|fixture '\w+' not found", "".join(outputs)
        )
        checks = [len(re.findall(r"\bassert|\braises\b", text)) for text in (old, new)]
        return bool(slipped) and checks[1] >= checks[0]

    def _was_moved(self, test: str, before: Report, now: Report) -> bool:
        """Whether a test that passed has left its file, and passes under the same name in another."""
        if test in _names(before, "failed") or self._definitions(test)[1]:
            return False
        arrived = _names(now, "passed").keys() - _names(before, *_RAN).keys()
        return test.partition("::")[2] in {other.partition("::")[2] for other in arrived}

    def _went_with_its_feature(self, test: str, before: Report) -> bool:
        """Whether a test used a name that the code has lost on request."""
        gone: set[str] = set()
        for path in self._workspace.changed:
            if not serves_tests(path):
                old, new = self._workspace.sources(path)
                gone |= {symbol.name for symbol in symbols.symbols(old)} - names_in(new)
        removal = intent.wants_removal(self._request)
        asked = gone if removal else gone.intersection(re.findall(r"\w+", self._request))
        if removal and test not in _names(before, "failed") and not self._definitions(test)[1]:
            return not all(map(serves_tests, self._workspace.changed))
        return bool(asked.intersection(re.findall(r"\w+", self._definitions(test)[0])))

    def _definitions(self, test: str) -> tuple[str, str]:
        """A test's source before the run and now. A file that the run has not changed counts as the same."""
        if file_of(test) not in self._workspace.edits:
            return test, test
        old, new = (_definition(text, test) for text in self._workspace.sources(file_of(test)))
        return old, new

    def _makes_good(self, written: str, missed: Action) -> bool:
        """Whether a write is to the same file or, after a patch of a file that does not exist, to one of its type."""
        path = missed.fields["Path"]
        with suppress(Refused):
            path = self._workspace.relative(path)
            if missed.name == "patch" and not self._workspace.is_file(path):
                return PurePosixPath(path).suffix == PurePosixPath(written).suffix
        return path == written

    def _not_made_good(self, *, repaired: bool) -> str:
        """The objection to a write that failed, unless its text is there after all or the tests show it needless."""
        texts = [(new or b"").decode(errors="replace").split() for _, new in self._workspace.edits.values()]
        for write, error in self._missed:
            path, new = write.fields["Path"], write.fields.get("Replace") or write.fields.get("Content", "")
            present = new.strip() and any(" ".join(new.split()) in " ".join(words) for words in texts)
            is_needless = repaired and is_python(path) and (path in self._workspace.edits or path not in self._request)
            if not (present or is_needless):
                return f"The change to {path} was never made\n{error}"
        return ""


_RAN = ("passed", "failed")


def _names(report: Report, *statuses: str) -> dict[str, None]:
    """The tests with one of these statuses, in order. Parameters are left out, since a change may rename them."""
    return {without_parameters(test): None for test, result in report.results.items() if result.status in statuses}


def _was_unloaded(test: str, ran: dict[str, None]) -> bool:
    """Whether this is a file or class that failed as a whole, and whose tests now run."""
    return any(other.startswith(f"{test}::") for other in ran)


def _shapes_tests(path: str, old: bytes | None) -> bool:
    """Whether a change to this file can alter what the old tests check. A new file of tests cannot."""
    settings = PurePosixPath(path).name in _TEST_SETTINGS
    return settings or (serves_tests(path) and not (old is None and is_test_file(path)))


def _definition(text: str, test: str) -> str:
    if is_file(test):
        return text
    *_, owner, name = ["", *test.split("::")[1:]]
    found = (symbol for symbol in symbols.symbols(text) if (symbol.owner, symbol.name) == (owner, name))
    return "\n".join(line for symbol in found for line in lines_of(text)[symbol.first - 1 : symbol.last])


def _listed(heading: str, tests: Sequence[str], report: Report | None = None) -> str:
    """An objection that names some tests, with the first one's output if there is a `report`."""
    names = ", ".join(dict.fromkeys(map(without_parameters, tests[:5]))) + ", ..." * (len(tests) > 5)
    return f"{heading}: {names}" + (f"\n{hints.shortened(report.results[tests[0]].output)}" if report else "")


def _fault_in_code(workspace: Workspace, request: str) -> str:
    """What is wrong that needs no test to show. A file that did not parse may have been only half mended."""
    for path in workspace.changed:
        _, after = workspace.sources(path)
        if (error := syntax_error(path, after)) and after:
            return f"{path} would not parse: {error}"
    return results.undefined(names) if (names := hints.left_undefined(workspace, request)) else ""


def _only_comments_changed(workspace: Workspace) -> bool:
    code = [path for path in workspace.changed if not path.lower().endswith(_PROSE_FILES)]
    return bool(code) and all(is_python(path) and len(set(map(_code, workspace.sources(path)))) == 1 for path in code)


def _code(text: str) -> str:
    """What a file does, without its comments, docstrings and layout."""
    if symbols.parsed(text) is None:
        return text
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [
                part for part in body if not (isinstance(part, ast.Expr) and isinstance(part.value, ast.Constant))
            ]
    return ast.dump(tree)


def _fault_in_answer(workspace: Workspace, request: str, answer: str) -> str:
    if not answer.strip():
        return "The model gave no answer"
    if corrects_nothing(answer):
        return results.CORRECTS_NOTHING
    return next(_false_citations(workspace, request, answer), "")


def _false_citations(workspace: Workspace, request: str, answer: str) -> Iterator[str]:
    """A file may be cited by the end of its path, after a slash or a space.

    Without a line, it may also be one that the project speaks of."""
    prose = re.sub(r"(?s)```.*?```", "", answer).replace(f"{workspace.root}/", "")
    sentences = [sentence for sentence in re.split(r"[.!?]\s|\n", prose) if _CITATION.search(sentence)]
    paths = list_files(workspace.root) if sentences else []
    for sentence in sentences:
        for cited, line in _CITATION.findall(sentence):
            files = [path for path in paths if f"/{path}".replace(" ", "/").endswith(f"/{cited.removeprefix('./')}")]
            if files and line:
                length = max((len(data.splitlines()) for _, data in workspace.scan(files)), default=int(line))
                if int(line) > length:
                    yield f"{cited} has no line {line}\nIt has {length} lines. Read it, and answer again"
            elif not (files or workspace.is_file(cited)):
                spoken_of = cited in request or any(cited.encode() in data for _, data in workspace.scan(paths))
                if line or not (spoken_of or _NO_CLAIM.search(sentence)):
                    yield f"{cited} does not exist\nFind the file with glob or locate, and answer again"
