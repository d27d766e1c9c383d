"""One run: find the logs, redact those that have changed, and merge them with the output of earlier runs."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from python_vibe.errors import UserError
from training.collect.filters import Filters
from training.collect.forgetting import FORGOTTEN, Sieve
from training.collect.index import ReadLog, hash_of, stamp_of
from training.collect.locations import logs_below, usual_logs
from training.collect.merge import merge
from training.collect.reading import FILTERED, UNRECOGNISED, Tally
from training.collect.session import digest
from training.collect.spool import Entry
from training.collect.store import Store, open_store
from training.collect.workers import Settings, spool_logs
from training.redact import Rules


class NoSessions(UserError):
    """Every log could be read, and none holds a session to collect."""


class _ChoicesAdopted(Exception):
    """Traces from another file have brought their rules and forgets, so all must be read again under those."""


@dataclass
class Summary:
    out: str
    traces: int
    calls: int
    new: int
    updated: int
    unchanged_logs: int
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
    try:
        return _collect(paths, out, filters, rules)
    except _ChoicesAdopted:
        return _collect(paths, out, filters, rules)


def _collect(paths: list[Path], out: Path, filters: Filters, rules: Rules) -> Summary:
    tally = Tally()
    logs = find_logs(paths, tally, out)
    with open_store(out, rules) as store:
        before = {entry.id: entry.marks for entry in store.entries}
        fresh, read_logs, unchanged = _read(logs, store, filters, tally)
        if not (fresh or store.entries or tally.skipped[FORGOTTEN] or store.choices.forgotten):
            raise (UserError if tally.unreadable else NoSessions)(why_nothing(paths, tally))
        retired = {gone.id for gone in store.choices.forgotten}
        store.save(merge(store.entries, fresh, retired, store.spool, tally.skipped), read_logs)
        tally.redacted += store.redactor.counts
    calls: Counter[str] = Counter()
    for entry in store.entries:
        calls[entry.source] += entry.calls
    traces = Counter(entry.source for entry in store.entries)
    return Summary(
        out=str(out),
        traces=len(store.entries),
        calls=calls.total(),
        new=sum(entry.id not in before for entry in store.entries),
        updated=sum(before.get(entry.id, entry.marks) != entry.marks for entry in store.entries),
        unchanged_logs=unchanged,
        sources={name: {"traces": count, "calls": calls[name]} for name, count in sorted(traces.items())},
        redacted=dict(tally.redacted.most_common()),
        skipped=dict((+tally.skipped).most_common()),
        unreadable=tally.unreadable,
    )


def _read(
    logs: list[Path], store: Store, filters: Filters, tally: Tally
) -> tuple[list[Entry], dict[str, ReadLog], int]:
    """The traces of the logs that have changed, the record of all logs, and how many needed no reading."""
    known, chosen = dict(store.read_logs), hash_of(filters)
    # Stamps are taken first, so that a log that grows while it is read is read again.
    stamps, changed = {path: stamp_of(path) for path in logs}, []
    for path in logs:
        last = known.get(_name(path))
        if last and last.stamp == stamps[path] and last.filters in ("", chosen):
            tally.skipped.update(last.skipped)
        else:
            changed.append(path)
    choices, sieve = store.choices, Sieve(store.choices, store.spool)
    settings = Settings(filters, choices.rules, tuple(choices.forgotten_projects), store.fingerprints, store.name)
    readings = spool_logs(changed, settings, store.folder)
    if store.adopt({name for reading in readings.values() for name in reading.choices}):
        raise _ChoicesAdopted
    hidden = {entry.id for entry in store.entries if "REDACTED_" in entry.project}
    store.forget({id: text for reading in readings.values() for id, text in reading.forgotten.items() if id in hidden})
    continued = {_name(path) for reading in readings.values() for path in reading.continues}
    fresh: list[tuple[Path, Entry]] = []
    for path, reading in readings.items():
        entries = [] if _name(path) in continued else list(map(sieve, reading.entries))
        fresh += ((path, entry) for entry in entries if entry)
        skipped = reading.tally.skipped
        skipped[FORGOTTEN] += entries.count(None)
        tally.add(reading.tally)
        store.redactor.secrets |= reading.secrets
        if stamps[path] and not reading.tally.unreadable:
            known[_name(path)] = ReadLog(stamps[path], chosen if skipped[FILTERED] else "", dict(+skipped))
    # The logs of one session go from the oldest to the latest. All else keeps its order.
    first = {entry.id: at for at, (_, entry) in reversed(list(enumerate(fresh))) if entry.named}
    order = [(first[entry.id], stamps[path][:1]) if entry.named else (at, ()) for at, (path, entry) in enumerate(fresh)]
    return [fresh[at][1] for at in sorted(range(len(fresh)), key=order.__getitem__)], known, len(logs) - len(changed)


def _name(log: Path) -> str:
    return digest(os.fsencode(os.path.abspath(log)).decode("latin-1"))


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
