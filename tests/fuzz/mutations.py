"""Small changes to text, JSON values and bytes."""

import copy
import json
import re
from random import Random

ODD_TEXTS = [
    *("", " ", "\n", "\r\n", "\0", "\ud83d", "\u2028", "é", "İß", "😀", "²٣", "\x1b[0m", "\\", '"', "'", "`", "```\n"),
    *("{", "[", "<", ">", "/", "..", "*", "%", "-1", "0", "9" * 5000, "{}", "[]", "null", '{"a": 1e999}', "\t"),
]
# For a target to replace in the text: Python cannot copy or write a value that is nested deeply.
NEST_HERE = "nest here"
ODD_VALUES = [
    *(None, True, False, 0, 1, -1, 7, -1.5, 10**30, -(10**18), 1e308, float("nan")),
    *([], [None], [[]], [{}], ["x"], [1], {}, {"text": 1}, {"a": {}}, {"type": "text"}),
    *("0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00"),
]


def mutated_text(text: str, random: Random) -> str:
    """With one run of words or lines dropped, repeated, moved or replaced."""
    parts = text.splitlines(keepends=True) if random.random() < 0.4 else re.findall(r"\w+|\W", text)
    start = random.randint(0, len(parts))
    end = start + random.choice((0, 1, 1, 2, 5, len(parts)))
    taken = "".join(parts[start:end])
    repeated = taken[:60] * random.choice((2, 2, 3, 50, 1000))
    elsewhere = "".join(parts[random.randint(0, len(parts)) :][:3])
    parts[start:end] = random.choice(("", repeated, elsewhere, taken.swapcase(), *random.sample(ODD_TEXTS, 2)))
    return "".join(parts)


def mutated_bytes(data: bytes, random: Random) -> bytes:
    at = random.randint(0, len(data))
    noise = random.randbytes(random.randint(1, 8))
    return data[:at] + random.choice((b"", noise + data[at:], noise + data[at + len(noise) :], data[at // 2 :]))


def mutate_json(value: list | dict, random: Random, changes: int) -> None:
    """Drop, repeat and replace parts of `value` in place. Parts taken from elsewhere in it keep ids plausible."""
    spots = list(_places(value))
    parts = [container[key] for container, key in spots]
    for container, key in random.sample(spots, min(changes, len(spots))):
        if key not in (container if isinstance(container, dict) else range(len(container))):
            continue
        old, roll = container[key], random.random()
        if roll < 0.15:
            del container[key]
        elif roll < 0.3:
            container[key] = copy.deepcopy(random.choice([*ODD_VALUES, random.choice(ODD_TEXTS)]))
        elif roll < 0.55:
            alike = [part for part, (_, name) in zip(parts, spots, strict=True) if name == key or roll < 0.35]
            container[key] = copy.deepcopy(random.choice(alike))
        elif isinstance(old, str):
            container[key] = _mutated_string(old, random)
        elif isinstance(container, list):
            container.insert(random.randint(0, len(container)), copy.deepcopy(old))
        else:
            container[key] = random.choice(([old], json.dumps(old), NEST_HERE))


def _mutated_string(text: str, random: Random) -> str:
    """Arguments and results are often JSON inside a string."""
    try:
        inner = [json.loads(text)]
    except (ValueError, RecursionError):
        return mutated_text(text, random)
    mutate_json(inner, random, 1)
    return json.dumps(inner[0] if inner else None)


def _places(value: object, depth: int = 12):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys if depth else ():
        yield value, key
        yield from _places(value[key], depth - 1)
