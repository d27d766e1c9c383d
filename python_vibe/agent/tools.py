"""Effects on the project: each is checked, shown to the supervisor and approved before it happens."""

import os
import re
from dataclasses import replace

from python_vibe.actions import Finish
from python_vibe.agent import failures
from python_vibe.agent.doubts import Doubts
from python_vibe.agent.task import Supervisor, Task
from python_vibe.agent.verify import Verdict, Verifier
from python_vibe.formats import results
from python_vibe.formats.corrections import corrects_nothing
from python_vibe.project.commands import Commands
from python_vibe.project.rules import is_python, syntax_error
from python_vibe.project.workspace import Blocked, Change, Refused, Workspace
from python_vibe.safety import allowlist, sandbox

TEST_SECONDS = 600
_REMOVED_ASSERTION = re.compile(r"(?m)^-\s*(?:assert\b|self\.assert)")
_ADDRESS = re.compile(r"(?<= at 0x)[0-9a-fA-F]{6,16}\b")


class SupervisedTools:
    def __init__(self, task: Task, supervisor: Supervisor, *, tuned: bool, trace: str = "") -> None:
        """A doubt may be a misreading, so a model may overrule it. Not a `tuned` one, which always would."""
        self.workspace = Workspace(task.root, task.scope, dry_run=task.dry_run, undoable=task.undoable, trace=trace)
        self.commands = Commands(self.workspace, task.run_command)
        self.verifier = Verifier(task.request, self.workspace, self._run_tests, task.test_command)
        self._doubts = Doubts(task.request, self.workspace, self._run_read_only)
        self.tuned = tuned
        self.declined = False
        self.task = task
        self._supervisor = supervisor
        self._tests_defended = self._questioned = False

    def barred(self) -> tuple[str, ...]:
        """The actions that would be refused now, whatever their fields."""
        if self.task.question:
            return "patch", "edit", "run"
        idle = not self.declined and not self.workspace.changed
        return ("run",) * self.task.dry_run + ("done",) * idle

    def write(self, path: str, text: str) -> str:
        if self.task.question:
            raise Refused(results.READ_ONLY)
        try:
            change, approved = self.workspace.prepare(path, text), self.task.dry_run
        except Blocked as blocked:
            change, approved = self.workspace.prepare(path, text, guarded=False), True
            if not self._supervisor.overrule_guard(change.path, str(blocked), change.diff):
                raise
            self.declined = False
            self.verifier.before_change()
        if not self._tests_defended and self._bends_a_test(change):
            self._tests_defended = True
            raise Refused(results.CHANGES_TEST)
        if not approved and not self._approve_changes(change.path, change.diff, shrinks=change.shrinks):
            raise Refused("Not approved" + (f": {results.SHRINKS}" if change.shrinks else ""))
        self.workspace.commit(change)
        result = results.written(change.path, [*self.verifier.undefined(), *self._doubts.lingering()])
        error = is_python(change.path) and syntax_error(change.path, text)
        return f"{result}\nIt still does not parse: {error}" if error else result

    def run(self, line: str) -> str:
        if self.task.question or self.task.dry_run:
            raise Refused(results.READ_ONLY if self.task.question else "Commands do not run in a dry run")
        try:
            argv = allowlist.to_argv(line, shell=sandbox.available())
        except ValueError as error:
            raise Refused(str(error)) from None
        if not self._approved(argv):
            raise Refused("Not approved")
        completed, testing = self._execute(argv), allowlist.runs_tests(argv)
        proposal = self.commands.propose(completed.changes)
        if testing:
            proposal.drop_all("a test run changes nothing")
        self.commands.take(proposal, self._approve_changes)
        if not_kept := proposal.not_kept():
            self._supervisor.on_note(not_kept)
        self.verifier.after_command(argv, completed)
        self._doubts.after_command(argv, completed)
        result = results.exited(completed.status, completed.output + ("\nTimed out" if completed.timed_out else ""))
        result = "\n".join(filter(None, [result, proposal.kept(), not_kept]))
        aid = failures.aid(self.workspace, self.task.request, completed.output) if testing and completed.status else ""
        return f"{result}\n\n{aid}" if aid else result

    def go_on(self, steps: int) -> bool:
        return self._supervisor.go_on(steps)

    def answer(self, question: str) -> str | None:
        return self._supervisor.answer(question)

    def verify(self, summary: str) -> Finish:
        """A model whose write was declined may stop: sending it back would only ask the user again."""
        if self.task.question and corrects_nothing(summary):
            raise Refused(results.CORRECTS_NOTHING)
        if self.task.question or self.declined:
            return Finish("done", summary)
        if not self.workspace.changed and not self.tuned:
            if self._questioned:
                return Finish("no change", summary)
            self._questioned = True
        if objection := self.verdict().objection or self._doubts.new():
            raise Refused(objection)
        return Finish("done", summary)

    def verdict(self) -> Verdict:
        verdict = self.verifier.verdict()
        return verdict._replace(objection=self._doubts.standing()) if self.tuned and not verdict.objection else verdict

    def is_repaired(self) -> bool:
        return bool(self.workspace.changed) and not self.declined and self.verifier.verdict().repaired

    def _approve_changes(self, paths: str, diff: str, *, shrinks: bool) -> bool:
        """Ask the user. After a yes, the tests are run on the files as they still are."""
        self.declined = not self._supervisor.approve_write(paths, diff, shrinks=shrinks)
        if not self.declined:
            self.verifier.before_change()
        return not self.declined

    def _bends_a_test(self, change: Change) -> bool:
        """Whether the run's first change would be to an assertion in a file whose tests have just failed."""
        failed = any(test.partition("::")[0] == change.path for test in self.verifier.failing)
        return failed and not self.workspace.changed and bool(_REMOVED_ASSERTION.search(change.diff))

    def _run_read_only(self, argv: list[str]) -> sandbox.Completed | None:
        if self.task.dry_run or not sandbox.available() or not self._approved(argv):
            return None
        return self._execute(argv)

    def _run_tests(self, argv: list[str]) -> sandbox.Completed | None:
        if self.task.dry_run:
            return None
        when = "after the change" if self.workspace.changed else "first, to learn which of them fail already"
        self._supervisor.on_note(f"The project's tests are run {when}.")
        if not self._approved(argv):
            return None
        return self._execute(argv, timeout=TEST_SECONDS)

    def _approved(self, argv: list[str]) -> bool:
        return self._supervisor.approve_command(argv, sandboxed=sandbox.available())

    def _execute(self, argv: list[str], timeout: float = sandbox.TIMEOUT_SECONDS) -> sandbox.Completed:
        """The output comes back without what differs from run to run: the root's path and objects' addresses."""
        root = self.workspace.root
        completed = self.commands.run(argv, timeout=timeout)
        output = completed.output.replace(f"{root}{os.sep}", "").replace(str(root), ".")
        return replace(completed, output=_ADDRESS.sub("", output))
