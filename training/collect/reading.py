"""From a log to the traces in it, before redaction."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from python_vibe.formats.trace import Trace
from training.collect.filters import Filters
from training.collect.log import Log
from training.collect.session import digest
from training.collect.sources import recognise
from training.redact.accounts import home_owners

UNRECOGNISED = "file that is no session log"
FILTERED = "session left out by a filter"
# SQLite's own messages can quote a damaged schema, which then fails to decode.
UNREADABLE = (OSError, sqlite3.Error, UnicodeDecodeError, RecursionError)


class Found(NamedTuple):
    trace: Trace
    # Home folders from parts of the log that are not kept. They tell the redactor which names to remove.
    homes: list[str]
    # Whether its id is the agent's own name for the session.
    named: bool
    continues: list[Path]
    # Whether it passes the filters. Any other is read only for the secrets that it gives away.
    wanted: bool


@dataclass
class Tally:
    """What was left out, by reason, and what was redacted, by rule."""

    skipped: Counter[str] = field(default_factory=Counter)
    redacted: Counter[str] = field(default_factory=Counter)
    unreadable: list[str] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        self.skipped += other.skipped
        self.redacted += other.redacted
        self.unreadable += other.unreadable

    def fail(self, path: object, error: Exception) -> None:
        self.skipped["unreadable file"] += 1
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else getattr(error, "strerror", None)
        self.unreadable.append(f"{path}: {cause or error}")


def read_log(path: Path, filters: Filters, tally: Tally) -> Iterator[Found]:
    log = Log(path, tally.skipped)
    try:
        format = recognise(log)
        if format is None:
            log.skip(UNRECOGNISED)
            return
        head = "" if format.many_sessions or path.is_dir() else log.head.decode(errors="replace")
        names = home_owners(f"{head}\n{path.absolute()}")
        for session in format.read(log):
            trace = session if isinstance(session, Trace) else session.trace()
            if not any(message.role == "assistant" for message in trace.messages):
                log.skip("session with no reply")
            else:
                log.skip(FILTERED, not (wanted := filters.accepts(trace)))
                named = bool(trace.id) and not isinstance(session, Trace)
                trace.id = trace.id or _id_from_shape(trace)
                trace.session = trace.session or trace.id
                homes = [f"/home/{name}/" for name in names if name not in trace.project]
                yield Found(trace, homes, named, log.continues, wanted)
    except UNREADABLE as error:
        tally.fail(path, error)


def _id_from_shape(trace: Trace) -> str:
    """Name a session after its start and the number of words on each line up to its first reply.

    No redactor changes that and, unlike a hash of the text, it cannot be used to test a guess at a secret.
    """
    reply = next(at for at, message in enumerate(trace.messages) if message.role == "assistant")
    shape = [[len(line.split()) for line in message.content.split("\n")] for message in trace.messages[: reply + 1]]
    return f"{trace.source}-{digest(trace.started, str(shape))}"


def count_calls(trace: Trace) -> int:
    return sum(len(message.tool_calls) for message in trace.messages)
