"""A function with calls to try on it."""

import ast
import re
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

WORDS = (
    "apple", "kiwi", "Bob", "level", "cat", "Hello", "sun", "data", "red", "Paris", "noon", "tea", "go", "banana", "Ann",
    "river", "ab", "WOW", "map", "stone", "Eve", "blue", "python", "a", "green", "ok",
)  # fmt: skip
PATHS = ("src/app.py", "notes.txt", "a/b/c.csv", "logs/old.log", "img/cat.png", "setup.cfg", "/tmp/x.json", "lib/io.py")


class Exercise(NamedTuple):
    name: str
    code: str
    # The import lines that the code needs.
    imports: tuple[str, ...]
    # Argument lists as source text. Some may be ones that the function rejects.
    calls: tuple[str, ...]
    # What it returns, as a noun phrase; known for the catalogue's only.
    returns: str = ""
    origin: str = ""

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(self.parameters)})"

    @property
    def parameters(self) -> list[str]:
        (function,) = ast.parse(self.code).body
        assert isinstance(function, ast.FunctionDef)
        return [argument.arg for argument in function.args.args]

    @property
    def bare(self) -> str:
        """The code without its one-line docstring."""
        return re.sub(r'(?m)^    """.*"""\n', "", self.code)


def module_text(exercises: Sequence[Exercise]) -> str:
    imports = "".join(f"{line}\n" for line in sorted({line for item in exercises for line in item.imports}))
    return "\n\n".join(filter(None, [imports, *(item.code for item in exercises)]))


def value(kind: str, rng: Random) -> object:
    """A short argument: a small model must be able to work out the result."""
    few = rng.randint(2, 4)
    match kind.split():
        case ["int"]:
            return rng.choice([0, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 10, 10, 12, 20, 100, -1, -4])
        case ["count"]:
            return rng.randint(1, 5)
        case ["ints"]:
            return [rng.choice([0, 1, 1, 2, 2, 3, 3, 4, 5, 6, 8, 10, 12, -1, -2]) for _ in range(few)]
        case ["word"]:
            return rng.choice(WORDS)
        case ["letter"]:
            return rng.choice("aeonbl")
        case ["words"]:
            return rng.choices(WORDS, k=min(few, 3))
        case ["text"]:
            return rng.choice(["", "", "", " "]) + " ".join(rng.choices(WORDS, k=few - 1))
        case ["joined", separator]:
            return separator.join(rng.choices(WORDS, k=2))
        case ["path"]:
            return rng.choice(PATHS)
        case ["mapping"]:
            return {key: rng.randint(0, 9) for key in rng.sample("abc", 2)}
        case ["key"]:
            return rng.choice("abc")
        case ["records", field]:
            return [{field: rng.randint(0, 9)} for _ in range(2)]
    raise ValueError(kind)


def calls_of(kinds: Sequence[str], rng: Random, count: int) -> tuple[str, ...]:
    written = (", ".join(repr(value(kind, rng)) for kind in kinds).replace("'", '"') for _ in range(count))
    return tuple(dict.fromkeys(written))
