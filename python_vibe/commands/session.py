"""What the commands that use a model share: the project, the engine, the screen and the log."""

import re
import shlex
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path

from python_vibe.agent.log import new_trace
from python_vibe.agent.loop import run_task
from python_vibe.agent.task import Outcome, Task
from python_vibe.commands.logs import keep_log
from python_vibe.commands.screen import Screen
from python_vibe.commands.supervisor import TerminalSupervisor
from python_vibe.drafting import guarded_draft
from python_vibe.engines import open_engine
from python_vibe.engines.base import Engine, Reply
from python_vibe.errors import UsageError, UserError
from python_vibe.formats.prompt import Turn
from python_vibe.formats.trace import Message, Trace
from python_vibe.project.attach import attachments
from python_vibe.project.shelves import exclusive
from python_vibe.project.workspace import Workspace
from python_vibe.safety import allowlist, sandbox
from python_vibe.safety.guard import Violation
from python_vibe.settings import load_settings

_TESTS = {
    "passed": "The tests pass.",
    "failed": "The tests fail.",
    "no worse": "Some tests fail, as they did before.",
    "not run": "No tests were run.",
}
_AUXILIARY = "(?:is|are|was|were|does|did)"
# One sentence that asks. "Can you rename it?", "why not cache it?" and "when it is empty, return 0" ask for a change.
_QUESTION = re.compile(
    rf"(?:what|where|which|who|why|when|how|{_AUXILIARY})\b(?! (?:about|not|don't)\b)(?:[^?.;\n]|\.(?=\w))*+\?"
    rf"|(?:(?:what|where|who|why|how)(?: {_AUXILIARY}|'s)|explain|describe) "
    r"(?:(?! and | then )[^?.,;:\n]|[.:](?=\w))*+\.?",
    re.IGNORECASE,
)


class Session:
    def __init__(self, args: Namespace) -> None:
        self.args = args
        self.settings = load_settings(
            model=args.model, base_url=args.base_url, context_size=args.context_size, test_command=args.test_command
        )
        self.screen = Screen()
        self.root = self.workspace().root

    @cached_property
    def engine(self) -> Engine:
        return self._open(self.settings.model)

    def switch_model(self, model: str) -> None:
        """The old model is closed only once the new one is open."""
        old, self.engine = self.engine, self._open(model)
        old.close()

    def _open(self, model: str) -> Engine:
        self.screen.wait(f"opening {model}")
        engine = open_engine(model, base_url=self.settings.base_url, context_size=self.settings.context_size)
        self.screen.settle()
        return engine

    def workspace(self, trace: str = "") -> Workspace:
        """A new one is a new run for `undo`, which marks the log whose id is `trace`."""
        return Workspace(self.args.root, self.args.scope, dry_run=self.args.dry_run, trace=trace)

    @property
    def undo_command(self) -> str:
        """What to type, where the user is now, to take back the latest run."""
        if self.args.command == "chat":
            return "/undo"
        return "python-vibe undo" + ("" if self.root == Path.cwd() else f" --root {shlex.quote(str(self.root))}")

    @property
    def way_back(self) -> str:
        return f"`{self.undo_command}` takes that back."

    def test_argv(self, arguments: Sequence[str] = ()) -> list[str]:
        """The test command that is set, under the rules of any other command. Empty if none is set."""
        if not (line := self.settings.test_command.strip()):
            return []
        try:
            return allowlist.to_argv(f"{line} {shlex.join(arguments)}".rstrip(), shell=sandbox.available())
        except ValueError as error:
            raise UsageError(f"the test command cannot be run. {error}.") from None

    def supervisor(self) -> TerminalSupervisor:
        return TerminalSupervisor(self.screen, yes=self.args.yes)

    def changing(self) -> AbstractContextManager[None]:
        """Take turns with other commands, so that each run's checks and undo concern its own changes alone."""

        def tell() -> None:
            self.screen.say(f"Another command is changing {self.root}. Waiting for it to finish.", "yellow")
            self.screen.wait("waiting")

        return nullcontext() if self.args.dry_run else exclusive(self.root, tell)

    def refuse_in_dry_run(self) -> None:
        if self.args.dry_run:
            raise UserError("a dry run writes and runs nothing. Start again without --dry-run.")

    def with_attachments(self, text: str) -> str:
        return "\n\n".join([text, *attachments(self.workspace(), text)])

    def perform(
        self,
        request: str,
        supervisor: TerminalSupervisor,
        *,
        question: bool = False,
        context: str = "",
        earlier: Sequence[Message] = (),
    ) -> tuple[Outcome, Path | None]:
        """Run a task. Returns its outcome and its log."""
        args, engine = self.args, self.engine
        tests = self.settings.test_command.strip() if not question and self.test_argv() else ""
        task = Task(
            request,
            self.root,
            args.scope,
            question,
            args.dry_run,
            args.max_steps,
            args.attempts,
            context=context,
            earlier=earlier,
            test_command=tests,
        )
        try:
            with nullcontext() if question else self.changing():
                self.screen.wait("thinking")
                outcome = run_task(task, engine, supervisor)
        finally:
            self.screen.settle()
            if supervisor.aborted and supervisor.aborted.changed and not args.dry_run:
                self.screen.say(f"Changed so far: {', '.join(supervisor.aborted.changed)}. {self.way_back}")
        return outcome, keep_log(outcome.trace)

    def verdict(self, outcome: Outcome) -> list[str]:
        """Why a run is not done, if it is not, and then what it changed, if anything."""
        lines = [] if outcome.success else [f"Not done. {outcome.reason.rstrip('.')}."]
        if outcome.stop == "no change":
            lines = [f"Not done. The model says that nothing needs changing: {outcome.summary}"]
        if not (files := ", ".join(outcome.changed)):
            return lines
        if self.args.dry_run:
            return [*lines, f"Dry run: {files} would change. Nothing was written or run."]
        return [*lines, f"{'Changed' if outcome.success else 'It left changes in'} {files}. {_TESTS[outcome.tests]}"]

    def report(self, outcome: Outcome) -> None:
        screen, written = self.screen, bool(outcome.changed) and not self.args.dry_run
        if self.args.dry_run and outcome.diff:
            screen.diff(outcome.diff, as_result=True)
        elif outcome.words and outcome.stop != "no change":
            screen.result(outcome.words)
        lines = self.verdict(outcome)
        if not outcome.success:
            screen.say(lines.pop(0), "bold yellow" if outcome.stop == "no change" else "bold red")
        for line in lines:
            if written and not outcome.success:
                screen.say(f"{line} {self.way_back}", "bold")
            else:
                screen.say(line, "bold green" if written else "bold")

    def draft(self, turns: list[Turn], *, script: bool = False) -> Reply:
        def on_retry(violations: list[Violation]) -> None:
            self.screen.say(f"Blocked: {'; '.join(map(str, violations))}. Trying once more.", "yellow")
            self.screen.wait("thinking")

        engine = self.engine
        self.screen.wait("thinking")
        try:
            return guarded_draft(engine, turns, script=script, on_text=self.screen.preview, on_retry=on_retry)
        finally:
            self.screen.settle()

    def new_trace(self, *messages: Message) -> Trace:
        """For an exchange outside the action protocol."""
        return new_trace(self.root, self.engine.name, *messages)


@contextmanager
def open_session(args: Namespace) -> Iterator[Session]:
    session = Session(args)
    try:
        yield session
    finally:
        session.screen.settle()
        if "engine" in vars(session):
            session.engine.close()


def is_question(request: str) -> bool:
    return bool(_QUESTION.fullmatch(request))


def request_from(words: list[str]) -> str:
    # Bytes that are not text reach us as lone surrogates, which no engine or log accepts.
    request = " ".join(words).strip().encode(errors="replace").decode()
    if not request:
        raise UsageError("the request is empty. Say what you want.")
    return request
