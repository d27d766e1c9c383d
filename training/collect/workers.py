"""Reading and redacting logs on every core."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from sqlite3 import Error as DatabaseError
from typing import NamedTuple

from python_vibe.console import progress
from python_vibe.errors import UserError
from training.collect.filters import Filters
from training.collect.log import Log
from training.collect.reading import Tally, read_log
from training.collect.sources import recognise
from training.collect.spool import Entry, open_spool, redacted, spool
from training.redact import Redactor, Rules

# Less than this is read sooner than another process starts.
BYTES_PER_WORKER = 4 << 20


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
    with _results(work, jobs, workers) as results, progress("collecting", total) as advance:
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
    with suppress(OSError, DatabaseError):
        if parts > 1 and (format := recognise(Log(path))) and format.many_sessions:
            return [Job(path, size // parts, part, parts) for part in range(parts)]
    return [Job(path, size)]


Result = tuple[Job, list[Entry], Tally]


@contextmanager
def _results(work: "partial[Result]", jobs: list[Job], workers: int) -> Iterator[Iterator[Result]]:
    if workers == 1 or len(jobs) == 1:
        yield map(work, jobs)
        return
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN))
    try:
        yield pool.map(work, sorted(jobs, key=lambda job: -job.size))
    except BrokenProcessPool:
        raise UserError("a worker was killed, perhaps for lack of memory. Collect fewer logs at a time.") from None
    finally:
        pool.shutdown(cancel_futures=True)


@cache
def _redactor(rules: Rules) -> Redactor:
    return Redactor(rules)


def _run(job: Job, filters: Filters, rules: Rules, folder: Path) -> Result:
    tally, redactor = Tally(), _redactor(rules)
    redactor.counts.clear()
    with open_spool(folder) as file:
        traces = islice(read_log(job.path, filters, tally), job.part, None, job.parts)
        entries = [spool(redacted(trace, redactor, homes), file) for trace, homes in traces]
    # Every part meets the same skips.
    tally = Tally() if job.part else tally
    tally.redacted.update(redactor.counts)
    return job, entries, tally
