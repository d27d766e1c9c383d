"""Fitting a conversation into a model's context, the same way in the runner, the chat and a training row."""

from collections.abc import Callable

from python_vibe.errors import UserError
from python_vibe.formats.prompt import Turn
from python_vibe.formats.protocol import ProtocolError, parse

CountTokens = Callable[[str], int]

REPLY_TOKENS = 1024
# The role and end markers that a chat template puts around each turn.
TURN_TOKENS = 6
GAP = "\n[...]\n"
_DIGEST = "\n\nEarlier turns, shortened:\n"
_DIGEST_WIDTH = 100


class ContextError(UserError):
    """What must be kept does not fit."""


def prompt_budget(context_size: int) -> int:
    """The tokens that a prompt may take, leaving room for the reply."""
    return context_size - min(REPLY_TOKENS, context_size // 4)


def size(turns: list[Turn], count_tokens: CountTokens) -> int:
    return sum(count_tokens(turn["content"]) + TURN_TOKENS for turn in turns)


def condense(turns: list[Turn], budget: int, count_tokens: CountTokens) -> list[Turn]:
    """`turns` itself if it fits. Otherwise the system turn, the task, a digest of older turns and the latest ones.

    The result aims at two thirds of the budget. Carry on from it, not from `turns`: then the next few prompts share
    their prefix and the engine's cache holds.
    """
    if size(turns, count_tokens) <= budget:
        return turns
    system = turns[:1] if turns[0]["role"] == "system" else []
    earlier, task, later = _around_task(turns[len(system) :])
    request, _, digest = task.partition(_DIGEST)
    if later and not _is_task(request):
        request = clip(request, budget // 6, count_tokens)
    fixed = size([*system, {"role": "user", "content": request}], count_tokens)
    start = _tail_start(later, budget * 2 // 3 - budget // 10 - fixed, count_tokens)
    tail = _squeeze(later[start:], budget - fixed, count_tokens)
    spare = budget - fixed - size(tail, count_tokens)
    if spare < 0:
        raise ContextError(
            f"The request and its latest turns need {budget - spare} tokens, and the model has room for {budget}. "
            "Shorten the request, attach less, or raise the context size."
        )
    lines = [*digest.splitlines(), *map(_digest_line, earlier + later[:start])]
    request += _digest(lines, min(spare, budget // 10), count_tokens)
    return [*system, {"role": "user", "content": request}, *tail]


def clip(text: str, tokens: int, count_tokens: CountTokens) -> str:
    """`text`, or else its start and end around a mark, in about `tokens` at most."""
    kept, shown = len(text), text
    while kept and (needed := count_tokens(shown)) > tokens:
        kept = max(0, kept * tokens * 9 // (10 * max(needed, 1)))
        shown = text[: kept * 2 // 3] + GAP + text[len(text) - kept // 3 :]
    return shown


def _is_task(text: str) -> bool:
    return text.startswith(("Task: ", "Question: "))


def _around_task(turns: list[Turn]) -> tuple[list[Turn], str, list[Turn]]:
    """Split at the latest task or, in a plain chat, at the first message."""
    asked = [i for i, turn in enumerate(turns) if turn["role"] == "user"]
    if not asked:
        raise ContextError("The system prompt does not fit in the model's context. Raise the context size.")
    at = max((i for i in asked if _is_task(turns[i]["content"])), default=asked[0])
    return turns[:at], turns[at]["content"], turns[at + 1 :]


def _tail_start(turns: list[Turn], room: int, count_tokens: CountTokens) -> int:
    """The earliest reply from which the rest fits in `room`. The last exchange is kept whatever its size."""
    start = None
    for index in reversed(range(len(turns))):
        room -= size(turns[index : index + 1], count_tokens)
        if room < 0 and start is not None:
            break
        if turns[index]["role"] == "assistant" and index < len(turns) - 1:
            start = index
    return start or 0


def _squeeze(tail: list[Turn], room: int, count_tokens: CountTokens) -> list[Turn]:
    """Shorten an exchange that is too long by itself. The last turn stays whole unless it is an action's result."""
    if not tail or size(tail, count_tokens) <= room:
        return tail
    whole = [] if len(tail) > 1 and tail[-1]["role"] == "user" and _is_action(tail[-2]["content"]) else tail[-1:]
    loose = tail[: len(tail) - len(whole)]
    share = (room - size(whole, count_tokens)) * 3 // (4 * max(len(loose), 1)) - TURN_TOKENS
    return [*(_shortened(turn, share, count_tokens) for turn in loose), *whole]


def _shortened(turn: Turn, tokens: int, count_tokens: CountTokens) -> Turn:
    short = turn.copy()
    short["content"] = clip(turn["content"], tokens, count_tokens)
    return short


def _is_action(reply: str) -> bool:
    try:
        parse(reply)
    except ProtocolError:
        return False
    return True


def _digest_line(turn: Turn) -> str:
    words = turn["content"][: 4 * _DIGEST_WIDTH].split()
    return f"{turn['role']}: {' '.join(words)[:_DIGEST_WIDTH]}"


def _digest(lines: list[str], room: int, count_tokens: CountTokens) -> str:
    room -= count_tokens(_DIGEST) + 1
    kept: list[str] = []
    for line in reversed(lines):
        room -= count_tokens(line) + 1
        if room < 0:
            break
        kept.append(line)
    return _DIGEST + "\n".join(reversed(kept)) if kept else ""
