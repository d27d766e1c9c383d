"""draft: one script from one prompt, optionally run, repaired once, and saved."""

from argparse import Namespace
from contextlib import closing
from dataclasses import asdict, dataclass

from python_vibe.commands.logs import keep_log
from python_vibe.commands.session import Session, open_session, request_from
from python_vibe.commands.supervisor import TerminalSupervisor
from python_vibe.console import print_json
from python_vibe.drafting import Blocked, code_of, script_turns
from python_vibe.formats import results
from python_vibe.formats.context import condense, prompt_budget
from python_vibe.formats.prompt import turn
from python_vibe.formats.trace import Message
from python_vibe.project.commands import Commands
from python_vibe.safety import sandbox


@dataclass
class Result:
    code: str = ""
    # The script's exit status, if it ran.
    status: int | None = None
    output: str = ""
    repaired: bool = False
    saved: str | None = None
    # Why not all that was asked for was done.
    reason: str = ""


def main(args: Namespace) -> int:
    with open_session(args) as session:
        result = _Draft(session, session.supervisor(), request_from(args.prompt)).make()
        if args.json:
            print_json({"success": not result.reason, **asdict(result)})
        elif result.status is None and not result.saved:
            session.screen.result(result.code)
        elif result.output:
            session.screen.result(result.output)
        if result.saved:
            session.screen.say(f"Saved {result.saved}.", "bold green")
        if result.reason:
            session.screen.say(f"Not done. {result.reason}.", "bold red")
        elif args.dry_run:
            session.screen.say("Dry run: nothing was written or run.", "bold")
    return 1 if result.reason else 0


class _Draft:
    def __init__(self, session: Session, supervisor: TerminalSupervisor, request: str) -> None:
        self._session = session
        self._supervisor = supervisor
        self._out = session.args.out and session.workspace().relative(session.args.out)
        prompt = session.with_attachments(request)
        self._turns = script_turns(prompt)
        self._trace = session.new_trace(Message("user", prompt))
        self._workspace = session.workspace(self._trace.id)
        self._result = Result()

    def make(self) -> Result:
        args, result = self._session.args, self._result
        self._trace.outcome = "interrupted"
        try:
            self._write()
            if (args.run or self._out) and not args.dry_run:
                self._run_and_save()
            self._trace.outcome = "failed" if result.reason else "success" if result.status == 0 else "unverified"
        except Blocked:
            self._trace.outcome = "refused"
            raise
        finally:
            keep_log(self._trace)
        return result

    def _write(self) -> None:
        engine = self._session.engine
        turns = condense(self._turns, prompt_budget(engine.context_size), engine.count_tokens)
        reply = self._session.draft(turns, script=True).text
        self._turns.append(turn("assistant", reply))
        self._trace.messages.append(Message("assistant", reply))
        self._result.code = code_of(reply)

    def _run_and_save(self) -> None:
        with self._session.changing():
            if self._session.args.run:
                self._run_and_repair()
            if self._out and not self._result.reason:
                self._save()

    def _run_and_repair(self) -> None:
        result = self._result
        self._run()
        if result.status:
            failure = results.exited(result.status, result.output)
            self._session.screen.say(f"{failure}\nRepairing it once.", "yellow")
            feedback = f"The script failed.\n{failure}\nReply with the whole script, corrected."
            self._trace.messages[-1].failed = True
            self._trace.messages.append(Message("user", feedback))
            self._turns.append(turn("user", feedback))
            self._write()
            result.repaired, result.status, result.output = True, None, ""
            self._run()
        if result.status != 0:
            result.reason = f"The script exited with {result.status}" if result.status else "The run was not approved"

    def _run(self) -> None:
        workspace, result = self._workspace, self._result
        self._session.screen.code(result.code)
        if self._supervisor.approve_command(["python", "draft.py"], sandboxed=sandbox.available()):
            with closing(Commands(workspace)) as commands:
                completed = commands.run(["python", "$TMPDIR/draft.py"], inputs={"draft.py": result.code.encode()})
                self._supervisor.take_changes(commands, completed)
            result.status = completed.status
            result.output = completed.output + ("\nTimed out" if completed.timed_out else "")
            if workspace.changed:
                self._session.screen.say(f"The script changed {', '.join(workspace.changed)}. {self._session.way_back}")

    def _save(self) -> None:
        workspace, result = self._workspace, self._result
        if not workspace.is_file(self._out) or workspace.read(self._out) != result.code:
            change = workspace.prepare(self._out, result.code)
            if not self._supervisor.approve_write(change.path, change.diff, shrinks=change.shrinks):
                result.reason = "The write was not approved"
                return
            workspace.commit(change)
        result.saved = self._out
