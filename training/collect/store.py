"""A file of traces while a command changes it: its entries, the user's choices for it, and writing it anew."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from python_vibe.console import progress, say
from python_vibe.errors import UserError
from python_vibe.files import atomic_file, claimed, write_atomic
from python_vibe.formats.bounded import read_lines
from python_vibe.formats.trace import read_jsonl, read_traces
from training.collect.choices import (
    Choices,
    all_choices,
    choices_for,
    joined,
    note_beside,
    path_of,
    place_of,
    save_choices,
    unplaced,
)
from training.collect.forgetting import forgotten_with, records_of
from training.collect.index import Index, ReadLog, hash_of, index_before_move, read_index, stamp_of, write_index
from training.collect.locations import SPOOL_PREFIX
from training.collect.session import digest
from training.collect.spool import Entry, redacted, respool, spool
from training.redact import Redactor, Rules
from training.redact.fingerprints import Fingerprints, add_fingerprints, read_fingerprints


class _Ours(msgspec.Struct):
    """Other data can fit a trace, whose fields have defaults. We always write the version."""

    version: int
    id: str = ""
    rules: str | None = None  # None before 0.5.0


@contextmanager
def open_store(path: Path, rules: Rules) -> Iterator["Store"]:
    """Commands on one file take turns, so that each keeps the traces and obeys the choices of those before it."""
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is not a regular file. Name a file such as {path / 'traces.jsonl'}.")
    real = Path(os.path.realpath(path))
    # Beside the output, since the system's temporary folder may be held in memory. It replaces a killed run's.
    folder = real.with_name(SPOOL_PREFIX + digest(real.name))
    with claimed(path, wait=True):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700)
        try:
            with (folder / "store").open("ab") as file:
                yield Store(path, rules, folder, file)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


class Store:
    """`entries` are the stored traces as today's redactor and the user's choices leave them."""

    choices: Choices
    name: str  # of the choices; empty while there are none

    def __init__(self, path: Path, rules: Rules, folder: Path, spool: BinaryIO) -> None:
        self.path, self.folder, self.spool = path, folder, spool
        self._index = index = read_index(path)
        self._stamp = stamp_of(path)
        is_indexed = bool(self._stamp) and self._stamp == index.stamp
        heads: list[Entry] | list[_Ours] = index.entries if is_indexed else self._heads()
        self._ids = {head.id for head in heads}
        if not index.stamp:
            self._index = replace(index_before_move(self._ids), made_by="")
        self._take_choices({head.rules for head in heads}, rules)
        self._is_current = is_indexed and index.made_by == hash_of(self.choices.rules)
        self.entries = index.entries if self._is_current else self._redacted_again()
        if not is_indexed:
            self._forget_deleted_lines()
            self._settle_returned_lines()

    @cached_property
    def fingerprints(self) -> Fingerprints:
        return read_fingerprints(self._ids | set(self.choices.traces))

    @cached_property
    def redactor(self) -> Redactor:
        """Put the secrets that new traces gave away into its `secrets`: saving removes them from all."""
        return Redactor(self.choices.rules, self.fingerprints)

    @property
    def read_logs(self) -> dict[str, ReadLog]:
        """The logs that have nothing to add while they stay as they are."""
        return self._index.logs if self._is_current and self._index.forgets == self._forgets() else {}

    def choose(self, choices: Choices) -> None:
        """They are saved at once: a later run must obey them, even if this one is killed."""
        if choices != self.choices and (self.name or not choices.is_empty):
            self.name = self.name or os.urandom(8).hex()
            save_choices(self.name, choices)
        self.choices = choices

    def adopt(self, names: set[str]) -> bool:
        """Add the choices of these names, as far as they can be found. Returns whether that changed any."""
        known, before = all_choices() if names else {}, self.choices
        others = (replace(known[name], places=[]) for name in names if name in known)
        self.choose(joined([*others, before]))
        return _effect(self.choices) != _effect(before)

    def forget(self, going: Mapping[str, str]) -> list[Entry]:
        """Take out these traces, each with the choice that it goes with, and return them."""
        gone = [entry for entry in self.entries if entry.id in going]
        if gone:
            self.entries = [entry for entry in self.entries if entry.id not in going]
            self._remember(gone, going, place_of(self.path))
        return gone

    def forget_project(self, text: str) -> list[Entry]:
        self.choose(joined([self.choices, Choices(forgotten_projects=[text])]))
        return self.forget({entry.id: text for entry in self.entries if forgotten_with(entry.project, [text])})

    def save(self, entries: list[Entry], logs: dict[str, ReadLog]) -> None:
        """Replace the file if it would differ. The index comes last, so that after a kill all is done again."""
        secrets = dict(self.redactor.secrets)
        if secrets:
            entries = list(self._swept(entries, self.redactor.knowing(secrets)))
        entries = [
            entry if entry.rules == self.name else respool(entry, replace(entry.trace(), rules=self.name), self.spool)
            for entry in entries
        ]
        ids = [*dict.fromkeys(name for entry in entries for name in (entry.id, entry.session))]
        if self.name:
            self.choose(joined([self.choices, Choices(traces=ids)]))
        if has_changed := not self._is_current or entries != self._index.entries:
            entries = self._write(entries)
        if has_changed or secrets:
            add_fingerprints([*ids, *self._ids], secrets)
        stamp = stamp_of(self.path) if has_changed else self._stamp
        index = Index(stamp, hash_of(self.choices.rules), self._forgets(), entries, logs)
        if index != self._index:
            write_index(self.path, index)
        self.entries = entries

    def _forgets(self) -> str:
        return hash_of(self.choices.forgotten_projects, [gone.id for gone in self.choices.forgotten])

    def _heads(self) -> list[_Ours]:
        with self._left_alone():
            return [head for _, head in read_jsonl(self.path, _Ours, "a trace")] if self.path.exists() else []

    @contextmanager
    def _left_alone(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            raise UserError(
                f"{str(error).rstrip('.')}. It was left as it is: name another file with --out or --file."
            ) from None

    def _take_choices(self, names: set[str | None], rules: Rules) -> None:
        found, place = choices_for(self.path, sorted(filter(None, names))), place_of(self.path)
        if None in names and not found and rules == Rules():
            found = self._rules_before_move()
        # A name goes into every trace, and one that is a hash of the path would help to guess the user's account.
        self.name = next((name for name in found if name not in unplaced(found)), "")
        self.choices = found.get(self.name, Choices())
        earlier = (
            replace(choices, places=[]) if name in unplaced(found) else choices for name, choices in found.items()
        )
        self.choose(joined([*earlier, Choices(rules=rules, places=[place])]))
        if place in found:
            path_of(place).unlink()
        if any(choices.rules != Rules() for choices in found.values()):
            say(f"Also using the rules of earlier runs, kept in {path_of(self.name)}")

    def _rules_before_move(self) -> dict[str, Choices]:
        """An earlier release kept rules by the file's path alone. If this file shows that it had some, all apply."""
        with self.path.open("rb") as file:
            if not any(b"REDACTED_TERM_" in line for line in read_lines(file, self.path)):
                return {}
        if found := unplaced(all_choices()):
            return found
        raise UserError(
            f"{self.path} was collected with your own redaction rules, which cannot be found. "
            "Give them again with --term, --pattern or --rules, or collect the traces into a new file."
        )

    def _redacted_again(self) -> list[Entry]:
        """New rules and a newer redactor apply to stored traces too, since their logs may be gone."""
        if not self.path.exists():
            return []
        entries = []
        with self._left_alone(), progress("checking stored traces", self.path.stat().st_size) as advance:
            for trace in read_traces(self.path):
                clean = redacted(replace(trace, rules=self.name), self.redactor)
                entries.append(replace(spool(clean, self.spool), outdated=True))
                advance(entries[-1].size)
        return entries

    def _forget_deleted_lines(self) -> None:
        """Deleting a trace's line forgets it. An older copy of the file, or an empty one, forgets nothing."""
        known = {entry.id: entry for entry in self._index.entries}
        is_same_file = all(
            entry.id in known and len(entry.marks) == len(known[entry.id].marks) for entry in self.entries
        )
        if not (self.entries and is_same_file and self._stamp[0] > self._index.stamp[0]):
            return
        ours = self._ids | {gone.id for gone in self.choices.forgotten}
        if deleted := [entry for entry in known.values() if entry.id not in ours]:
            self._remember(deleted, {entry.id: "" for entry in deleted}, "")
            say(
                f"Lines were deleted from {self.path}, so their traces are now forgotten ({len(deleted)}). "
                "To have them back, see: python -m training.traces forget --help"
            )

    def _settle_returned_lines(self) -> None:
        """Where the file has a forgotten trace again, a deletion by hand is taken back, and a `forget` is repeated.

        A trace that was forgotten in another copy of the file stays: this may be its last.
        """
        back = [gone for gone in self.choices.forgotten if gone.id in self._ids and gone.marks]
        restored = {gone.id for gone in back if not gone.place}
        kept = [gone for gone in self.choices.forgotten if not restored & {gone.id, gone.went_with}]
        self.choose(replace(self.choices, forgotten=kept))
        if again := self.forget({gone.id: gone.went_with for gone in back if gone.place == place_of(self.path)}):
            say(f"Traces that you had forgotten were back in {self.path}, and are taken out again ({len(again)}).")

    def _remember(self, gone: list[Entry], going: Mapping[str, str], place: str) -> None:
        new = Choices(forgotten=[*records_of(gone, going, self.entries, place)], traces=[entry.id for entry in gone])
        # A trace that was forgotten before keeps the record that says why.
        self.choose(joined([self.choices, new, Choices(forgotten=self.choices.forgotten)]))

    def _swept(self, entries: list[Entry], redactor: Redactor) -> Iterator[Entry]:
        with progress("removing secrets from other traces", sum(entry.size for entry in entries)) as advance:
            for entry in entries:
                holds_one = redactor.holds_given_secret(entry.line())
                yield respool(entry, redacted(entry.trace(), redactor), self.spool) if holds_one else entry
                advance(entry.size)

    def _write(self, entries: list[Entry]) -> list[Entry]:
        """Returns the entries of the new file."""
        # `datasets` takes its schema from the start of a file, and an empty list of calls has no type.
        leader = next((entry for entry in entries if entry.calls), None)
        if self.name and not entries:
            write_atomic(note_beside(self.path), f"{self.name}\n", mode=0o600)
        written, real = [], os.fsencode(os.path.realpath(self.path))
        with atomic_file(self.path, mode=0o600) as file:
            for entry in sorted(entries, key=lambda entry: entry is not leader):
                written.append(replace(entry, file=real, offset=file.tell()))
                file.write(entry.line())
        if entries:
            note_beside(self.path).unlink(missing_ok=True)
        return written


def _effect(choices: Choices) -> list[set[str]]:
    rules, forgotten = choices.rules, (gone.id for gone in choices.forgotten)
    return list(map(set, (rules.terms, rules.patterns, rules.allow, choices.forgotten_projects, forgotten)))
