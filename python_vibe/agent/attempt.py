"""One attempt at a task: ask, parse, act, record."""

from python_vibe.actions import PERFORM, WRITES, Finish
from python_vibe.agent.conversation import Conversation
from python_vibe.agent.repetition import Repetition
from python_vibe.agent.resampling import Resampler
from python_vibe.agent.task import Stop
from python_vibe.agent.tools import SupervisedTools
from python_vibe.engines.base import Engine, Reply
from python_vibe.formats import results
from python_vibe.formats.passages import Step
from python_vibe.formats.protocol import Action, NoAction, ProtocolError, render
from python_vibe.project.rules import Blocked, Redundant, Refused, is_test_file
from python_vibe.replies import ReplyReader, as_sent, has_failed, skipped

# Greedy decoding would only repeat itself in a second attempt, or once it is stuck.
RETRY_TEMPERATURE = 0.7
# A model that cannot see a bug copies the code unchanged. Wilder replies are worth trying while tests judge them.
REPAIR_TEMPERATURE = 1.0


class Attempt:
    """`repairing` names the failing tests that the model was shown. They are run after each reply that writes."""

    def __init__(
        self, number: int, chat: Conversation, tools: SupervisedTools, engine: Engine, repairing: list[str]
    ) -> None:
        self.chat = chat
        # Whether it is a repair on which the model has run out of ideas.
        self.stuck = False
        self._number, self._tools, self._repairing = number, tools, repairing
        self._repetition = Repetition(tools.workspace)
        self._resampler = Resampler(chat, tools, self._repetition) if engine.resample else None
        self._reader = ReplyReader(tools.workspace, question=tools.task.question, tuned=engine.tuned)
        self._reader.note_shown(chat.messages[0].content)
        self._unsure = self._unusable = self._looked_further = False

    def take_turn(self) -> tuple[Stop, str] | None:
        """Get one reply and carry it out. If that ends the attempt, returns why, with the summary or the last error."""
        seed = self._number * 1000 + self.chat.steps
        retry = REPAIR_TEMPERATURE if self._repairing else RETRY_TEMPERATURE
        # A grammar keeps an untuned model from thinking aloud and from answering in plain code, which it does best.
        grammar = not self.chat.guided or (self._unusable and not self._repairing)
        temperature = retry if self._number or self._repetition.repeats else 0.0
        reply = self.chat.ask(temperature, seed, self._tools.barred(), grammar=grammar)
        reply = self._resampler.best(reply, seed) if self._resampler else reply
        steps, files = self._reader.steps(reply), self._tools.workspace.edits
        for done, step in enumerate(steps, 1):
            action, result, error = self._carry_out(step, reply)
            self._unsure |= reply.unsure and (self._tools.task.question or (not error and _writes_code(action)))
            if isinstance(result, Finish):
                guessed = self._unsure and result.stop == "done" and not self._tools.judge.verdict().repaired
                return ("unsure", result.summary) if guessed else result
            stop = self._repetition.note(action, result, failed=bool(error), blocked=isinstance(error, Blocked))
            failed = bool(error) or has_failed(action, result)
            if self._repairing and done == len(steps) and not failed and self._tools.workspace.edits != files:
                result += f"\n{self._tools.judge.verdict().objection or results.REPAIRED}"
            self._reader.note_shown(result)
            result += f"\n{results.REPEATED}" * bool(self._repetition.repeats) + skipped(steps[done:]) * failed
            self.chat.add_result(action, result, failed=bool(error))
            if (_adds_nothing(error, reply) or self._repetition.repeats) and self._is_repaired():
                return self._end_on_evidence()
            self._note_progress(action, error, reply, stop)
            if stop:
                return stop, str(error or "")
            if failed:
                break
        return None

    def _carry_out(self, step: Step, reply: Reply) -> tuple[Action | None, str | Finish, Exception | None]:
        """Record a step and perform it. Returns its action, its result, and the error if it failed."""
        try:
            action = self._reader.action(step)
        except (ProtocolError, Refused) as error:
            sent = step if isinstance(step, Action) else None
            if sent:
                self.chat.add_action(sent)
            else:
                self.chat.add_unparsed(as_sent(reply))
            self._note_failure(sent or _as_write(step), error)
            return sent, results.error(str(error)), error
        self.chat.add_action(action)
        try:
            self._repetition.refuse_rewrite(action)
            result = PERFORM[action.name](self._tools, action.fields)
        except Refused as error:
            self._note_failure(action, error)
            return action, results.error(str(error)), error
        self._reader.note_shown(render(action))
        return action, result, None

    def _note_progress(self, action: Action | None, error: Exception | None, reply: Reply, stop: Stop | None) -> None:
        """The model is stuck in a circle, or at a standstill if it has looked nothing up that it would lose."""
        unusable = isinstance(error, ProtocolError)
        same_code = isinstance(error, Redundant) or (unusable and "```" in reply.text and not reply.cut_off)
        self._looked_further |= action is not None and action.name not in WRITES
        standstill = not self._looked_further and (same_code or (unusable and self._unusable))
        self.stuck, self._unusable = bool(self._repairing) and (standstill or stop == "repeating"), unusable

    def _note_failure(self, action: Action | None, error: Exception) -> None:
        if action and action.name in WRITES and not isinstance(error, Redundant):
            self._tools.judge.note_missed(action, str(error))

    def _is_repaired(self) -> bool:
        return bool(self._repairing) and (verdict := self._tools.judge.verdict()).repaired and not verdict.objection

    def _end_on_evidence(self) -> tuple[Stop, str]:
        """A small model seldom says `done`. With the tests repaired, a reply that adds nothing is taken for it."""
        summary = "The failing test passes now." if len(self._repairing) == 1 else "Failing tests pass now."
        self.chat.add_action(Action("done", {"Summary": summary}))
        return "done", summary


def _adds_nothing(error: Exception | None, reply: Reply) -> bool:
    """Whether a reply is only words, a change that is already made, or a `done` that went wrong."""
    garbled_done = isinstance(error, ProtocolError) and reply.text.lstrip().startswith("Action: done")
    return isinstance(error, NoAction | Redundant) or garbled_done


def _as_write(step: Step) -> Action | None:
    """A change that was sent in another form, as far as it is known: by its file."""
    return Action("edit", {"Path": path}) if (path := getattr(step, "path", "")) else None


def _writes_code(action: Action | None) -> bool:
    """A test does not count: many would do, so the model is sure of none, and running it checks it."""
    return action is not None and action.name in WRITES and not is_test_file(action.fields["Path"])
