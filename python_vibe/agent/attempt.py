"""One attempt at a task: ask, parse, act, record."""

from contextlib import suppress

from python_vibe.actions import PERFORM
from python_vibe.actions.base import Finish
from python_vibe.agent.conversation import Conversation
from python_vibe.agent.ruts import Ruts
from python_vibe.agent.task import Stop
from python_vibe.agent.tools import SupervisedTools
from python_vibe.engines.base import Reply
from python_vibe.formats import results
from python_vibe.formats.prompt import restore
from python_vibe.formats.protocol import Action, ProtocolError, parse
from python_vibe.project.workspace import Blocked, Refused

# Greedy decoding would only repeat itself in a second attempt, or once it is stuck.
RETRY_TEMPERATURE = 0.7
# A small model that cannot see a bug copies the line unchanged. Other draws are tried while tests can judge them.
REDRAW_TEMPERATURES = (0.9, 1.0, 1.1, 1.2, 1.3, 1.4)


def take_steps(chat: Conversation, tools: SupervisedTools, max_steps: int, attempt: int) -> tuple[Stop, str]:
    """Returns why it stopped, with the model's summary or the last error."""
    ruts = Ruts(tools.workspace)
    for step in range(max_steps):
        seed = attempt * 1000 + step
        reply = chat.ask(RETRY_TEMPERATURE if attempt or ruts.repeats else 0.0, seed, tools.barred())
        if tools.verifier.failing:
            reply = _redrawn(reply, chat, ruts, seed)
        action, error = None, None
        try:
            action = _parsed(reply)
            chat.add_action(action)
            ruts.refuse_rewrite(action)
            result = PERFORM[action.name](tools, action.fields)
        except (ProtocolError, Refused) as raised:
            error, result = raised, results.error(str(raised))
        if isinstance(result, Finish):
            return result
        if action is None:
            chat.add_unparsed(reply.text)
        stop = ruts.note(action, result, failed=error is not None, blocked=isinstance(error, Blocked))
        chat.add_result(action, f"{result}\n{results.REPEATED}" if ruts.repeats else result, failed=error is not None)
        if stop:
            return stop, str(error or "")
    return "step limit", ""


def _redrawn(reply: Reply, chat: Conversation, ruts: Ruts, seed: int) -> Reply:
    """In place of a futile patch, the first other draw that is a new patch to the same lines."""
    with suppress(ProtocolError):
        if ruts.is_futile(first := _parsed(reply)):
            for number, temperature in enumerate(REDRAW_TEMPERATURES, 1):
                other = _parsed(drawn := chat.ask_again(temperature, seed + number * 10**6))
                same_lines = all(other.fields.get(label) == first.fields[label] for label in ("Path", "Find"))
                if same_lines and not ruts.is_futile(other):
                    return drawn
    return reply


def _parsed(reply: Reply) -> Action:
    return parse(restore(reply.text), cut_off=reply.cut_off)
