"""Running a task: one attempt or several, each judged from the files and the tests."""

from contextlib import closing
from dataclasses import replace
from functools import cache

from msgspec import structs

from python_vibe.agent.attempt import take_steps
from python_vibe.agent.conversation import Conversation
from python_vibe.agent.log import new_trace
from python_vibe.agent.prelude import first_message
from python_vibe.agent.task import FINISHED, Outcome, Stop, Supervisor, Task
from python_vibe.agent.tools import SupervisedTools
from python_vibe.agent.verify import Verdict
from python_vibe.engines.base import Engine
from python_vibe.errors import UsageError
from python_vibe.formats.context import prompt_budget

_REASONS: dict[Stop, str] = {
    "unsure": "The model is not sure of this, so check it",
    "no change": "The model says that nothing needs changing",
    "asked": "The model has a question",
    "step limit": "The step limit was reached",
    "repeating": "The model kept repeating itself",
    "refused": "The guard blocked a write twice",
    "interrupted": "The run was interrupted",
}


def run_task(task: Task, engine: Engine, supervisor: Supervisor) -> Outcome:
    """A single attempt's changes stay, good or not. Of several, only one that passes its checks is kept."""
    if not task.request.strip():
        raise UsageError("The request is empty. Say what you want done.")
    # A command line may carry bytes that are not UTF-8, which no engine or log would take.
    run = _Run(replace(task, request=task.request.encode(errors="replace").decode()), engine, supervisor)
    with closing(run.tools.commands):
        return _best_attempt(run, task, supervisor)


def _best_attempt(run: "_Run", task: Task, supervisor: Supervisor) -> Outcome:
    workspace = run.tools.workspace
    fallback = None
    for attempt in range(task.attempts):
        outcome, verdict = run.attempt(attempt)
        users_turn = outcome.stop in ("asked", "no change") or run.tools.declined
        # Any other answer would be less likely still.
        best_guess = task.question and outcome.stop == "unsure"
        if task.attempts == 1 or (outcome.success and not verdict.doubtful) or users_turn or best_guess:
            return outcome
        usable = outcome.success or (outcome.stop == "unsure" and not verdict.objection)
        if usable and (fallback is None or outcome.success > fallback.success):
            fallback = outcome
        supervisor.on_note(f"Attempt {attempt + 1}: {outcome.reason or 'The same tests fail as before'}.")
        if kept := workspace.revert():
            reason = f"{', '.join(kept)} changed during the run and was left as it is"
            return _failed(replace(outcome, changed=kept, diff="", edits={}), reason)
    if fallback and workspace.reapply(fallback.edits):
        supervisor.on_note(f"No other attempt did better, so attempt {fallback.attempts} is kept.")
        if not task.dry_run:
            supervisor.on_diff(fallback.diff)
        return replace(fallback, steps=outcome.steps, tokens=outcome.tokens, attempts=outcome.attempts)
    return _failed(
        replace(outcome, changed=[], diff="", edits={}),
        f"No attempt passed, so none was kept. {outcome.reason}".strip(),
    )


def _failed(outcome: Outcome, reason: str) -> Outcome:
    outcome.trace.outcome = "failed" if outcome.stop == "done" else outcome.stop
    return replace(outcome, success=False, reason=reason)


class _Run:
    def __init__(self, task: Task, engine: Engine, supervisor: Supervisor) -> None:
        self._trace = new_trace(task.root.resolve(), engine.name)
        self.tools = SupervisedTools(task, supervisor, tuned=engine.tuned, trace=self._trace.id)
        self._task = task
        self._engine = engine
        self._supervisor = supervisor
        self._count_tokens = cache(engine.count_tokens)
        self._chats: list[Conversation] = []

    def attempt(self, number: int) -> tuple[Outcome, Verdict]:
        room = prompt_budget(self._engine.context_size) // 2
        first = first_message(self._task, self.tools.workspace, room, self._count_tokens)
        chat = Conversation(first, self._engine, self._supervisor, self._count_tokens, self._task.earlier)
        self._chats.append(chat)
        try:
            stop, text = take_steps(chat, self.tools, self._task.max_steps, number)
            verdict = self._verdict(text if stop in FINISHED else "")
        except BaseException:
            self._supervisor.on_abort(self._outcome("interrupted", "", Verdict()))
            raise
        return self._outcome(stop, text, verdict), verdict

    def _verdict(self, answer: str) -> Verdict:
        if self._task.question:
            return Verdict(objection="" if answer.strip() else "The model gave no answer")
        if self.tools.declined:
            return Verdict(objection="The change was not approved")
        if not self.tools.workspace.changed:
            return Verdict(objection="Nothing was changed")
        return self.tools.verdict()

    def _outcome(self, stop: Stop, text: str, verdict: Verdict) -> Outcome:
        workspace, chat = self.tools.workspace, self._chats[-1]
        trace = structs.replace(self._trace, outcome="success", messages=chat.messages)
        outcome = Outcome(
            stop,
            summary=text if stop in (*FINISHED, "asked", "no change") else "",
            trace=trace,
            steps=sum(chat.steps for chat in self._chats),
            tokens=sum(chat.tokens for chat in self._chats),
            changed=workspace.changed,
            diff=workspace.diff(),
            edits=workspace.edits,
            tests=verdict.tests,
            success=True,
            attempts=len(self._chats),
        )
        detail = text if stop == "refused" else "" if stop in ("asked", "no change") else verdict.objection
        reason = ". ".join(filter(None, [_REASONS.get(stop), detail.partition("\n")[0]]))
        return _failed(outcome, reason) if reason else outcome
