"""One attempt at a task: ask, parse, act, record."""

from python_vibe.actions import PERFORM
from python_vibe.actions.base import Finish
from python_vibe.agent.conversation import Conversation, parsed
from python_vibe.agent.redraws import Redraws
from python_vibe.agent.ruts import Ruts
from python_vibe.agent.slips import WRITES
from python_vibe.agent.task import Stop
from python_vibe.agent.tools import SupervisedTools
from python_vibe.formats import results
from python_vibe.formats.protocol import Action, ProtocolError
from python_vibe.project.rules import is_test_file
from python_vibe.project.workspace import Blocked, Refused

# Greedy decoding would only repeat itself in a second attempt, or once it is stuck.
RETRY_TEMPERATURE = 0.7


def take_steps(chat: Conversation, tools: SupervisedTools, max_steps: int, attempt: int) -> tuple[Stop, str]:
    """Returns why it stopped, with the model's summary or the last error."""
    ruts = Ruts(tools.workspace)
    redraws = Redraws(chat, tools, ruts)
    unsure = False
    for step in range(max_steps):
        seed = attempt * 1000 + step
        reply = chat.ask(RETRY_TEMPERATURE if attempt or ruts.repeats else 0.0, seed, tools.barred())
        reply = redraws.best(reply, seed)
        action, error = None, None
        try:
            action = parsed(reply)
            chat.add_action(action)
            ruts.refuse_rewrite(action)
            result = PERFORM[action.name](tools, action.fields)
        except (ProtocolError, Refused) as raised:
            error, result = raised, results.error(str(raised))
        unsure |= reply.unsure and (tools.task.question or (error is None and _writes_code(action)))
        if isinstance(result, Finish):
            guessed = unsure and result.stop == "done" and not tools.is_repaired()
            return ("unsure", result.summary) if guessed else result
        if action is None:
            chat.add_unparsed(reply.text)
        stop = ruts.note(action, result, failed=error is not None, blocked=isinstance(error, Blocked))
        chat.add_result(action, f"{result}\n{results.REPEATED}" if ruts.repeats else result, failed=error is not None)
        if stop:
            return stop, str(error or "")
    return "step limit", ""


def _writes_code(action: Action | None) -> bool:
    """A test does not count: many would do, so the model is sure of none, and running it checks it."""
    return action is not None and action.name in WRITES and not is_test_file(action.fields["Path"])
