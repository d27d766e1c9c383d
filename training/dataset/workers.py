"""The work that is done for each trace, in any process: screening it, and making its rows.

Traces and rows stay in files. Only their places, and counts, pass between processes.
"""

import codecs
import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from python_vibe.errors import UserError
from python_vibe.formats import protocol
from python_vibe.formats.bounded import read_lines
from python_vibe.formats.trace import VERSION, Trace, encode_trace, read_traces
from training.base_model import load_tokenizer
from training.collect.enforcement import Enforcement
from training.collect.spool import redacted
from training.dataset import selection, splits
from training.dataset.counting import TokenCounter
from training.dataset.exchanges import check_calls
from training.dataset.overlap import HeldOut, Signature, signature_of
from training.dataset.rows import RowMaker
from training.dataset.stats import Stats, Unusable
from training.evaluate.suites import held_out_texts
from training.recipe import Recipe
from training.redact import Redactor


class Place(NamedTuple):
    path: Path
    offset: int
    length: int
    # Of an input file, which another command may replace during the build.
    stamp: tuple[int, ...] = ()

    def read(self) -> bytes:
        with self.path.open("rb") as file:
            if self.stamp and self.stamp != _stamp(file.fileno()):
                raise UserError(f"{self.path} changed during the build. Run the command again.")
            file.seek(self.offset)
            return file.read(self.length)


class Screened(NamedTuple):
    """A trace, and either why it is dropped or what its copies are known by."""

    place: Place
    source: str
    session: str
    rules: str
    verdict: str | Signature
    has_outcome: bool = False


@dataclass(frozen=True)
class Spooled(splits.Entry):
    """A trace's rows, which wait in a file until every trace is known."""

    place: Place
    tokens: int
    supervised_tokens: int


@dataclass(frozen=True)
class Settings:
    # A private folder, which is new for each build.
    scratch: Path
    base: Path
    recipe: Recipe = field(compare=False)

    def no_counts(self) -> Stats:
        return Stats(style=self.recipe.data.style, protocol=protocol.VERSION, max_length=self.recipe.max_length)


def lines_of(path: Path) -> Iterator[Place]:
    with path.open("rb") as file:
        offset, stamp = 0, _stamp(file.fileno())
        for length in map(len, read_lines(file, path)):
            yield Place(path, offset, length, stamp)
            offset += length


def screen(settings: Settings, places: list[Place]) -> list[Screened]:
    worker = worker_for(settings)
    return [screened for screened in map(worker.screen, places) if screened]


def make_rows(settings: Settings, places: list[Place]) -> tuple[list[Spooled | None], Stats]:
    """Each trace's rows, and the counts of all. A session's traces must come in one call, in their order."""
    worker, stats = worker_for(settings), settings.no_counts()
    maker = RowMaker(worker.counter, stats, worker.data)
    return [worker.spool_rows(place, maker, stats) for place in places], stats


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._recipe, self._scratch = settings.recipe, settings.scratch
        self._outcomes = selection.Outcomes(settings.recipe.data.outcomes)
        notes = selection.keeps_notes(settings.recipe.data, settings.base)
        self.data = msgspec.structs.replace(settings.recipe.data, notes=notes)
        self.counter = TokenCounter(load_tokenizer(settings.base))
        self._held_out = HeldOut(held_out_texts())
        self._enforcement, self._redactor_for = Enforcement(), cache(Redactor)
        self._names_at = cache(self._enforcement.names_at)

    def screen(self, place: Place) -> Screened | None:
        """Apply the user's rules and forgets first: a file may be an older copy, or the rules newer than it."""
        if (trace := _read_trace(place)) is None:
            return None
        carried = trace.rules
        self._enforcement.require([carried], place.path)
        if self._enforcement.is_forgotten(trace.id):
            return Screened(place, trace.source, "", carried, "forgotten")
        succeeded = self._outcomes.of(trace)
        rules = self._enforcement.rules(trace.id, [carried, *self._names_at(place.path)])
        if rules.terms or rules.patterns:
            trace = redacted(trace, self._redactor_for(rules))
            with self._spool.open("ab") as file:
                place = Place(self._spool, file.tell(), file.write(encode_trace(trace)))
        verdict = self._verdict(trace, succeeded)
        return Screened(place, trace.source, trace.session or trace.id, carried, verdict, succeeded is not None)

    def spool_rows(self, place: Place, maker: RowMaker, stats: Stats) -> Spooled | None:
        trace = _read_trace(place)
        assert trace
        rows = tokens = supervised = 0
        with self._spool.open("ab") as file:
            start = file.tell()
            try:
                for row, size in maker.rows(trace):
                    file.write(msgspec.json.encode({**row, "source": trace.source, "id": trace.id}) + b"\n")
                    rows, tokens, supervised = rows + 1, tokens + size.tokens, supervised + size.supervised_tokens
            except Unusable as reason:
                stats.dropped[str(reason)] += 1
                return None
            written = Place(self._spool, start, file.tell() - start)
        stats.source(trace.source).kept += 1
        return Spooled(trace.id, trace.source, trace.session, trace.project, rows, written, tokens, supervised)

    @property
    def _spool(self) -> Path:
        return self._scratch / str(os.getpid())

    def _verdict(self, trace: Trace, succeeded: bool | None) -> str | Signature:
        if self._recipe.data.weights.get(trace.source, 1) <= 0:
            return "its source has weight 0"
        try:
            check_calls(trace)
            selection.screen(trace, succeeded, self.data.languages)
        except Unusable as reason:
            return str(reason)
        return "overlaps an evaluation suite" if self._held_out.quoted_in(trace) else signature_of(trace)


# One for each process. A forked process inherits its parent's, with the tokenizer loaded.
worker_for = lru_cache(maxsize=1)(Worker)


def _read_trace(place: Place) -> Trace | None:
    """None for a blank line."""
    line = place.read().removeprefix(codecs.BOM_UTF8)
    if not line or line.isspace():
        return None
    try:
        if (trace := msgspec.json.decode(line, type=Trace)).version <= VERSION:
            return trace
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        pass
    # The usual reader names the line and the fault.
    deque(read_traces(place.path), maxlen=0)
    raise UserError(f"{place.path} has a line that is not a trace, at byte {place.offset}.")


def _stamp(descriptor: int) -> tuple[int, ...]:
    status = os.fstat(descriptor)
    return status.st_ino, status.st_size, status.st_mtime_ns
