"""Making many distinct tasks, with the kinds in turn, on every core."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from random import Random

from python_vibe.console import progress, say
from python_vibe.engines.base import Engine
from python_vibe.errors import UserError, require
from python_vibe.formats.trace import Trace
from python_vibe.safety import sandbox
from training.processes import parallel_map
from training.redact import Redactor
from training.synth import plain
from training.synth.kinds import KINDS
from training.synth.replay import Job, Made, make
from training.synth.sources import Source
from training.synth.splits import Split
from training.synth.warm import warm_sandbox

ALL_KINDS = (*KINDS, plain.KIND)
# A kind's share is the number of times that it is named. Looking up and copying are learnt from few traces.
_WEIGHTS = {
    "script": 6, "plain": 6, "add-function": 5, "review": 5, "logic": 4, "explain": 6, "vague": 4, "write-test": 3,
    "constant": 4, "locate": 3,
}  # fmt: skip
MIX = tuple(kind for kind in ALL_KINDS for _ in range(_WEIGHTS.get(kind, 2)))
# Jobs of each kind in a round. Rounds do not depend on the number of cores, so neither does the output.
ROUND = 16
# Jobs in a row without a new task, after which the sources are taken to have no more of a kind.
PATIENCE = 16
# Fewer tasks than this are not worth starting processes for.
PARALLEL_FROM = 30
MAX_WORKERS = 16


def make_traces(
    sources: Sequence[Source],
    count: int,
    seed: int,
    dropped: Counter[str] | None = None,
    kinds: Sequence[str] = MIX,
    teacher: Engine | None = None,
) -> Iterator[Trace]:
    """`count` redacted traces. Fewer if the sources run out."""
    redactor, any_made = Redactor(), False
    for made in make_tasks(sources, kinds, count, "train", seed, Counter() if dropped is None else dropped, teacher):
        assert made.trace
        any_made = True
        yield redactor.trace(made.trace)
    if count and not any_made:
        cure = "Try a stronger teacher" if teacher else "Name code that has functions, classes or constants"
        raise UserError(f"no trace could be made from that source. {cure}.")


def make_tasks(
    sources: Sequence[Source],
    kinds: Sequence[str],
    count: int,
    split: Split,
    seed: int,
    dropped: Counter[str],
    teacher: Engine | None = None,
) -> Iterator[Made]:
    require("train", "pytest")
    if not sandbox.available():
        say("There is no sandbox here, so the kinds of task that run code are left out. Install bubblewrap.")
    if not (parts := [part for source in sources if (part := source.part(split)).modules]):
        raise UserError("that source is held out for evaluation. Name other code.")
    tried, kept, misses = Counter[str](), Counter[str](), dict.fromkeys(kinds, 0)
    seen: set[tuple[str, str]] = set()
    # Workers are spawned, since the caller may have threads. The spare one runs while another waits for the disk.
    workers = min((os.cpu_count() or 1) + 1, MAX_WORKERS)
    parallel = not teacher and count >= PARALLEL_FROM
    with (
        progress("synth", count) as advance,
        warm_sandbox() as run,
        parallel_map(workers, "spawn", run.folder) if parallel else nullcontext(map) as each,
    ):
        while (live := [kind for kind in kinds if misses[kind] < PATIENCE]) and len(seen) < count:
            rng, jobs = Random(f"{seed} {tried.total()}"), []
            work = partial(make, sources=[part.for_a_round(rng) for part in parts], run=run, teacher=teacher)
            for kind in _next_round(live, kept, count - len(seen)):
                tried[kind] += 1
                jobs.append(Job(kind, split, f"{split} {seed} {kind} {tried[kind]}"))
            for job, made in zip(jobs, each(work, jobs), strict=True):
                dropped.update(made.dropped)
                misses[job.kind] += 1
                if made.trace and (key := (job.kind, made.subject)) not in seen:
                    seen.add(key)
                    kept[job.kind] += 1
                    misses[job.kind] = 0
                    advance()
                    yield made


def _next_round(kinds: list[str], kept: Counter[str], wanted: int) -> Iterator[str]:
    """Always the kind that is furthest behind its share."""
    planned, shares = kept.copy(), Counter(kinds)
    for _ in range(min(wanted, ROUND * len(shares))):
        planned[kind := min(shares, key=lambda kind: planned[kind] / shares[kind])] += 1
        yield kind
