"""Effects on the project: each is checked, shown to the supervisor and approved before it happens."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from python_vibe.actions import Finish
from python_vibe.agent import hints, intent
from python_vibe.agent.task import Supervisor, Task
from python_vibe.agent.test_runs import REPORT, Replaced, Suite, file_of
from python_vibe.agent.verdict import Judge
from python_vibe.formats import results
from python_vibe.formats.protocol import Action
from python_vibe.project.commands import Commands
from python_vibe.project.rules import Redundant, is_python, syntax_error
from python_vibe.project.workspace import Blocked, Change, Refused, Workspace
from python_vibe.safety import allowlist, sandbox

_REMOVED_ASSERTION = re.compile(r"(?m)^-\s*(?:assert\b|self\.assert)")
_ADDRESS = re.compile(r"(?<= at 0x)[0-9a-fA-F]{6,16}\b")
_REPORT_NOTICE = re.compile(r"(?m)^-+ generated xml file: .*\n")


class SupervisedTools:
    """What the actions of one run work with."""

    def __init__(self, task: Task, supervisor: Supervisor, *, tuned: bool, trace: str = "") -> None:
        self.task = task
        self.workspace = Workspace(task.root, task.scope, dry_run=task.dry_run, undoable=task.undoable, trace=trace)
        self.commands = Commands(self.workspace, task.run_command)
        self._suite = Suite(self.workspace, self._run_tests, task.test_command)
        self.judge = Judge(task, self.workspace, self._suite)
        self._supervisor = supervisor
        # A tuned model was never taught to decline a task, so its `done` cannot mean that.
        self._may_decline = not tuned
        self._questioned = self._tests_defended = False

    def barred(self) -> tuple[str, ...]:
        """The actions that would be refused now, whatever their fields."""
        if self.task.question:
            return "patch", "edit", "run"
        idle = not (self.judge.declined or self.workspace.changed or (self._questioned and self._may_decline))
        return ("run",) * self.task.dry_run + ("done",) * idle

    def write(self, path: str, text: str) -> str:
        if self.task.question:
            raise Refused(results.READ_ONLY)
        change = self._approved_change(path, text)
        self.workspace.commit(change)
        self.judge.note_written(change.path)
        result = results.written(change.path, hints.left_undefined(self.workspace, self.task.request))
        error = is_python(change.path) and syntax_error(change.path, text)
        return f"{result}\nIt still does not parse: {error}" if error else result

    def run(self, line: str) -> str:
        if self.task.question or self.task.dry_run:
            raise Refused(results.READ_ONLY if self.task.question else results.DRY_RUN)
        try:
            argv = allowlist.to_argv(line, shell=sandbox.available())
        except ValueError as error:
            raise Refused(str(error)) from None
        if not self._may_run(argv):
            raise Refused("Not approved. Go on without that command, or ask the user")
        reporting, testing = self._suite.stands_in(argv), allowlist.runs_tests(argv)
        completed = self._execute(reporting, outputs=[REPORT]) if reporting else self._execute(argv)
        proposal = self.commands.propose(completed.changes)
        if testing:
            proposal.drop_all("a test run changes nothing")
        self.commands.take(proposal, self._approve_changes)
        for write in proposal.writes:
            self.judge.note_written(write.path)
        for path in [] if testing else proposal.refused:
            self.judge.note_missed(Action("edit", {"Path": path}), f"{path}: {proposal.dropped[path]}")
        if not_kept := proposal.not_kept():
            self._supervisor.on_note(not_kept)
        whole = reporting and completed.status in (0, 1) and "stopping after" not in completed.output
        self.judge.note_run(self._suite.read(completed) if whole else None)
        result = results.exited(completed.status, completed.output + "\nTimed out" * completed.timed_out)
        result = "\n".join(filter(None, [result, proposal.kept(), not_kept]))
        failed = testing and completed.status
        hint = hints.after_failed_run(self.workspace, self.task.request, completed.output) if failed else ""
        return f"{result}\n\n{hint}" if hint else result

    def answer(self, question: str) -> str | None:
        return self._supervisor.answer(question)

    def finish(self, summary: str) -> Finish:
        """Send `done` back while there is an objection that the model can meet. With no change, ask only once."""
        verdict = self.judge.verdict(summary)
        if verdict.objection == results.NOTHING_CHANGED and self._may_decline:
            if self._questioned:
                return Finish("no change", summary)
            self._questioned = True
            raise Refused(results.WHY_NO_CHANGE)
        if verdict.objection and not verdict.final:
            raise Refused(verdict.objection)
        return Finish("done", summary)

    def failing_tests(self) -> list[str]:
        """Those that failed when the model last ran them all, if nothing has been written since."""
        return report.having("failed") if (report := self.judge.models_run()) else []

    def start_over(self) -> list[str]:
        """Take back the run's changes. Returns the files left alone because someone else has changed them."""
        self.judge.start_over()
        self._questioned = False
        return self.workspace.revert()

    def _approved_change(self, path: str, text: str) -> Change:
        try:
            change = self.workspace.prepare(path, text)
        except Blocked as blocked:
            try:
                change = self.workspace.prepare(path, text, guarded=False)
            except Refused:
                raise blocked from None
            if not self._supervisor.overrule_guard(change.path, str(blocked), change.diff):
                raise
            self._note_answer(approved=True)
            return change
        if not self._tests_defended and self._changes_an_expectation(change):
            self._tests_defended = True
            raise Redundant(results.CHANGES_TEST)
        if not self.task.dry_run and not self._approve_changes(change.path, change.diff, shrinks=change.shrinks):
            raise Refused(f"Not approved: {results.SHRINKS}" if change.shrinks else results.NOT_APPROVED)
        return change

    def _approve_changes(self, paths: str, diff: str, *, shrinks: bool) -> bool:
        return self._note_answer(approved=self._supervisor.approve_write(paths, diff, shrinks=shrinks))

    def _note_answer(self, *, approved: bool) -> bool:
        """After the first yes, the tests are run on the files as they still are."""
        self.judge.declined = not approved
        if approved:
            self.judge.baseline()
        return approved

    def _changes_an_expectation(self, change: Change) -> bool:
        """Whether the run's first change would be, unasked, to an assertion in a file whose tests have just failed."""
        failed = change.path in map(file_of, self.failing_tests()) and not self.workspace.changed
        asked = intent.wants_tests_changed(self.task.request)
        return failed and not asked and bool(_REMOVED_ASSERTION.search(change.diff))

    def _run_tests(
        self, argv: list[str], inputs: Mapping[str, bytes], replaced: Replaced, timeout: float
    ) -> sandbox.Completed | None:
        when = "after the change" if self.workspace.changed else "first, to learn which of them fail already"
        when = f"with {', '.join(replaced)} as before the change" if replaced else when
        self._supervisor.on_note(f"The project's tests are run {when}.")
        if not self._may_run(argv):
            return None
        return self._execute(argv, timeout=timeout, inputs=inputs, outputs=[REPORT], replaced=replaced)

    def _may_run(self, argv: list[str]) -> bool:
        return self._supervisor.approve_command(argv, sandboxed=sandbox.available())

    def _execute(self, argv: list[str], **options: Any) -> sandbox.Completed:
        """Run a command. Its output and report come back without what differs from run to run."""
        completed = self.commands.run(argv, **options)
        outputs = {
            name: self._steady(data.decode(errors="replace")).encode() for name, data in completed.outputs.items()
        }
        return replace(completed, output=_REPORT_NOTICE.sub("", self._steady(completed.output)), outputs=outputs)

    def _steady(self, text: str) -> str:
        """Text without the root's path and objects' addresses."""
        root = self.workspace.root
        return _ADDRESS.sub("", text.replace(f"{root}{os.sep}", "").replace(str(root), "."))
