"""One run: find the logs, redact them, merge them with the output of earlier runs."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from python_vibe.errors import UserError
from python_vibe.files import claimed
from training.collect import store
from training.collect.filters import Filters
from training.collect.locations import SPOOL_PREFIX, logs_below, usual_logs
from training.collect.merge import merge
from training.collect.reading import FILTERED, UNRECOGNISED, Tally
from training.collect.remembered import with_earlier_rules
from training.collect.session import digest
from training.collect.workers import spool_logs
from training.redact import Rules


class NoSessions(UserError):
    """Every log could be read, and none holds a session to collect."""


@dataclass
class Summary:
    out: str
    traces: int
    calls: int
    new: int
    updated: int
    sources: dict[str, dict[str, int]]
    redacted: dict[str, int]
    skipped: dict[str, int]
    unreadable: list[str]


def find_logs(paths: list[Path], tally: Tally, out: Path | None = None) -> list[Path]:
    """Each log once, however many of the paths lead to it, and never the output."""
    found = logs_below(paths, lambda error: tally.fail(error.filename, error)) if paths else usual_logs()
    logs = {os.path.realpath(path): path for path in found}
    if out:
        logs.pop(os.path.realpath(out), None)
    return list(logs.values())


def collect(paths: list[Path], out: Path, filters: Filters, rules: Rules) -> Summary:
    """Runs on one output take turns, so that each keeps the traces and obeys the rules of those before it."""
    tally = Tally()
    logs = find_logs(paths, tally, out)
    if out.exists() and not out.is_file():
        raise UserError(f"{out} is not a regular file. Name a file to write, such as {out / 'traces.jsonl'}.")
    with claimed(out, wait=True), _spool_folder(out) as folder:
        rules = with_earlier_rules(out, rules)
        stored = store.spool_stored(out, rules, folder)
        fresh = spool_logs(logs, filters, rules, folder, tally)
        if not fresh and not stored:
            raise (UserError if tally.unreadable else NoSessions)(why_nothing(paths, tally))
        choices = merge(stored, fresh, tally.skipped)
        totals = store.write(out, choices)
    ends = {entry.id: entry.marks[-1] for entry in stored}
    return Summary(
        out=str(out),
        traces=len(choices),
        calls=totals.calls.total(),
        new=sum(choice.id not in ends for choice in choices),
        updated=sum(choice.id in ends and ends[choice.id] != choice.entry.marks[-1] for choice in choices),
        sources={name: {"traces": count, "calls": totals.calls[name]} for name, count in sorted(totals.traces.items())},
        redacted=dict(tally.redacted.most_common()),
        skipped=dict((+tally.skipped).most_common()),
        unreadable=tally.unreadable,
    )


@contextmanager
def _spool_folder(out: Path) -> Iterator[Path]:
    """Beside the output, since the system's temporary folder may be held in memory. It replaces a killed run's."""
    real = Path(os.path.realpath(out))
    folder = real.with_name(SPOOL_PREFIX + digest(real.name))
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def why_nothing(paths: list[Path], tally: Tally) -> str:
    place = ", ".join(map(str, paths)) or "the agents' usual folders"
    if tally.skipped[FILTERED]:
        return f"no session in {place} passes the filters. See what is there with --list and no filters."
    if tally.unreadable:
        return f"no session could be read ({tally.unreadable[0].rstrip('.')}). Check the file, or name another."
    if (+tally.skipped).keys() - {UNRECOGNISED}:
        return f"no session in {place} has a reply from a model. Name other logs."
    return (
        f"no session log in {place}. Name an agent's log or a folder of them. A log must be UTF-8, and its JSON valid."
    )
