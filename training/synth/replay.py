"""One task: draw it, give it to the real runner, and keep the trace only if the independent check passes."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from random import Random

import msgspec

from python_vibe.engines.base import Engine
from python_vibe.formats.trace import Message, Trace
from python_vibe.safety import sandbox
from training.cases import Case, attempt
from training.synth import plain
from training.synth.draw import Draw, NoTask
from training.synth.kinds import KINDS
from training.synth.script import Lesson, ScriptEngine, Stuck, Wrong, with_slips
from training.synth.sources import Source
from training.synth.splits import Split

MAX_STEPS = 14
# Most draws fail at once, on code that has no place for the task.
DRAWS = 240
DRAWS_OF_A_FORM = 40
REPLAYS = 4
LOOKS = ("locate", "grep", "read")
OWN_LICENCE = "MIT"


@dataclass(frozen=True)
class Job:
    kind: str
    split: Split
    seed: str


@dataclass
class Made:
    trace: Trace | None = None
    case: Case | None = None
    # The same for two tasks that differ only in wording.
    subject: str = ""
    dropped: Counter[str] = field(default_factory=Counter)


def make(job: Job, sources: Sequence[Source], run: sandbox.Run, teacher: Engine | None = None) -> Made:
    rng, made = Random(job.seed), Made()
    for number in range(DRAWS):
        (source,) = rng.choices(sources, [len(source.modules) for source in sources])
        draw = Draw(source, job.split, rng, Random(f"{job.seed} {number // DRAWS_OF_A_FORM}"), run)
        try:
            if job.kind == plain.KIND:
                messages, origin = plain.chat(draw)
                return Made(_trace(messages, job.kind, origin, source, ""), None, messages[-1].content)
            lesson = KINDS[job.kind](draw)
        except NoTask:
            continue
        if tried := _taught(lesson, teacher, made.dropped) if teacher else replay(lesson, rng, made.dropped, run):
            # A planted slip is in the right action: a draft with a bug, or a miscopied search.
            first = next(call.name for message in tried for call in message.tool_calls)
            made.case = replace(lesson.case, first=tuple(dict.fromkeys([first, *LOOKS])))
            made.trace = _trace(tried, job.kind, lesson.origin, source, teacher.name if teacher else "script")
            made.subject = f"{lesson.origin} {lesson.case.id}"
        if tried or made.dropped.total() == REPLAYS:
            break
    return made


def replay(lesson: Lesson, rng: Random, dropped: Counter[str], run: sandbox.Run) -> list[Message] | None:
    engine = ScriptEngine(with_slips(lesson.script, rng))
    try:
        messages = _verified(lesson.case, engine, dropped, "check failed", run)
    except Stuck:
        dropped["script stuck"] += 1
        return None
    replies = [message for message in messages or [] if message.role == "assistant"]
    for reply, action in zip(replies, engine.actions, strict=False):
        reply.failed = isinstance(action, Wrong)
    return messages


def _taught(lesson: Lesson, teacher: Engine, dropped: Counter[str]) -> list[Message] | None:
    return _verified(lesson.case, teacher, dropped, "teacher failed", sandbox.run)


def _verified(case: Case, engine: Engine, dropped: Counter[str], reason: str, run: sandbox.Run) -> list[Message] | None:
    tried = attempt(case, engine, MAX_STEPS, run, as_trained=True)
    if tried.solved and (tried.outcome.success or tried.outcome.stop == "unsure" or case.asks):
        return tried.outcome.trace.messages
    dropped[reason] += 1
    return None


def _trace(messages: list[Message], kind: str, origin: str, source: Source, model: str) -> Trace:
    """Tasks on one real module share a session, so that a dataset keeps them in one split."""
    name = hashlib.sha256(msgspec.json.encode(messages)).hexdigest()[:24]
    return Trace(
        id=name,
        source="synthetic",
        session=origin or name,
        project=origin or f"catalogue/{name}",
        model=model,
        outcome="success",
        kind=kind,
        licence=source.licence if origin else OWN_LICENCE,
        messages=messages,
    )
