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
MAX_TOKENS = 400


class Redraws:
    """Lasts for one attempt."""

    def __init__(self, chat: Conversation, tools: SupervisedTools, ruts: Ruts) -> None:
        self._chat, self._tools, self._ruts = chat, tools, ruts
        # A model whose every draw has had a slip is lost, and more draws would only cost time.
        self._lost = False

    def best(self, reply: Reply, seed: int) -> Reply:
        """The first reply stands unless a better one is found."""
        try:
            first = parsed(reply)
        except ProtocolError:
            return reply
        tools = self._tools
        if tools.verifier.failing and self._ruts.is_futile(first):
            return self._draw(WILD, seed, lambda action: self._is_new_patch(action, first)) or reply
        # Other models are mostly larger: slower to ask again, and better at learning from an error.
        if self._lost or not tools.tuned or tools.task.question or not self._slips(first):
            return reply
        if (moved := slips.relocated(first, tools.workspace, tools.task.request)) and self._slips(moved) is False:
            return replace(reply, text=neutralise(render(moved)))
        drawn = self._draw(MILD, seed, lambda action: self._slips(action) is False)
        self._lost = drawn is None
        return drawn or reply

    def _slips(self, action: Action) -> bool | None:
        tools = self._tools
        return slips.in_write(action, tools.workspace, tools.task.request) if action.name in slips.WRITES else None

    def _is_new_patch(self, action: Action, old: Action) -> bool:
        same_lines = all(action.fields.get(label) == old.fields[label] for label in ("Path", "Find"))
        return same_lines and not self._ruts.is_futile(action)

    def _draw(self, temperatures: tuple[float, ...], seed: int, will_do: Callable[[Action], bool]) -> Reply | None:
        limit = self._chat.tokens + MAX_TOKENS
        for number, temperature in enumerate(temperatures, 1):
            if self._chat.tokens >= limit:
                break
            with suppress(ProtocolError):
                if will_do(parsed(reply := self._chat.ask_again(temperature, seed + number * 10**6))):
                    return reply
        return None
