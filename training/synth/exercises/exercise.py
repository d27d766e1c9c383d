"""A function with calls to try on it."""

import ast
import re
from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

WORDS = (
    "apple", "kiwi", "Bob", "level", "cat", "Hello", "sun", "data", "red", "Paris", "noon", "tea", "go", "banana",
    "Ann", "river", "ab", "WOW", "map", "stone", "Eve", "blue", "python", "a", "green", "ok",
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


# Short arguments, since a small model must be able to work out the result. A kind may be followed by a detail.
_VALUES: dict[str, Callable[[Random, str], object]] = {
    "int": lambda rng, _: rng.choice([0, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 10, 10, 12, 20, 100, -1, -4]),
    "count": lambda rng, _: rng.randint(1, 5),
    "ints": lambda rng, _: rng.choices([0, 1, 1, 2, 2, 3, 3, 4, 5, 6, 8, 10, 12, -1, -2], k=rng.randint(2, 4)),
    "counts": lambda rng, _: rng.choices(range(1, 6), k=rng.randint(2, 4)),
    "large": lambda rng, _: rng.choice([12, 18, 24, 30, 45, 50, 64, 75, 90, 100, 125, 360, 2000, 2024]),
    "grid": lambda rng, _: [rng.choices(range(7), k=2) for _ in range(2)],
    "digits": lambda rng, _: str(rng.randint(1, 99)),
    "mixed": lambda rng, _: rng.choice(["a1b2", "R2D2", "42", "abc", "Room 12", "x-9", "OK", "7up", "2024", "v3.1"]),
    "blank": lambda rng, _: rng.choice(["", " ", "  ", " a ", "sun", "go "]),
    "answer": lambda rng, _: rng.choice(["yes", "Y", "no", "YES", "n", "maybe"]),
    "version": lambda rng, _: ".".join(str(rng.randint(0, 4)) for _ in range(rng.randint(2, 3))),
    "date": lambda rng, _: f"{rng.randint(2019, 2026)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
    "word": lambda rng, _: rng.choice(WORDS),
    "letter": lambda rng, _: rng.choice("aeonbl"),
    "words": lambda rng, _: rng.choices(WORDS, k=rng.randint(2, 3)),
    "text": lambda rng, _: rng.choice(["", "", "", " "]) + " ".join(rng.choices(WORDS, k=rng.randint(1, 3))),
    "joined": lambda rng, separator: separator.join(rng.choices(WORDS, k=2)),
    "path": lambda rng, _: rng.choice(PATHS),
    "mapping": lambda rng, _: {key: rng.randint(0, 9) for key in rng.sample("abc", 2)},
    "key": lambda rng, _: rng.choice("abc"),
    "record": lambda rng, field: {field: rng.randint(0, 9)},
    "records": lambda rng, field: [{field: rng.randint(0, 9)} for _ in range(2)],
}


def _value(kind: str, rng: Random) -> object:
    name, _, detail = kind.partition(" ")
    return _VALUES[name](rng, detail)


def calls_of(kinds: Sequence[str], rng: Random, count: int) -> tuple[str, ...]:
    written = (", ".join(repr(_value(kind, rng)) for kind in kinds).replace("'", '"') for _ in range(count))
    return tuple(dict.fromkeys(written))
