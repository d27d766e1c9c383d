"""One attempt at a task: ask, parse, act, record."""

from itertools import count

from python_vibe.actions import PERFORM, Finish
from python_vibe.agent.conversation import Conversation
from python_vibe.agent.redraws import Redraws
from python_vibe.agent.ruts import Ruts
from python_vibe.agent.slips import WRITES
from python_vibe.agent.task import Stop
from python_vibe.agent.tools import SupervisedTools
from python_vibe.engines.base import Reply
from python_vibe.formats import results
from python_vibe.formats.passages import Step
from python_vibe.formats.protocol import Action, ProtocolError, render
from python_vibe.project.rules import is_test_file
from python_vibe.project.workspace import Blocked, Refused
from python_vibe.replies import ReplyReader, as_sent, has_failed, skipped

# Greedy decoding would only repeat itself in a second attempt, or once it is stuck.
RETRY_TEMPERATURE = 0.7


def take_steps(chat: Conversation, tools: SupervisedTools, max_steps: int, attempt: int) -> tuple[Stop, str]:
    """Returns why it stopped, with the model's summary or the last error."""
    ruts = Ruts(tools.workspace)
    redraws = Redraws(chat, tools, ruts)
    reader = ReplyReader(tools.workspace, question=tools.task.question, tuned=tools.tuned)
    reader.note_shown(chat.messages[0].content)
    unsure = False
    for number in count():
        if number and number % max_steps == 0 and not tools.go_on(number):
            break
        seed = attempt * 1000 + number
        reply = chat.ask(RETRY_TEMPERATURE if attempt or ruts.repeats else 0.0, seed, tools.barred())
        reply = redraws.best(reply, seed)
        steps = reader.steps(reply)
        for done, step in enumerate(steps, 1):
            action, error = step if isinstance(step, Action) else None, None
            try:
                action = _recorded(chat, reader, step, reply)
                ruts.refuse_rewrite(action)
                result = PERFORM[action.name](tools, action.fields)
                reader.note_shown(render(action))
            except (ProtocolError, Refused) as raised:
                error, result = raised, results.error(str(raised))
            unsure |= reply.unsure and (tools.task.question or (error is None and _writes_code(action)))
            if isinstance(result, Finish):
                guessed = unsure and result.stop == "done" and not tools.is_repaired()
                return ("unsure", result.summary) if guessed else result
            reader.note_shown(result)
            stop = ruts.note(action, result, failed=error is not None, blocked=isinstance(error, Blocked))
            failed = error is not None or has_failed(action, result)
            result += f"\n{results.REPEATED}" * bool(ruts.repeats) + skipped(steps[done:]) * failed
            chat.add_result(action, result, failed=error is not None)
            if stop:
                return stop, str(error or "")
            if failed:
                break
    return "step limit", ""


def _recorded(chat: Conversation, reader: ReplyReader, step: Step, reply: Reply) -> Action:
    """A step's action, added to the conversation. A step that gives none is added as it was sent."""
    try:
        action = reader.action(step)
    except (ProtocolError, Refused):
        if isinstance(step, Action):
            chat.add_action(step)
        else:
            chat.add_unparsed(as_sent(reply))
        raise
    chat.add_action(action)
    return action


def _writes_code(action: Action | None) -> bool:
    """A test does not count: many would do, so the model is sure of none, and running it checks it."""
    return action is not None and action.name in WRITES and not is_test_file(action.fields["Path"])
