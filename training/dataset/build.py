"""The whole build: read, filter, make rows, split, mix and write."""

import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

import msgspec

from python_vibe import __version__
from python_vibe.console import progress, working
from python_vibe.errors import UserError
from python_vibe.files import atomic_dir, atomic_file, sha256_of
from python_vibe.formats import prompt, protocol
from python_vibe.formats.trace import Trace, encode_trace, read_traces
from training.base_model import fetch, load_tokenizer
from training.collect.enforcement import Enforcement
from training.collect.spool import redacted
from training.dataset import splits
from training.dataset.exchanges import check_calls
from training.dataset.overlap import Copies, HeldOut
from training.dataset.rows import TOO_LONG, RowMaker
from training.dataset.stats import FILE, SPLITS, Size, Stats, Unusable, read_stats
from training.evaluate.suites import held_out_texts
from training.recipe import Recipe
from training.records import write_record
from training.redact import Redactor

_FILES = [f"{split}.jsonl" for split in SPLITS]


@dataclass(frozen=True)
class _Spooled(splits.Entry):
    """Rows wait in a temporary file until every trace is known, so that memory holds one trace at a time."""

    offset: int
    length: int
    tokens: int
    supervised_tokens: int


def build(trace_paths: Sequence[Path], recipe: Recipe, out: Path) -> Stats:
    stats = Stats(
        inputs=inputs_hash(trace_paths, recipe),
        style=recipe.data.style,
        protocol=protocol.VERSION,
        max_length=recipe.max_length,
    )
    with atomic_dir(out, marker=FILE, stale=_FILES) as draft, tempfile.TemporaryFile(dir=draft.parent) as spool:
        entries = list(_spool(trace_paths, recipe, stats, spool))
        if not entries:
            reasons = ", ".join(f"{reason}: {count}" for reason, count in stats.dropped.items()) or "the input is empty"
            advice = "Raise max_length" if TOO_LONG in stats.dropped else "Add traces with training.collect or synth"
            raise UserError(f"no trace gave a row ({reasons}). {advice}.")
        for split, chosen in _split(entries, recipe, stats).items():
            # Stock mlx-lm and `datasets` both fail on an empty file.
            if chosen:
                _write(draft / f"{split}.jsonl", chosen, spool)
        write_record(draft / FILE, stats)
    return stats


def inputs_hash(trace_paths: Sequence[Path], recipe: Recipe) -> str:
    settings = [__version__, protocol.VERSION, prompt.SYSTEM, recipe.max_length, recipe.data]
    settings += [recipe.base_model, recipe.revision]
    inputs = [settings, sorted(held_out_texts()), [sha256_of(path) for path in trace_paths], *Enforcement().summary()]
    return hashlib.sha256(msgspec.json.encode(inputs, order="sorted")).hexdigest()


def is_current(trace_paths: Sequence[Path], recipe: Recipe, out: Path) -> bool:
    """Whether `out` was built from these traces with these settings."""
    built = read_stats(out)
    return built is not None and (out / "train.jsonl").is_file() and built.inputs == inputs_hash(trace_paths, recipe)


def tokenizer_of(recipe: Recipe) -> Any:
    folder = fetch(recipe.base_model, recipe.revision, weights=False)
    with working("loading the tokenizer"):
        return load_tokenizer(folder)


def _spool(trace_paths: Sequence[Path], recipe: Recipe, stats: Stats, spool: IO[bytes]) -> Iterator[_Spooled]:
    maker, copies, held_out = RowMaker(tokenizer_of(recipe), stats), Copies(), HeldOut(held_out_texts())
    for trace in _traces(trace_paths, stats):
        stats.source(trace.source).traces += 1
        try:
            _screen(trace, recipe, copies, held_out)
            rows = maker.rows(trace)
        except Unusable as reason:
            stats.dropped[str(reason)] += 1
            continue
        stats.source(trace.source).kept += 1
        lines = b"".join(
            msgspec.json.encode({**row, "source": trace.source, "id": trace.id}) + b"\n" for row, _ in rows
        )
        yield _Spooled(
            *(trace.id, trace.source, trace.session, trace.project, len(rows)),
            offset=spool.tell(),
            length=spool.write(lines),
            tokens=sum(len(example.ids) for _, example in rows),
            supervised_tokens=sum(sum(example.mask) for _, example in rows),
        )


def _traces(paths: Sequence[Path], stats: Stats) -> Iterator[Trace]:
    """As the user's rules and forgets leave them: a file may be an older copy, or the rules newer than it."""
    enforcement, redactor_for = Enforcement(), cache(Redactor)
    with progress("building rows", sum(path.stat().st_size for path in paths)) as advance:
        for path in paths:
            names = enforcement.names_at(path)
            for trace in read_traces(path):
                if trace.rules and trace.rules not in stats.rules:
                    enforcement.require([trace.rules], path)
                    stats.rules.append(trace.rules)
                rules = enforcement.rules(trace.id, [trace.rules, *names])
                if enforcement.is_forgotten(trace.id):
                    stats.source(trace.source).traces += 1
                    stats.dropped["forgotten"] += 1
                else:
                    yield redacted(trace, redactor_for(rules)) if rules.terms or rules.patterns else trace
                advance(len(encode_trace(trace)))


def _screen(trace: Trace, recipe: Recipe, copies: Copies, held_out: HeldOut) -> None:
    if recipe.data.weights.get(trace.source, 1) <= 0:
        raise Unusable("its source has weight 0")
    if trace.source == "python-vibe" and trace.outcome not in ("", "success", "asked"):
        raise Unusable("the run did not succeed")
    check_calls(trace)
    if held_out.quoted_in(trace):
        raise Unusable("overlaps an evaluation suite")
    if copies.seen_before(trace):
        raise Unusable("near-duplicate")


def _split(entries: list[_Spooled], recipe: Recipe, stats: Stats) -> dict[str, list[_Spooled]]:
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
        stats.source(entry.source).kept -= n == 0
    for split, group in chosen.items():
        stats.splits[split] = Size(*(sum(getattr(entry, name) for entry in group) for name in Size.__struct_fields__))
    return chosen


def _write(path: Path, entries: list[_Spooled], spool: IO[bytes]) -> None:
    with atomic_file(path, mode=0o600) as file:
        for entry in entries:
            spool.seek(entry.offset)
            file.write(spool.read(entry.length))
