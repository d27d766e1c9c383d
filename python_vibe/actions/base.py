"""What an action may use, and how it ends a run."""

from typing import Literal, NamedTuple, Protocol

from python_vibe.project.workspace import Workspace

Fields = dict[str, str]


class Finish(NamedTuple):
    stop: Literal["done", "asked"]
    summary: str


class Tools(Protocol):
    """Reading is free. Whatever has an effect is approved first, and raises `Refused` if it may not happen."""

    workspace: Workspace

    def write(self, path: str, text: str) -> str: ...

    def run(self, line: str) -> str: ...

    def answer(self, question: str) -> str | None: ...

    def verify(self, summary: str) -> None:
        """Refuse if the work is not fit to be called done."""
