"""Reading and redacting logs on every core."""

import os
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from python_vibe.console import progress
from python_vibe.formats.bounded import MAX_BYTES
from training.collect.filters import Filters
from training.collect.log import Log
from training.collect.reading import UNREADABLE, Tally, read_log
from training.collect.sources import recognise
from training.collect.spool import Entry, open_spool, redacted, spool
from training.redact import Redactor, Rules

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


def spool_logs(paths: list[Path], filters: Filters, rules: Rules, folder: Path, tally: Tally) -> list[Entry]:
    """Redact the logs into files in `folder`. The entries come in the same order on any number of cores."""
    sizes = {path: _size(path) for path in paths}
    total = sum(sizes.values())
    workers = max(1, min(_cores(), total // BYTES_PER_WORKER))
    jobs = [job for path, size in sizes.items() for job in _jobs(path, size, workers)]
    numbered: dict[Path, list[tuple[int, Entry]]] = {path: [] for path in paths}
    work = partial(_run, filters=filters, rules=rules, folder=folder)
    with _mapper(min(workers, len(jobs))) as each:
        # Workers fork here, before the progress bar has a thread.
        results = each(work, sorted(jobs, key=lambda job: -job.size))
        with progress("collecting", total) as advance:
            for job, entries, counted in results:
                numbered[job.path] += [(number * job.parts + job.part, entry) for number, entry in enumerate(entries)]
                tally.add(counted)
                advance(job.size)
    return [entry for pairs in numbered.values() for _, entry in sorted(pairs, key=lambda pair: pair[0])]


def _cores() -> int:
    # Windows can wait on 61 processes at most.
    return min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 61)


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
    if workers <= 1:
        return nullcontext(map)
    from training.processes import parallel_map

    return parallel_map(workers)


@cache
def _redactor(rules: Rules) -> Redactor:
    return Redactor(rules)


def _run(job: Job, filters: Filters, rules: Rules, folder: Path) -> tuple[Job, list[Entry], Tally]:
    tally, redactor = Tally(), _redactor(rules)
    redactor.counts.clear()
    with open_spool(folder) as file:
        traces = islice(read_log(job.path, filters, tally), job.part, None, job.parts)
        spooled = [spool(redacted(trace, redactor, homes), file) for trace, homes in traces]
    # Every part meets the same skips.
    tally = Tally() if job.part else tally
    tally.redacted.update(redactor.counts)
    # The output could not be read again with such a line in it.
    entries = [entry for entry in spooled if entry.size <= MAX_BYTES - _ROOM_FOR_IDS]
    tally.skipped[f"session over {MAX_BYTES >> 20} MB"] += len(spooled) - len(entries)
    return job, entries, tally
