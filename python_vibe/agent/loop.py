"""Running a task: one attempt or several, each judged from the files and the tests."""

from contextlib import closing
from dataclasses import replace
from functools import cache

from msgspec import structs

from python_vibe.agent import intent
from python_vibe.agent.attempt import Attempt
from python_vibe.agent.conversation import Conversation
from python_vibe.agent.first_message import Failure, first_message
from python_vibe.agent.log import new_trace
from python_vibe.agent.task import FINISHED, Outcome, Stop, Supervisor, Task
from python_vibe.agent.tools import SupervisedTools
from python_vibe.agent.verdict import Verdict
from python_vibe.engines.base import Engine
from python_vibe.errors import UsageError
from python_vibe.formats import results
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
# After these it is the user's turn.
_HANDED_BACK = ("asked", "no change")


def run_task(task: Task, engine: Engine, supervisor: Supervisor) -> Outcome:
    """A single attempt's changes stay, good or not. Of several, only one that passes its checks is kept."""
    if not task.request.strip():
        raise UsageError("The request is empty. Say what you want done.")
    # A command line may carry bytes that are not UTF-8, which no engine or log would take.
    run = _Run(replace(task, request=task.request.encode(errors="replace").decode()), engine, supervisor)
    with closing(run.tools.commands):
        return _best_attempt(run, task, supervisor)


def _best_attempt(run: "_Run", task: Task, supervisor: Supervisor) -> Outcome:
    fallback = None
    for attempt in range(1, task.attempts + 1):
        outcome, verdict = run.attempt()
        outcome.attempts = attempt
        # Any other answer would be less likely still.
        best_guess = task.question and outcome.stop == "unsure"
        users_turn = outcome.stop in _HANDED_BACK or verdict.final or best_guess
        if task.attempts == 1 or (outcome.success and not verdict.doubtful) or users_turn:
            return outcome
        usable = outcome.success or (outcome.stop == "unsure" and not verdict.objection)
        if usable and (fallback is None or outcome.success > fallback.success):
            fallback = outcome
        supervisor.on_note(f"Attempt {attempt}: {outcome.reason or 'The same tests fail as before'}.")
        if kept := run.tools.start_over():
            return _left_alone(outcome, kept)
    if fallback and run.tools.workspace.reapply(fallback.edits):
        supervisor.on_note(f"No other attempt did better, so attempt {fallback.attempts} is kept.")
        if not task.dry_run:
            supervisor.on_diff(fallback.diff)
        return replace(fallback, steps=outcome.steps, tokens=outcome.tokens, attempts=outcome.attempts)
    reason = f"No attempt passed, so none was kept. {outcome.reason}".strip()
    return _failed(replace(outcome, changed=[], diff="", edits={}), reason)


def _left_alone(outcome: Outcome, kept: list[str]) -> Outcome:
    reason = f"{', '.join(kept)} changed during the run and was left as it is"
    return _failed(replace(outcome, changed=kept, diff="", edits={}), reason)


def _failed(outcome: Outcome, reason: str) -> Outcome:
    outcome.trace.outcome = "failed" if outcome.stop == "done" else outcome.stop
    return replace(outcome, success=False, reason=reason)


class _Run:
    def __init__(self, task: Task, engine: Engine, supervisor: Supervisor) -> None:
        self._trace = new_trace(task.root.resolve(), engine.name)
        self.tools = SupervisedTools(task, supervisor, tuned=engine.tuned, trace=self._trace.id)
        self._task, self._engine, self._supervisor = task, engine, supervisor
        # A tuned model works only in the setting that it was trained in.
        self._guided = not (engine.tuned or task.as_trained)
        self._count_tokens = cache(engine.count_tokens)
        self._chats: list[Conversation] = []

    def attempt(self) -> tuple[Outcome, Verdict]:
        """Take turns until one ends the attempt. A repair that is stuck starts afresh with the steps left."""
        repairing = self._to_repair()
        attempt, steps, ending = self._start(repairing), 0, None
        try:
            while not ending:
                ending, steps = attempt.take_turn(), steps + 1
                at_limit = steps % self._task.max_steps == 0
                if attempt.stuck and not (at_limit or self._is_settled(attempt)):
                    self._supervisor.on_note("The model is stuck, so its changes are taken back and it starts afresh.")
                    stuck = self._outcome("repeating", "", Verdict())
                    if kept := self.tools.start_over():
                        return _left_alone(stuck, kept), Verdict(final=True)
                    attempt, ending = self._start(repairing), None
                if not ending and at_limit and not self._supervisor.go_on(steps):
                    ending = "step limit", ""
            stop, text = ending
            verdict = self.tools.judge.verdict(text if stop in FINISHED else attempt.chat.last_summary)
        except BaseException:
            self._supervisor.on_abort(self._outcome("interrupted", "", Verdict()))
            raise
        return self._outcome(stop, text, verdict), verdict

    def _is_settled(self, attempt: Attempt) -> bool:
        """Whether the model or the user has had a say on this attempt, or it has repaired some of the tests."""
        verdict = self.tools.judge.verdict()
        return bool(attempt.chat.last_summary) or verdict.final or verdict.repaired

    def _to_repair(self) -> list[str]:
        """The failing tests that the request is about. To learn them, the tests run before the model is asked."""
        task = self._task
        wanted = self._guided and not task.question and intent.may_be_repair(task.request)
        return self.tools.judge.to_repair() if wanted else []

    def _start(self, repairing: list[str]) -> Attempt:
        task, tools = self._task, self.tools
        number = len(self._chats)
        failure = Failure(repairing, tools.judge.baseline().results[repairing[0]].output, number) if repairing else None
        room = prompt_budget(self._engine.context_size) // 2
        first = first_message(task, tools.workspace, room, self._count_tokens, failure, guided=self._guided)
        chat = Conversation(
            first, task.earlier, self._engine, self._supervisor, self._count_tokens, guided=self._guided
        )
        self._chats.append(chat)
        return Attempt(number, chat, tools, self._engine, repairing)

    def _outcome(self, stop: Stop, text: str, verdict: Verdict) -> Outcome:
        workspace = self.tools.workspace
        outcome = Outcome(
            stop,
            summary=text if stop in (*FINISHED, *_HANDED_BACK) else "",
            trace=structs.replace(self._trace, outcome="success", messages=self._chats[-1].messages),
            steps=sum(chat.steps for chat in self._chats),
            tokens=sum(chat.tokens for chat in self._chats),
            changed=workspace.changed,
            diff=workspace.diff(),
            edits=workspace.edits,
            tests=verdict.tests,
            success=True,
        )
        objection = "Nothing was changed" if verdict.objection == results.NOTHING_CHANGED else verdict.objection
        detail = text if stop == "refused" else "" if stop in _HANDED_BACK else objection
        reason = ". ".join(filter(None, [_REASONS.get(stop), detail.partition("\n")[0]]))
        return _failed(outcome, reason) if reason else outcome
