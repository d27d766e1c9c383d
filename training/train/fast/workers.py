"""Running passes side by side on a CPU.

Threads that split every operation meet at a barrier thousands of times a step, and all wait for one that lost its
core. Workers that each run whole passes meet once. Work is dealt by size alone, so results never depend on timing.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

import torch

from training.train.fast.passes import Pass

Result = TypeVar("Result")

# How fast threads that split every operation are, relative to workers that are all kept busy.
SPLIT_EFFICIENCY = 0.7

_local = threading.local()


def worker_index() -> int:
    return getattr(_local, "index", 0)


def available_workers() -> int:
    """A worker runs what it was dealt by itself."""
    return 1 if getattr(_local, "working", False) else torch.get_num_threads()


def deal(passes: Sequence[Pass], workers: int) -> list[list[Pass]]:
    """Even shares, or a single one where uneven shares would leave cores idle for too long."""
    shares: list[list[Pass]] = [[] for _ in passes[:workers]]
    for part in sorted(passes, key=Pass.work, reverse=True):
        min(shares, key=_work).append(part)
    if shares and SPLIT_EFFICIENCY * len(shares) * max(map(_work, shares)) > _work(passes):
        return [list(passes)]
    return shares


def _work(passes: Sequence[Pass]) -> int:
    return sum(part.work() for part in passes)


class Workers:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(torch.get_num_threads())

    def map(self, function: Callable[[list[Pass]], Result], shares: list[list[Pass]]) -> list[Result]:
        """The calling thread takes the first share. Each worker gets an equal part of its threads."""
        if len(shares) < 2:
            return [function(share) for share in shares]
        threads = torch.get_num_threads()

        def work(index: int) -> Result:
            _local.index, _local.working = index, True
            # Asking first settles a new thread's default, which would otherwise replace the setting later.
            torch.get_num_threads()
            torch.set_num_threads(max(1, (threads + index) // len(shares)))
            return function(shares[index])

        others = [self._pool.submit(work, index) for index in range(1, len(shares))]
        try:
            return [work(0), *(other.result() for other in others)]
        finally:
            _local.working = False
            wait(others)
            torch.set_num_threads(threads)
