"""The runner's own traces, synthetic ones included, back into the turns that it sent."""

from collections import Counter

from python_vibe.formats import prompt
from python_vibe.formats.prompt import Turn
from python_vibe.formats.protocol import ACTIONS, Action, render
from python_vibe.formats.trace import Message, Trace
from training.dataset.stats import Unusable

SOURCES = frozenset({"python-vibe", "synthetic"})


def is_plain(trace: Trace) -> bool:
    """Whether a synthetic trace is an ordinary chat, with no action."""
    return trace.source == "synthetic" and not any(message.tool_calls for message in trace.messages)


def plain_turns(trace: Trace, no_loss: Counter[str]) -> list[Turn]:
    turns = [prompt.turn(message.role, message.content) for message in trace.messages]
    for turn, message in zip(turns, trace.messages, strict=True):
        if message.failed and message.role == "assistant":
            turn["weight"] = 0
            no_loss["failed or rejected"] += 1
    return turns


def recorded_turns(trace: Trace, no_loss: Counter[str], *, notes: bool = False) -> list[Turn]:
    """With `notes`, those that a run's model wrote are kept. Synthetic traces have none."""
    notes = notes and trace.source != "synthetic" and any(each.content and each.tool_calls for each in trace.messages)
    turns = [prompt.turn("system", prompt.SYSTEM_WITH_NOTES if notes else prompt.SYSTEM)]
    for message, following in zip(trace.messages, [*trace.messages[1:], None], strict=False):
        if message.role == "assistant":
            note = message.content if notes and message.tool_calls else ""
            turns.append(prompt.turn("assistant", prompt.with_note(note, _reply(message))))
            if message.failed or not message.tool_calls or (following and following.failed):
                turns[-1]["weight"] = 0
                no_loss["failed or rejected"] += 1
        elif message.role != "system":
            turns.append(prompt.turn("user", message.content))
    return turns


def _reply(message: Message) -> str:
    if not message.tool_calls:
        return message.content
    call = message.tool_calls[0]
    fields = call.arguments()
    if call.name not in ACTIONS or not all(isinstance(value, str) for value in fields.values()):
        raise Unusable("an action that this version does not know")
    return render(Action(call.name, fields))
