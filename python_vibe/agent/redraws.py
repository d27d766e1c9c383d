"""A better reply in place of one that is plainly no use."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from python_vibe.agent import slips
from python_vibe.agent.conversation import Conversation, parsed
from python_vibe.agent.ruts import Ruts
from python_vibe.agent.tools import SupervisedTools
from python_vibe.engines.base import Reply
from python_vibe.formats.prompt import neutralise
from python_vibe.formats.protocol import Action, ProtocolError, render

# A model that cannot see a bug copies the line unchanged. Wild draws are worth trying while tests can judge them.
WILD = (0.9, 1.0, 1.1, 1.2, 1.3, 1.4)
MILD = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
# No further draw is begun once those of a step have taken this many tokens.
MAX_TOKENS = 1000


def redrawn(reply: Reply, chat: Conversation, tools: SupervisedTools, ruts: Ruts, seed: int) -> Reply:
    """The first reply stands unless a better one is found."""
    try:
        first = parsed(reply)
    except ProtocolError:
        return reply

    def is_new_patch(action: Action) -> bool:
        same_lines = all(action.fields.get(label) == first.fields[label] for label in ("Path", "Find"))
        return same_lines and not ruts.is_futile(action)

    def is_sound(action: Action) -> bool:
        return action.name in slips.WRITES and slips.in_write(action, tools.workspace, tools.task.request) is False

    if tools.verifier.failing and ruts.is_futile(first):
        return _draw(chat, WILD, seed, is_new_patch) or reply
    # Other models are mostly larger: slower to ask again, and better at learning from an error.
    if not tools.tuned or tools.task.question or first.name not in slips.WRITES:
        return reply
    if not slips.in_write(first, tools.workspace, tools.task.request):
        return reply
    if (moved := slips.relocated(first, tools.workspace, tools.task.request)) and is_sound(moved):
        return replace(reply, text=neutralise(render(moved)))
    return _draw(chat, MILD, seed, is_sound) or reply


def _draw(
    chat: Conversation, temperatures: tuple[float, ...], seed: int, will_do: Callable[[Action], bool]
) -> Reply | None:
    limit = chat.tokens + MAX_TOKENS
    for number, temperature in enumerate(temperatures, 1):
        if chat.tokens >= limit:
            break
        with suppress(ProtocolError):
            if will_do(parsed(reply := chat.ask_again(temperature, seed + number * 10**6))):
                return reply
    return None
