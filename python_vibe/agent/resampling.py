"""Help for the smallest tuned models, behind the recipe key `resample`: sampling again a patch that cannot help."""

from contextlib import suppress

from python_vibe.agent.conversation import Conversation
from python_vibe.agent.repetition import Repetition
from python_vibe.engines.base import Reply
from python_vibe.formats.prompt import restore
from python_vibe.formats.protocol import Action, ProtocolError, parse

# A model that cannot see a bug copies the line unchanged. Wild samples are worth trying while tests can judge them.
TEMPERATURES = (0.9, 1.0, 1.1, 1.2, 1.3, 1.4)
# No further sample is begun once those of a step have taken this many tokens.
MAX_TOKENS = 400


def resampled(reply: Reply, chat: Conversation, repetition: Repetition, seed: int) -> Reply:
    """Another patch of the same lines if this one changes nothing or was tried before, and otherwise the reply."""
    first = _action(reply)
    if first is None or not repetition.is_futile(first):
        return reply
    limit = chat.tokens + MAX_TOKENS
    for number, temperature in enumerate(TEMPERATURES, 1):
        if chat.tokens >= limit:
            break
        other = _action(sample := chat.ask_again(temperature, seed + number * 10**6))
        same_lines = other and all(other.fields.get(label) == first.fields[label] for label in ("Path", "Find"))
        if other and same_lines and not repetition.is_futile(other):
            return sample
    return reply


def _action(reply: Reply) -> Action | None:
    with suppress(ProtocolError):
        return parse(restore(reply.text), cut_off=reply.cut_off)
    return None
