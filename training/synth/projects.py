"""Small projects in varied layouts."""

import ast
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath
from random import Random

PACKAGES = ("app", "core", "lib", "tools", "service", "backend", "engine", "pipeline", "api", "worker", "billing")
# Pieces of invented package names. With familiar words alone, a model never learns to copy a path.
SYLLABLES = ("py", "lex", "zor", "ka", "mint", "flux", "ro", "vex", "bel", "tok", "qu", "ers", "ify", "gen", "_db")
MODULES = (
    "utils", "helpers", "common", "stats", "text", "models", "rules", "calc", "checks", "convert", "metrics", "views",
    "report", "jobs", "storage", "client", "handlers", "tasks", "formatting", "ops", "scoring", "loader", "cli", "main",
)  # fmt: skip
# Plug-ins of the machine that makes the traces would slow each test run and show in its output.
PYTEST_SETTINGS = {"pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\npythonpath = . src\n"}


@dataclass(frozen=True)
class Project:
    files: dict[str, str]
    # The file that the task is about, and where its code came from.
    path: str
    origin: str

    @property
    def text(self) -> str:
        return self.files[self.path]

    @cached_property
    def tree(self) -> ast.Module:
        return ast.parse(self.text)

    @property
    def everything(self) -> str:
        return "\n".join(self.files.values())

    def with_text(self, text: str) -> "Project":
        return replace(self, files=self.files | {self.path: text})

    def with_span(self, node: ast.expr, text: str) -> str:
        """The file with a one-line expression replaced."""
        lines = self.text.encode().split(b"\n")
        line = lines[node.lineno - 1]
        lines[node.lineno - 1] = line[: node.col_offset] + text.encode() + line[node.end_col_offset :]
        return b"\n".join(lines).decode()

    def quoted(self, node: ast.AST) -> str:
        return f"`{ast.get_source_segment(self.text, node)}`"

    def alone(self) -> "Project":
        return replace(self, files={self.path: self.text})

    def sibling(self, rng: Random, *taken: str) -> str:
        """A free path beside the main file."""
        paths = (str(PurePosixPath(self.path).with_stem(stem)) for stem in MODULES)
        return rng.choice([path for path in paths if path not in self.files and path not in taken])


def lay_out(texts: list[tuple[str, str]], origin: str, rng: Random) -> Project:
    """Give each (stem, text) a path. The first is the one that the task is about."""
    package = _package(rng)
    folder = PurePosixPath(rng.choice(["", package, package, package, f"src/{package}"]))
    files: dict[str, str] = {}
    for stem, text in texts:
        inner = [_package(rng) for _ in range(rng.choice([0, 0, 0, 0, 0, 1, 1, 2]))]
        # The stem must import, without hiding a standard module or passing for a test.
        if not stem.isidentifier() or stem in sys.stdlib_module_names or stem.startswith(("_", "test")):
            stem = rng.choice([*MODULES, *(_package(rng) for _ in range(8)), *["__init__"] * 12 * bool(stem and inner)])
        files.setdefault(str(folder.joinpath(*inner, f"{stem}.py")), text)
    return Project(files, next(iter(files)), origin)


def _package(rng: Random) -> str:
    return rng.choice(PACKAGES) if rng.random() < 0.5 else "".join(rng.sample(SYLLABLES, 2)).lstrip("_")
