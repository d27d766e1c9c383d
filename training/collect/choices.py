"""What the user has chosen for a file of traces: redaction rules, and what to forget.

The choices spell what is private, so they are kept in the state folder. Each trace of the file carries their name,
which is how they follow it when it moves.
"""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from python_vibe.errors import UserError
from python_vibe.files import read_text, state_dir, write_atomic
from training.records import read_record
from training.redact import Rules


class Forgotten(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A trace that is gone, and the hashes by which a copy of it is known. See `Entry` for the marks."""

    id: str
    started: str = ""
    # The choice that it went with, if it was not named itself: another trace's id, or a project's text.
    went_with: str = ""
    # The place of the file from which `forget` took it. Empty if its line was deleted by hand.
    place: str = ""
    forkable: bool = False
    marks: bytes = b""
    call_marks: bytes = b""


class Choices(msgspec.Struct, kw_only=True):
    version: int = 1
    rules: Rules = msgspec.field(default_factory=Rules)
    forgotten_projects: list[str] = []
    forgotten: list[Forgotten] = []
    # Hashes of the paths that the file has had, and the ids that it has held. A dataset knows only those ids.
    places: list[str] = []
    traces: list[str] = []

    @property
    def is_empty(self) -> bool:
        return self.rules == Rules() and not self.forgotten and not self.forgotten_projects


def place_of(file: Path) -> str:
    return hashlib.sha256(os.fsencode(os.path.realpath(file))).hexdigest()[:16]


def path_of(name: str) -> Path:
    return state_dir() / "rules" / f"{name}.json"


def save_choices(name: str, choices: Choices) -> None:
    write_atomic(path_of(name), msgspec.json.format(msgspec.json.encode(choices)) + b"\n", mode=0o600)


def all_choices() -> dict[str, Choices]:
    """By name. A file that lists no place is named after its one place."""
    found = {path.stem: read_record(path, Choices) for path in sorted(path_of("").parent.glob("[!.]*.json"))}
    return {
        name: choices if choices.places else msgspec.structs.replace(choices, places=[name])
        for name, choices in found.items()
        if choices
    }


def choices_for(file: Path, carried: Iterable[str]) -> dict[str, Choices]:
    """Those whose names the file's traces carry or, if they carry none, those that were used at its path."""
    known, names = all_choices(), [name for name in dict.fromkeys(carried) if name]
    with suppress(FileNotFoundError):
        names = names or read_text(note_beside(file)).split()
    require_choices(names, known, file)
    place = place_of(file)
    return {name: known[name] for name in names or [name for name in known if place in known[name].places]}


def unplaced(known: dict[str, Choices]) -> dict[str, Choices]:
    """The rules that releases before 0.5.0 stored. They name no traces, so a file that has moved may be anyone's."""
    return {name: choices for name, choices in known.items() if choices.places == [name]}


def require_choices(names: Iterable[str], known: dict[str, Choices], made: Path) -> None:
    if missing := sorted(set(names) - known.keys() - {""}):
        raise UserError(
            f"{made} was made with your own redaction rules or forgets, which cannot be found. Copy "
            f"{path_of(missing[0])} from the state folder that it was made with. To go on without them, "
            "collect the traces into a new file."
        )


def note_beside(file: Path) -> Path:
    """Holds the name of the choices while the file has no trace to carry it."""
    return file.with_name(f".{file.name[:100]}.rules")


def joined(parts: Iterable[Choices]) -> Choices:
    """All the choices as one. A later term takes back an earlier allowance of the same text."""
    total = Choices()
    for part in parts:
        allowed = [value for value in total.rules.allow if value not in part.rules.terms]
        total = Choices(
            rules=Rules(
                tuple(_union(total.rules.terms, part.rules.terms)),
                tuple(_union(total.rules.patterns, part.rules.patterns)),
                tuple(_union(allowed, part.rules.allow)),
            ),
            forgotten_projects=_union(total.forgotten_projects, part.forgotten_projects),
            forgotten=list({gone.id: gone for gone in (*total.forgotten, *part.forgotten)}.values()),
            places=_union(total.places, part.places),
            traces=_union(total.traces, part.traces),
        )
    return total


def _union(first: Iterable[str], second: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*first, *second]))
