"""What the commands that use a model share: the project, the engine, the screen and the log."""

from argparse import Namespace
from collections.abc import Iterator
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
from python_vibe.safety.guard import Violation
from python_vibe.settings import load_settings

_TESTS = {
    "passed": "The tests pass.",
    "failed": "The tests fail.",
    "no worse": "Some tests fail, as they did before.",
    "not run": "No tests were run.",
}


class Session:
    def __init__(self, args: Namespace) -> None:
        self.args = args
        self.settings = load_settings(model=args.model, base_url=args.base_url, context_size=args.context_size)
        self.screen = Screen()
        self.root = self.workspace().root

    @cached_property
    def engine(self) -> Engine:
        settings = self.settings
        self.screen.wait(f"opening {settings.model}")
        engine = open_engine(settings.model, base_url=settings.base_url, context_size=settings.context_size)
        self.screen.settle()
        return engine

    def workspace(self) -> Workspace:
        """A new one is a new run for `undo`."""
        return Workspace(self.args.root, self.args.scope, dry_run=self.args.dry_run)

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
        self, request: str, supervisor: TerminalSupervisor, *, question: bool = False, context: str = ""
    ) -> tuple[Outcome, Path | None]:
        """Run a task. Returns its outcome and its log."""
        args, engine = self.args, self.engine
        task = Task(
            request, self.root, args.scope, question, args.dry_run, args.max_steps, args.attempts, context=context
        )
        try:
            with nullcontext() if question else self.changing():
                self.screen.wait("thinking")
                outcome = run_task(task, engine, supervisor)
        finally:
            self.screen.settle()
            if supervisor.aborted and supervisor.aborted.changed and not args.dry_run:
                self.screen.say(f"Changed so far: {', '.join(supervisor.aborted.changed)}. `undo` takes that back.")
        return outcome, keep_log(outcome.trace)

    def report(self, outcome: Outcome) -> None:
        screen = self.screen
        if self.args.dry_run and outcome.diff:
            screen.diff(outcome.diff, as_result=True)
        elif outcome.words:
            screen.result(outcome.words)
        if not outcome.success:
            screen.say(f"Not done. {outcome.reason.rstrip('.')}.", "bold red")
        if outcome.changed and self.args.dry_run:
            screen.say(f"Dry run: {', '.join(outcome.changed)} would change. Nothing was written or run.", "bold")
        elif outcome.changed:
            verdict = f"Changed {', '.join(outcome.changed)}. {_TESTS[outcome.tests]}"
            screen.say(
                *((verdict, "bold green") if outcome.success else (f"{verdict} `undo` takes that back.", "bold"))
            )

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


def request_from(words: list[str]) -> str:
    # Bytes that are not text reach us as lone surrogates, which no engine or log accepts.
    request = " ".join(words).strip().encode(errors="replace").decode()
    if not request:
        raise UsageError("the request is empty. Say what you want.")
    return request
