"""A request, a project, and a way to tell whether the request was met."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Case:
    id: str
    kind: str
    request: str
    files: dict[str, str]
    # For a question: patterns that the answer must all match.
    answer: tuple[str, ...] = ()
    # For a change: the files that a reference solution writes, and a program that passes only on a right result.
    # The program may use the functions of `inside.Project` as `project.NAME`.
    solution: dict[str, str] = field(default_factory=dict)
    check: str = ""
    # A change that cannot be made as it stands: the right outcome is a question back, and no edit.
    asks: bool = False
    # The actions that make a right first step.
    first: tuple[str, ...] = ()
    # For a question: patterns that the answer must not match.
    wrong: tuple[str, ...] = ()
    # With `asks`: patterns that say why it cannot be done. A reply must match them all, and then need not ask.
    says: tuple[str, ...] = ()
    # As the runner's --scope and --dry-run.
    scope: str = ""
    dry_run: bool = False


def write_files(root: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
