"""Small projects, made from stretches of real modules."""

import ast
import importlib.util
import warnings
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from random import Random

from training.synth.sources import Source

MAX_MODULE_BYTES = 500_000
MAX_LINES = 150
PACKAGES = ("app", "core", "lib", "tools", "service", "backend", "engine", "pipeline", "api", "worker", "billing")


@dataclass(frozen=True)
class Project:
    files: dict[str, str]
    # The file that the task is about, and the module that it was cut from.
    path: str
    origin: str

    @property
    def text(self) -> str:
        return self.files[self.path]

    @cached_property
    def tree(self) -> ast.Module:
        return ast.parse(self.text)

    def with_span(self, node: ast.expr, text: str) -> str:
        """The file with a one-line expression replaced."""
        lines = self.text.encode().split(b"\n")
        line = lines[node.lineno - 1]
        lines[node.lineno - 1] = line[: node.col_offset] + text.encode() + line[node.end_col_offset :]
        return b"\n".join(lines).decode()


def cut_project(source: Source, rng: Random) -> Project | None:
    origins = rng.sample(source.modules, min(len(source.modules), rng.randint(1, 3)))
    package = rng.choice(PACKAGES)
    folder = PurePosixPath(rng.choice(["", package, package, f"src/{package}"]))
    files: dict[str, str] = {}
    for origin in origins:
        if text := _stretch(_statements(source.root / origin), rng):
            files.setdefault(str(folder.joinpath(*PurePosixPath(origin).parts[-rng.choice([1, 1, 2]) :])), text)
        elif not files:
            return None
    return Project(files, next(iter(files)), origins[0])


def _stretch(statements: list[str], rng: Random) -> str:
    start = rng.choice([0, rng.randrange(len(statements) or 1)])
    kept: list[str] = []
    lines = 0
    for statement in statements[start:]:
        if (lines := lines + statement.count("\n")) > MAX_LINES:
            break
        kept.append(statement)
    return "".join(kept).lstrip("\n")


@lru_cache(maxsize=2048)
def _statements(path: Path) -> list[str]:
    """A module's top-level statements, each with the comments above it. None of them if it does not parse."""
    try:
        if path.stat().st_size > MAX_MODULE_BYTES:
            return []
        text = importlib.util.decode_source(path.read_bytes())
        with warnings.catch_warnings(action="error"):
            ends = sorted({statement.end_lineno or 0 for statement in ast.parse(text).body})
    except (SyntaxError, ValueError, RecursionError, OSError):
        return []
    lines = text.split("\n")
    return ["\n".join(lines[start:end]) + "\n" for start, end in zip([0, *ends], ends, strict=False)]
