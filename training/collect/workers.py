"""Reading and redacting logs on every core."""

import gc
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from python_vibe.console import progress
from python_vibe.formats.bounded import MAX_BYTES
from training.collect.filters import Filters
from training.collect.forgetting import FORGOTTEN, forgotten_with
from training.collect.log import Log
from training.collect.reading import UNREADABLE, Tally, read_log
from training.collect.sources import recognise
from training.collect.spool import Entry, open_spool, redacted, spool
from training.processes import cores, parallel_map
from training.redact import Redactor, Rules
from training.redact.fingerprints import Fingerprints

# Less than this is read sooner than another process starts.
BYTES_PER_WORKER = 4 << 20
# Merging may give a trace a longer id and session.
_ROOM_FOR_IDS = 1024


class Job(NamedTuple):
    """A log or, if it is large and holds many sessions, every `parts`-th of them."""

    path: Path
    size: int
    part: int = 0
    parts: int = 1


class Settings(NamedTuple):
    filters: Filters
    rules: Rules
    forgotten_projects: tuple[str, ...]
    fingerprints: Fingerprints
    choices: str  # their name, which each trace carries


@dataclass
class Reading:
    """What one log gave."""

    entries: list[Entry] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    # In the clear, so they are held in memory alone.
    secrets: dict[str, str] = field(default_factory=dict)
    # The ids of its sessions in forgotten projects. A stored project may be redacted past recognition.
    forgotten: dict[str, str] = field(default_factory=dict)
    # The names of other choices that its traces carry, if it is a file of traces.
    choices: set[str] = field(default_factory=set)
    # Earlier files of the same thread, whose turns are in `entries` as far as they still stand.
    continues: list[Path] = field(default_factory=list)

    def add(self, part: "Reading") -> None:
        """All but the entries, which need sorting."""
        self.tally.add(part.tally)
        self.secrets |= part.secrets
        self.forgotten |= part.forgotten
        self.choices |= part.choices
        self.continues += part.continues


def spool_logs(paths: list[Path], settings: Settings, folder: Path) -> dict[Path, Reading]:
    """Redact the logs into files in `folder`. The entries come in the same order on any number of cores."""
    sizes = {path: _size(path) for path in paths}
    total = sum(sizes.values())
    workers = max(1, min(cores(), total // BYTES_PER_WORKER))
    jobs = [job for path, size in sizes.items() for job in _jobs(path, size, workers)]
    readings = {path: Reading() for path in paths}
    numbered: dict[Path, list[tuple[int, Entry]]] = {path: [] for path in paths}
    work = partial(_run, settings=settings, folder=folder)
    jobs.sort(key=lambda job: -job.size)
    # The scanner builds its automata as it reads. What it has built by the time of the fork, no worker builds again.
    first = next((job for job in jobs[workers:] if job.size <= BYTES_PER_WORKER), None)
    done = [work(first)] if first else []
    with _mapper(min(workers, len(jobs))) as each:
        # Workers fork here, before the progress bar has a thread.
        results = chain(done, each(work, [job for job in jobs if job is not first]))
        with progress("collecting", total) as advance:
            for job, part in results:
                numbered[job.path] += [(at * job.parts + job.part, entry) for at, entry in enumerate(part.entries)]
                readings[job.path].add(part)
                advance(job.size)
    for path, pairs in numbered.items():
        readings[path].entries = [entry for _, entry in sorted(pairs, key=lambda pair: pair[0])]
    return readings


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def _jobs(path: Path, size: int, workers: int) -> list[Job]:
    parts = min(workers, size // (4 * BYTES_PER_WORKER))
    with suppress(*UNREADABLE):
        if parts > 1 and (format := recognise(Log(path))) and format.many_sessions:
            return [Job(path, size // parts, part, parts) for part in range(parts)]
    return [Job(path, size)]


def _mapper(workers: int) -> AbstractContextManager[Any]:
    return parallel_map(workers) if workers > 1 else nullcontext(map)


@lru_cache(maxsize=1)
def _redactor(rules: Rules, fingerprints: Fingerprints) -> Redactor:
    return Redactor(rules, fingerprints)


@contextmanager
def _without_collection() -> Iterator[None]:
    """A log becomes a great many objects and hardly any cycles, so Python's collector need look only afterwards."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _run(job: Job, settings: Settings, folder: Path) -> tuple[Job, Reading]:
    reading, met, redactor = Reading(), Tally(), _redactor(settings.rules, settings.fingerprints)
    redactor.counts, redactor.secrets = reading.tally.redacted, reading.secrets
    with open_spool(folder) as file, _without_collection():
        for found in islice(read_log(job.path, settings.filters, met), job.part, None, job.parts):
            trace, project = found.trace, forgotten_with(found.trace.project, settings.forgotten_projects)
            if project or not found.wanted:
                reading.forgotten |= {trace.id: project} if project and found.named else {}
                reading.tally.skipped[FORGOTTEN] += found.wanted
                redactor.learn_from(trace)
                continue
            reading.continues = found.continues
            reading.choices |= {trace.rules} - {"", settings.choices}
            entry = spool(redacted(replace(trace, rules=settings.choices), redactor, found.homes), file)
            if entry.size <= MAX_BYTES - _ROOM_FOR_IDS:
                reading.entries.append(replace(entry, named=found.named))
            else:
                # The output could not be read again with such a line in it.
                reading.tally.skipped[f"session over {MAX_BYTES >> 20} MB"] += 1
    # Every part meets the same skips.
    if not job.part:
        reading.tally.add(met)
    return job, reading
