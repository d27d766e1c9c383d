"""Worker processes that never outlive their command."""

import multiprocessing
import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from python_vibe.errors import UserError

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


def cores() -> int:
    # Windows can wait on 61 processes at most.
    return min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 61)


@contextmanager
def parallel_map(workers: int, start_method: str | None = None, scratch: Path | None = None) -> Iterator[Map]:
    """A `map` that runs in other processes. An error or Ctrl-C in the block stops them at once.

    A stopped worker cannot remove its temporary files, so with `scratch` it makes them there, for the caller to remove.
    """

    def in_order(work: Callable[[Any], Any], jobs: Iterable[Any]) -> Iterator[Any]:
        # Not pool.map: it cancels its futures, and Python 3.11 then prints a traceback when the workers are killed.
        futures = [pool.submit(work, job) for job in jobs][::-1]
        return (futures.pop().result() for _ in range(len(futures)))

    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, multiprocessing.get_context(start_method), _start_worker, (scratch,)) as pool:
        try:
            yield in_order
        except BaseException as error:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            if isinstance(error, BrokenProcessPool):
                raise UserError("a worker was killed, perhaps for lack of memory. Do less at a time.") from None
            raise


def _start_worker(scratch: Path | None) -> None:
    """Leave Ctrl-C to the command, and end if the command is killed: an orphan would keep its output locked."""

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    if scratch:
        tempfile.tempdir = str(scratch)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
