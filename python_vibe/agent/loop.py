"""Running a task: one attempt or several, each judged from the files and the tests."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache
from itertools import count

from msgspec import structs

from python_vibe.agent import intent
from python_vibe.agent.attempt import Attempt
from python_vibe.agent.conversation import Conversation
from python_vibe.agent.first_message import first_message
from python_vibe.agent.log import new_trace
from python_vibe.agent.repair import Repair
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
        outcome, verdict = run.attempt(attempt - 1)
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

    def attempt(self, number: int) -> tuple[Outcome, Verdict]:
        """Take turns until one ends the attempt. A stuck repair goes on to its next lead with the steps left."""
        starts = self._starts(number)
        attempt, steps, ending = next(starts), 0, None
        try:
            while not ending:
                ending, steps = attempt.take_turn(), steps + 1
                out_of_steps = not ending and steps % self._task.max_steps == 0 and not self._supervisor.go_on(steps)
                if out_of_steps:
                    ending = "step limit", ""
                elif self._starts_afresh(attempt, ending, steps):
                    self._supervisor.on_note("The model is stuck, so its changes are taken back and it starts afresh.")
                    stuck = self._outcome("repeating", "", Verdict())
                    if kept := self.tools.start_over():
                        return _left_alone(stuck, kept), Verdict(final=True)
                    attempt, ending = next(starts), None
            stop, text = ending
            verdict = self.tools.judge.verdict(text if stop in FINISHED else attempt.chat.last_summary)
        except BaseException:
            self._supervisor.on_abort(self._outcome("interrupted", "", Verdict()))
            raise
        return self._outcome(stop, text, verdict), verdict

    def _starts_afresh(self, attempt: Attempt, ending: tuple[Stop, str] | None, steps: int) -> bool:
        """Not once the user has had a say, nor if that would take back a repair."""
        if not attempt.stuck or (ending and (ending[0] != "repeating" or steps % self._task.max_steps == 0)):
            return False
        verdict = self.tools.judge.verdict()
        return not (verdict.final or verdict.repaired)

    def _starts(self, number: int) -> Iterator[Attempt]:
        """A new conversation each time. Once every lead has been tried, they are tried again with sampling."""
        task, tools, engine, repair = self._task, self.tools, self._engine, self._repair()
        leads = repair.leads if repair else []
        for tries in count():
            lead = leads[tries % len(leads)] if leads else None
            failure = [repair.failure(), *([repair.prompt(lead)] if lead else [])] if repair else []
            room = prompt_budget(engine.context_size) // 2
            first = first_message(task, tools.workspace, room, self._count_tokens, failure, guided=self._guided)
            chat = Conversation(first, task.earlier, engine, self._supervisor, self._count_tokens, guided=self._guided)
            sampled, follow_up = bool(number or tries >= max(len(leads), 1)), bool(tries and lead)
            seed = 1000 * len(self._chats)
            self._chats.append(chat)
            attempt = Attempt(chat, tools, engine, seed=seed, sampled=sampled, repair=bool(repair), follow_up=follow_up)
            if repair and lead and lead.blank:
                attempt.reader.note_shown(repair.code(lead))
            yield attempt

    def _repair(self) -> Repair | None:
        """If the request may be about failing tests, they are run before the model is asked."""
        task, judge = self._task, self.tools.judge
        if self._guided and not task.question and intent.may_be_repair(task.request) and (tests := judge.to_repair()):
            before = judge.baseline()
            output = before.output if before.problem else before.results[tests[0]].output
            return Repair(self.tools.workspace, task.request, tests, output)
        return None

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
