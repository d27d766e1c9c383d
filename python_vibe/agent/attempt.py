"""One attempt at a task: ask, parse, act, record."""

from python_vibe.actions import PERFORM, WRITES, Finish
from python_vibe.agent.conversation import Conversation
from python_vibe.agent.repetition import Repetition
from python_vibe.agent.resampling import resampled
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
# The replies that a repair gets for fixes that are made without looking anything up.
MAX_GUESSES = 3
_REPAIRED = "What failed in the tests now passes."
_LEFT_OUT = "It was left out, since the step before it failed. Send it again"


class Attempt:
    """One conversation. In a `repair`, the tests are run after each reply that writes.

    A `follow_up` is on a further lead of a repair. It has one reply to show progress, and is `stuck` without.
    """

    def __init__(
        self,
        chat: Conversation,
        tools: SupervisedTools,
        engine: Engine,
        *,
        seed: int,
        sampled: bool,
        repair: bool,
        follow_up: bool,
    ) -> None:
        self.chat = chat
        self.stuck = False
        self.reader = ReplyReader(tools.workspace, question=tools.task.question, tuned=engine.tuned)
        self.reader.note_shown(chat.messages[0].content)
        self._tools, self._seed, self._sampled, self._repair, self._follow_up = tools, seed, sampled, repair, follow_up
        self._repetition = Repetition(tools.workspace)
        self._resample = engine.resample
        self._unsure = self._unusable = self._looked_further = False

    def take_turn(self) -> tuple[Stop, str] | None:
        """Get one reply and carry it out. If that ends the attempt, returns why, with the summary or the last error."""
        seed = self._seed + self.chat.steps
        temperature = RETRY_TEMPERATURE if self._sampled or self._repetition.repeats else 0.0
        # A grammar keeps an untuned model from thinking aloud and from answering in plain code, which it does best.
        grammar = not self.chat.guided or (self._unusable and not self._repair)
        one_block = self._follow_up and not self.chat.steps
        reply = self.chat.ask(temperature, seed, self._tools.barred(), grammar=grammar, one_block=one_block)
        if self._resample and self._tools.failing_tests():
            reply = resampled(reply, self.chat, self._repetition, seed)
        steps, files = self.reader.steps(reply), self._tools.workspace.edits
        if _is_sign_off(steps[0], reply) and self._is_repaired():
            words = as_sent(reply).strip() if isinstance(steps[0], NoAction) and "```" not in reply.text else ""
            steps = [Action("done", {"Summary": words or _REPAIRED})]
        for done, step in enumerate(steps, 1):
            action, result, error = self._carry_out(step, reply)
            self._unsure |= reply.unsure and (self._tools.task.question or (not error and _writes_code(action)))
            if isinstance(result, Finish):
                guessed = self._unsure and result.stop == "done" and not self._tools.judge.verdict().repaired
                return ("unsure", result.summary) if guessed else result
            stop = self._repetition.note(action, result, failed=bool(error), blocked=isinstance(error, Blocked))
            failed = bool(error) or has_failed(action, result)
            if self._repair and done == len(steps) and not failed and self._tools.workspace.edits != files:
                verdict = self._tools.judge.verdict()
                news = verdict.objection or verdict.remaining or results.REPAIRED
                result += f"\n{news}" * (news not in result)
            self.reader.note_shown(result)
            result += f"\n{results.REPEATED}" * bool(self._repetition.repeats) + skipped(steps[done:]) * failed
            self.chat.add_result(action, result, failed=bool(error))
            if (isinstance(error, Redundant) or self._repetition.repeats) and self._is_repaired():
                self.chat.add_action(Action("done", {"Summary": _REPAIRED}))
                return "done", _REPAIRED
            self._note_progress(action, error, reply, stop)
            if stop:
                return stop, str(error or "")
            if failed:
                for later in steps[done:]:
                    self._note_failure(later if isinstance(later, Action) else _as_write(later), Refused(_LEFT_OUT))
                break
        return None

    def _carry_out(self, step: Step, reply: Reply) -> tuple[Action | None, str | Finish, Exception | None]:
        """Record a step and perform it. Returns its action, its result, and the error if it failed."""
        try:
            action = self.reader.action(step)
        except (ProtocolError, Refused) as error:
            sent = step if isinstance(step, Action) else None
            if sent:
                self.chat.add_action(sent)
            else:
                self.chat.add_unparsed(as_sent(reply))
            self._note_failure(sent or _as_write(step), error)
            return sent, results.error(str(error)), error
        self.chat.add_action(action, reply.text)
        try:
            self._repetition.refuse_rewrite(action)
            result = PERFORM[action.name](self._tools, action.fields)
        except Refused as error:
            self._note_failure(action, error)
            return action, results.error(str(error)), error
        self.reader.note_shown(render(action))
        return action, result, None

    def _note_progress(self, action: Action | None, error: Exception | None, reply: Reply, stop: Stop | None) -> None:
        """The model is stuck in a circle, or at a standstill if it has looked nothing up that it would lose."""
        unusable = isinstance(error, ProtocolError)
        same_code = isinstance(error, Redundant) or (unusable and "```" in reply.text and not reply.cut_off)
        name = action.name if action else ""
        self._looked_further |= name not in ("", "done", *WRITES)
        guessing = name in WRITES and self.chat.steps >= MAX_GUESSES
        spent = self._follow_up or same_code or guessing or (unusable and self._unusable)
        standstill = spent and not self._looked_further
        # A model that insists on `done` has given its answer.
        self.stuck = self._repair and (standstill or (stop == "repeating" and name != "done"))
        self._unusable = unusable

    def _note_failure(self, action: Action | None, error: Exception) -> None:
        if action and action.name in WRITES and not isinstance(error, Redundant):
            self._tools.judge.note_missed(action, str(error))

    def _is_repaired(self) -> bool:
        """A small model seldom says `done`. Once this holds, a reply that adds nothing is taken for it."""
        verdict = self._tools.judge.verdict() if self._repair else None
        return bool(verdict and verdict.repaired and not (verdict.objection or verdict.remaining))


def _is_sign_off(step: Step, reply: Reply) -> bool:
    """Whether a reply is only words, or a `done` that went wrong."""
    garbled_done = isinstance(step, ProtocolError) and reply.text.lstrip().startswith("Action: done")
    return isinstance(step, NoAction) or garbled_done


def _as_write(step: Step) -> Action | None:
    """A change that was sent in another form, as far as it is known: by its file."""
    return Action("edit", {"Path": path}) if (path := getattr(step, "path", "")) else None


def _writes_code(action: Action | None) -> bool:
    """A test does not count: many would do, so the model is sure of none, and running it checks it."""
    return action is not None and action.name in WRITES and not is_test_file(action.fields["Path"])
