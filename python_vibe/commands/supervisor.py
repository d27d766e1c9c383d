"""Showing a run to the user, and asking before each write and command."""

import shlex

from python_vibe.agent.task import Outcome, Supervisor
from python_vibe.commands.logs import keep_log
from python_vibe.commands.screen import Screen
from python_vibe.formats.protocol import CODE_FIELDS, Action
from python_vibe.project.commands import Commands
from python_vibe.safety.allowlist import shell_line
from python_vibe.safety.sandbox import Completed

_RESULT_LINES = 12


class TerminalSupervisor(Supervisor):
    """Lasts for one request, and so does an answer of "all"."""

    def __init__(self, screen: Screen, *, yes: bool) -> None:
        self.declined = False
        self.aborted: Outcome | None = None
        self._screen = screen
        self._yes = yes

    def on_text(self, text: str) -> None:
        self._screen.stream(text)

    def on_result(self, action: Action | None, result: str) -> None:
        lines = result.split("\n")
        failed = result.startswith("Error:")
        if action is None or action.name in ("done", "ask"):
            pass
        elif failed or action.name not in ("run", "patch", "edit"):
            values = [value for label, value in action.fields.items() if label not in CODE_FIELDS]
            self._screen.say(" ".join([action.name, *values]), "cyan")
        if failed:
            self._screen.say(f"  {lines[0]}", "yellow")
        elif action and action.name in ("run", "patch", "edit"):
            shown = lines if len(lines) <= _RESULT_LINES else [lines[0], "...", *lines[2 - _RESULT_LINES :]]
            self._screen.say("\n".join(f"  {line}" for line in shown), "dim")
        self._screen.wait("thinking")

    def on_note(self, note: str) -> None:
        self._screen.say(note, "yellow")
        self._screen.wait("thinking")

    def on_diff(self, diff: str) -> None:
        self._screen.diff(diff)

    def on_abort(self, outcome: Outcome) -> None:
        self.aborted = outcome
        keep_log(outcome.trace)

    def answer(self, question: str) -> str | None:
        if not self._screen.interactive:
            return None
        self._screen.say(question)
        return self._screen.ask("Your answer (empty to stop):") or None

    def go_on(self, steps: int) -> bool:
        """Only a person may say so: with `--yes` there would be no limit."""
        return self._screen.interactive and self._agrees(f"The step limit is reached, after {steps} steps. Go on?")

    def overrule_guard(self, path: str, reason: str, diff: str) -> bool:
        """Without a terminal the diff is not shown, since a log must not get the secret that it may hold."""
        if not self._screen.interactive:
            return False
        self._screen.diff(diff)
        self._screen.say(f"The guard blocked this write: {reason}", "bold yellow")
        return self._agrees(f"Overrule the guard and write {path}?")

    def _agrees(self, question: str) -> bool:
        agreed = self._screen.ask(f"{question} [y/N]").lower() in ("y", "yes")
        self._screen.wait("thinking")
        return agreed

    def approve_write(self, path: str, diff: str, *, shrinks: bool) -> bool:
        self._screen.diff(diff)
        return self.confirm(f"Write {path}?", warning=f"This removes over a third of {path}." if shrinks else "")

    def take_changes(self, commands: Commands, completed: Completed) -> None:
        """Offer what a command of the user's own has changed, and say what was dropped."""
        proposal = commands.propose(completed.changes)
        commands.take(proposal, self.approve_write)
        if not_kept := proposal.not_kept():
            self._screen.say(not_kept, "yellow")

    def approve_command(self, argv: list[str], *, sandboxed: bool) -> bool:
        self._screen.say(f"$ {shell_line(argv) or shlex.join(argv)}", "cyan")
        warning = "" if sandboxed else "No sandbox works here, so this command can reach all that you can."
        approved = self.confirm("Run it?", warning=warning)
        if approved:
            self._screen.wait("running")
        return approved

    def confirm(self, question: str, *, warning: str = "") -> bool:
        """With a warning, only a person's answer to this very question will do."""
        if warning:
            self._screen.say(warning, "bold yellow")
        elif self._yes:
            return True
        if not self._screen.interactive:
            advice = "This needs a person at a terminal, even with --yes" if warning else "Use a terminal, or add --yes"
            self._screen.say(f"Not approved. {advice}.", "yellow")
            self.declined = True
            return False
        answer = self._screen.ask(f"{question} {'[y/N]' if warning else '[y/N/all]'}").lower()
        everything = not warning and answer in ("a", "all")
        self._yes |= everything
        self.declined = not (everything or answer in ("y", "yes"))
        return not self.declined
