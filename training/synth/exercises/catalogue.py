"""Functions put together from the parts in catalogue.toml, each with a description."""

import re
import tomllib
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

from python_vibe.project.symbols import undefined
from training.synth.exercises.exercise import Exercise, calls_of
from training.synth.splits import Split, split_of
from training.synth.wording import expand

CALLS = 12
ANNOTATIONS = {
    **dict.fromkeys(("int", "count", "large"), "int"),
    **dict.fromkeys(("word", "letter", "text", "joined", "path", "key"), "str"),
    **dict.fromkeys(("digits", "mixed", "blank", "answer", "version", "date"), "str"),
    **dict.fromkeys(("ints", "counts"), "list[int]"),
    **dict.fromkeys(("mapping", "record"), "dict"),
    "grid": "list[list[int]]",
    "words": "list[str]",
    "records": "list[dict]",
}
MODULES = ("calendar", "collections", "datetime", "json", "math", "os", "re", "statistics", "string")
_SLOT = re.compile(r"{([a-z]+)\.([a-z]+)}")


@cache
def catalogue() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def exercise(rng: Random, split: Split, *, annotated: bool = False) -> Exercise:
    """A split owns a template with certain parts, whatever nouns and numbers fill it."""
    while True:
        filled, key = fill(rng.choice(catalogue()[rng.choice(["composed", "single"])]), rng, annotated=annotated)
        if split_of(key) == split:
            return filled


def fill(template: list[str], rng: Random, *, annotated: bool) -> tuple[Exercise, str]:
    """A function, and the key that decides its split."""
    name, takes, returns, *bodies = template
    slots = _Slots(rng)
    body = slots.fill(rng.choice(bodies))
    key = " ".join([bodies[0], *sorted(slots.parts)])
    name, returns = (slots.fill(expand(text, rng)) for text in (name, returns))
    return _function(name, slots.fill(takes), returns, body, rng, annotated), key


def _function(name: str, takes: str, returns: str, body: str, rng: Random, typed: bool) -> Exercise:
    kinds = dict(parameter.split(": ") for parameter in takes.split("; "))
    header = ", ".join(f"{key}: {ANNOTATIONS[kind.split()[0]]}" if typed else key for key, kind in kinds.items())
    summary = rng.choice([f"Return {returns}.", returns[0].upper() + returns[1:] + "."])
    lines = [f'"""{summary}"""'] * (rng.random() < 0.8) + body.split("\n")
    code = f"def {name}({header}):\n" + "".join(f"    {line}\n" for line in lines)
    imports = tuple(f"import {module}" for module in MODULES if f"{module}." in body and module in undefined(code))
    return Exercise(name, code, imports, calls_of(list(kinds.values()), rng, CALLS), returns)


class _Slots:
    """Fills `{slot.field}`, with one option for each slot throughout a function."""

    def __init__(self, rng: Random) -> None:
        self.parts: list[str] = []
        self._rng = rng
        self._chosen: dict[str, dict[str, str]] = {}

    def fill(self, template: str) -> str:
        return _SLOT.sub(lambda slot: self.fill(self._field(slot[1], slot[2])), template)

    def _field(self, slot: str, field: str) -> str:
        if slot not in self._chosen:
            fields, *options = catalogue()["slots"][slot]
            self._chosen[slot] = option = dict(zip(fields, self._rng.choice(options), strict=True))
            self.parts += [option["code"]] if "code" in option else []
        text = self._chosen[slot][field]
        return text if field == "code" else expand(text, self._rng)
