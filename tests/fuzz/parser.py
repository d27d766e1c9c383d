"""The action parser: what is written parses back, and any reply gives an action or feedback, in linear time."""

from contextlib import suppress
from pathlib import Path
from random import Random

from python_vibe.engines.base import Request
from python_vibe.engines.stream import Stream
from python_vibe.formats.protocol import ACTIONS, Action, ProtocolError, parse, render
from tests.fuzz.mutations import ODD_TEXTS, mutated_text

PIECES = [
    *ODD_TEXTS,
    *(f"{label}:" for signature in ACTIONS.values() for label in signature.fields),
    *("Action: done", "Action: ", "**", "**Path:**", "- ", "1. ", "<think>", "</think>", "\0cut", "\ufeff", "\r", "\f"),
    *("```", "````", "```py", "  ```", "    ", "a.py", "x = 1", "name: str", "Command: ", *["\n"] * 20),
]
# Large enough that quadratic time runs into the driver's limit, and linear time does not.
REPEATED_SIZE = 100_000


def check(random: Random, scratch: Path) -> None:
    action = _action(random)
    reply = render(action)
    assert parse(reply) == action, ascii(action)
    _check_cut_off(action, reply[: random.randint(0, len(reply))])
    for _ in range(random.randint(1, 6)):
        reply = mutated_text(reply, random) if random.random() < 0.5 else _with_piece(reply, random)
    if random.random() < 0.01:
        start = random.randint(0, len(reply))
        run = reply[start : start + random.choice((1, 2, 7, 12, 30))] or "\n"
        reply = reply[:start] + run * (REPEATED_SIZE // len(run)) + reply[start:]
    with suppress(ProtocolError):
        understood = parse(reply, cut_off=random.random() < 0.3)
        assert parse(render(understood)) == understood, ascii(reply)
    if random.random() < 0.2:
        _check_streamed(reply, random.choice((1, 3, 50)) + len(reply) // 2000)


def _action(random: Random) -> Action:
    name, signature = random.choice(list(ACTIONS.items()))
    needed = random.choice(signature.required)
    labels = [label for label in signature.fields if label in needed or random.random() < 0.3]
    return Action(name, {label: _value(random) for label in labels})


def _value(random: Random) -> str:
    return "".join(piece[:20] for piece in random.choices(PIECES, k=random.choice((0, 1, 2, 3, 5, 12))))


def _with_piece(text: str, random: Random) -> str:
    at = random.randint(0, len(text))
    return text[:at] + _value(random) + text[at:]


def _check_cut_off(action: Action, start: str) -> None:
    """A reply that was cut off never yields a part of a value."""
    with suppress(ProtocolError):
        assert parse(start, cut_off=True).fields.items() <= action.fields.items(), ascii(start)


def _check_streamed(reply: str, step: int) -> None:
    pieces: list[str] = []
    stream = Stream(Request([], action=True), pieces.append)
    any(stream.add(reply[at : at + step]) for at in range(0, len(reply), step))
    text = stream.finish()
    assert text == "".join(pieces) == reply[: len(text)], ascii(reply)
