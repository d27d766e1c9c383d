"""Making traces: set a task, replay its script through the runner, and keep the trace if the check passes."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random

import msgspec

from python_vibe.console import progress
from python_vibe.errors import UserError
from python_vibe.formats.trace import Trace
from training.cases import attempt
from training.redact import Redactor
from training.synth.kinds import KINDS
from training.synth.projects import cut_project
from training.synth.script import Lesson, ScriptEngine, Stuck
from training.synth.sources import Source

MAX_STEPS = 6
# Tries in a row without a new trace, after which the sources are taken to have no more of a kind.
PATIENCE = 500


def make_traces(
    sources: Sequence[Source], count: int, seed: int, dropped: Counter[str] | None = None
) -> Iterator[Trace]:
    """`count` traces, with the kinds in turn. Fewer if the sources run out."""
    dropped = Counter() if dropped is None else dropped
    redactor = Redactor()
    streams = [_traces_of(kind, sources, Random(f"{seed} {kind}"), dropped) for kind in KINDS]
    made = 0
    with progress("synth", count) as advance:
        while streams and made < count:
            stream = streams.pop(0)
            if trace := next(stream, None):
                yield redactor.trace(trace)
                streams.append(stream)
                made += 1
                advance()
    if count and not made:
        raise UserError("no task could be made from that source. Name code that has functions, classes or constants.")


def _traces_of(kind: str, sources: Sequence[Source], rng: Random, dropped: Counter[str]) -> Iterator[Trace]:
    seen = set()
    misses = 0
    while (misses := misses + 1) < PATIENCE:
        (source,) = rng.choices(sources, [len(source.modules) for source in sources])
        if not (project := cut_project(source, rng)) or not (lesson := KINDS[kind](project, rng)):
            continue
        origin = f"{source.name}/{project.origin}"
        if (key := f"{origin} {kind} {lesson.case.id}") in seen:
            continue
        if trace := replay(lesson, dropped):
            seen.add(key)
            misses = 0
            yield msgspec.structs.replace(
                trace,
                id=hashlib.sha256(msgspec.json.encode(trace.messages)).hexdigest()[:24],
                source="synthetic",
                session=origin,
                project=origin,
                started="",
                kind=kind,
                licence=source.licence,
            )


def replay(lesson: Lesson, dropped: Counter[str]) -> Trace | None:
    try:
        tried = attempt(lesson.case, ScriptEngine(lesson.script), MAX_STEPS)
    except Stuck:
        dropped["script stuck"] += 1
        return None
    if tried.solved and tried.outcome.success:
        return tried.outcome.trace
    dropped["check failed"] += 1
    return None
