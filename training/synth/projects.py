"""Small projects in varied layouts."""

import ast
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath
from random import Random

PACKAGES = ("app", "core", "lib", "tools", "service", "backend", "engine", "pipeline", "api", "worker", "billing")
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

    def alone(self) -> "Project":
        return replace(self, files={self.path: self.text})

    def sibling(self, rng: Random, *taken: str) -> str:
        """A free path beside the main file."""
        paths = (str(PurePosixPath(self.path).with_stem(stem)) for stem in MODULES)
        return rng.choice([path for path in paths if path not in self.files and path not in taken])


def lay_out(texts: list[tuple[str, str]], origin: str, rng: Random) -> Project:
    """Give each (stem, text) a path. The first is the one that the task is about."""
    package = rng.choice(PACKAGES)
    folder = PurePosixPath(rng.choice(["", "", package, package, package, f"src/{package}"]))
    files: dict[str, str] = {}
    for stem, text in texts:
        # The stem must import, without hiding a standard module or passing for a test.
        usable = stem.isidentifier() and stem not in sys.stdlib_module_names and not stem.startswith(("_", "test"))
        inner = rng.choice(PACKAGES) if rng.random() < 0.12 else ""
        files.setdefault(str(folder / inner / f"{stem if usable else rng.choice(MODULES)}.py"), text)
    return Project(files, next(iter(files)), origin)
