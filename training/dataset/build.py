"""The whole build: read, filter, make rows, split, mix and write."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from python_vibe.console import progress, working
from python_vibe.errors import UserError
from python_vibe.files import atomic_dir, atomic_file
from training.base_model import fetch, load_tokenizer
from training.dataset import splits
from training.dataset.freshness import EDITION, harness_hash, inputs_hash
from training.dataset.overlap import Copies
from training.dataset.rows import TOO_LONG
from training.dataset.stats import FILE, SPLITS, Size, Stats
from training.dataset.workers import Place, Screened, Settings, Spooled, lines_of, make_rows, screen, worker_for
from training.processes import Map, cores, parallel_map
from training.recipe import Recipe
from training.records import write_record

_FILES = [f"{split}.jsonl" for split in SPLITS]
# Less than this is built sooner than another process starts.
BYTES_PER_WORKER = 2 << 20
BYTES_PER_JOB = 1 << 18
_COPY_BYTES = 1 << 20


def build(trace_paths: Sequence[Path], recipe: Recipe, out: Path) -> Stats:
    """Write the dataset folder. Its files are the same on any number of cores."""
    inputs = inputs_hash(trace_paths, recipe)
    with atomic_dir(out, marker=FILE, stale=_FILES) as draft, tempfile.TemporaryDirectory(dir=draft) as scratch:
        settings = Settings(Path(scratch), fetch(recipe.base_model, recipe.revision, weights=False), recipe)
        stats = msgspec.structs.replace(settings.no_counts(), inputs=inputs, edition=EDITION, harness=harness_hash())
        entries = _spool(trace_paths, settings, stats)
        if not entries:
            reasons = ", ".join(f"{reason}: {count}" for reason, count in stats.dropped.items()) or "the input is empty"
            advice = "Raise max_length" if TOO_LONG in stats.dropped else "Add traces with training.collect or synth"
            raise UserError(f"no trace gave a row ({reasons}). {advice}.")
        for split, chosen in _split(entries, recipe, stats).items():
            # Stock mlx-lm and `datasets` both fail on an empty file.
            if chosen:
                _write(draft / f"{split}.jsonl", chosen)
        write_record(draft / FILE, stats)
    return stats


def tokenizer_of(recipe: Recipe) -> Any:
    folder = fetch(recipe.base_model, recipe.revision, weights=False)
    with working("loading the tokenizer"):
        return load_tokenizer(folder)


def _spool(trace_paths: Sequence[Path], settings: Settings, stats: Stats) -> list[Spooled]:
    places = [place for path in trace_paths for place in lines_of(path)]
    jobs = list(_jobs([place] for place in places))
    workers = min(cores(), len(jobs), _bytes(places) // BYTES_PER_WORKER)
    try:
        with working("loading the tokenizer"):
            worker_for(settings)
        each: Map
        with parallel_map(workers) if workers > 1 else nullcontext(map) as each:
            # Workers fork here, before the progress bar has a thread.
            screened = each(partial(screen, settings), jobs)
            kept = list(_kept(_followed("screening traces", jobs, screened), stats))
            return _rows(kept, each, settings, stats)
    finally:
        worker_for.cache_clear()


def _kept(screened: Iterable[list[Screened]], stats: Stats) -> Iterator[Screened]:
    """Decided in the order of the input, so that of two copies the first stays."""
    copies = Copies()
    for trace in (trace for job in screened for trace in job):
        stats.source(trace.source).traces += 1
        stats.source(trace.source).with_outcome += trace.has_outcome
        if trace.rules and trace.rules not in stats.rules:
            stats.rules.append(trace.rules)
        if isinstance(trace.verdict, str):
            stats.dropped[trace.verdict] += 1
        elif copies.seen_before(trace.verdict):
            stats.dropped["near-duplicate"] += 1
        else:
            yield trace


def _rows(kept: list[Screened], each: Map, settings: Settings, stats: Stats) -> list[Spooled]:
    """A session's traces go to one worker, since a fork must not learn its session's turns again."""
    sessions: defaultdict[str, list[Place]] = defaultdict(list)
    for trace in kept:
        sessions[trace.session].append(trace.place)
    jobs = list(_jobs(sorted(sessions.values(), key=_bytes, reverse=True)))
    results = _followed("building rows", jobs, each(partial(make_rows, settings), jobs))
    made: dict[Place, list[Spooled]] = defaultdict(list)
    for (entries, counts), job in zip(results, jobs, strict=True):
        _added(stats, counts, settings.no_counts())
        for place, entry in zip(job, entries, strict=True):
            made[place] += [entry] if entry else []
    return [entry for trace in kept for entry in made.pop(trace.place, [])]


def _jobs(groups: Iterable[list[Place]]) -> Iterator[list[Place]]:
    """Whole groups, joined until they are worth sending to another process."""
    job: list[Place] = []
    size = 0
    for group in groups:
        job += group
        size += _bytes(group)
        if size >= BYTES_PER_JOB:
            yield job
            job, size = [], 0
    if job:
        yield job


def _bytes(places: list[Place]) -> int:
    return sum(place.length for place in places)


def _followed(label: str, jobs: list[list[Place]], results: Iterable[Any]) -> list[Any]:
    done = []
    with progress(label, sum(map(_bytes, jobs))) as advance:
        for job, result in zip(jobs, results, strict=True):
            done.append(result)
            advance(_bytes(job))
    return done


def _added(total: Any, part: Any, start: Any) -> Any:
    """`total`, with what a worker counted on its way from `start` to `part`. Structs and dicts change in place."""
    if isinstance(part, msgspec.Struct):
        for name in part.__struct_fields__:
            setattr(total, name, _added(*(getattr(counts, name) for counts in (total, part, start))))
    elif isinstance(part, dict):
        for key, value in part.items():
            total[key] = _added(total.get(key, type(value)()), value, start.get(key, type(value)()))
    elif type(part) in (int, float):
        return total + part - start
    return total


def _split(entries: list[Spooled], recipe: Recipe, stats: Stats) -> dict[str, list[Spooled]]:
    entries = sorted(entries, key=lambda entry: splits.chance(f"order {entry.id}"))
    names, stats.split_by = splits.assign(entries, {"valid": recipe.data.valid, "test": recipe.data.test})
    chosen = {split: [entry for entry, name in zip(entries, names, strict=True) if name == split] for split in SPLITS}
    once = chosen["train"]
    times = splits.repeats(once, recipe.data.weights)
    chosen["train"] = [entry for lap in range(max(times)) for entry, n in zip(once, times, strict=True) if n > lap]
    if not chosen["train"]:
        raise UserError("data.weights leaves no training row. Raise a weight.")
    if thinned := times.count(0):
        stats.dropped["its source has a weight below 1"] = thinned
    for entry, n in zip(once, times, strict=True):
        stats.source(entry.source).train_rows += n * entry.rows
        stats.source(entry.source).train_supervised_tokens += n * entry.supervised_tokens
        stats.source(entry.source).kept -= n == 0
    for split, group in chosen.items():
        stats.splits[split] = Size(*(sum(getattr(entry, name) for entry in group) for name in Size.__struct_fields__))
    return chosen


def _write(path: Path, entries: list[Spooled]) -> None:
    with atomic_file(path, mode=0o600) as file:
        for spool, offset, length, _ in (entry.place for entry in entries):
            for start in range(0, length, _COPY_BYTES):
                file.write(Place(spool, offset + start, min(_COPY_BYTES, length - start)).read())
