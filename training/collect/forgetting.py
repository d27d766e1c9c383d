"""Keeping what the user has forgotten out of a file of traces, under whatever name it comes back."""

from array import array
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import BinaryIO

from msgspec.structs import replace

from training.collect.choices import Choices, Forgotten
from training.collect.filters import contains_any, stored_spellings
from training.collect.spool import Entry, call_mark, is_tail_of, numbers, respool

FORGOTTEN = "forgotten session"


def with_their_parts(entries: list[Entry], ids: Collection[str]) -> dict[str, str]:
    """These traces, their subagents and the branches that they rewound, each with the id that it goes with."""
    going = dict.fromkeys(ids, "")
    present = {entry.id for entry in entries}
    sessions = {entry.session: entry.id for entry in entries if entry.id in ids and not entry.parent}
    parts = [entry for entry in entries if entry.parent]
    while True:
        # A resumed copy may have taken the place of the parent.
        parents = {part.id: part.parent if part.parent in present else sessions.get(part.session) for part in parts}
        more = {id: going[parent] or parent for id, parent in parents.items() if parent in going and id not in going}
        if not more:
            return going
        going |= more


def records_of(
    entries: Iterable[Entry], going: Mapping[str, str], staying: list[Entry], place: str
) -> Iterator[Forgotten]:
    """What to remember of the traces that go. A prompt that a fork shares with a trace that stays is not forgotten."""
    held = {mark for entry in staying if entry.forkable for mark in numbers(entry.marks)}
    held.update(mark for entry in staying for mark in numbers(entry.call_marks))
    ids = {name for entry in staying for name in (entry.id, entry.session)}
    for entry in entries:
        marks, call_marks = (
            array("Q", (mark for mark in numbers(marks) if mark not in held)).tobytes()
            for marks in (entry.marks, entry.call_marks)
        )
        went_with = going[entry.id]
        yield Forgotten(
            id=entry.id,
            started=entry.started,
            went_with=went_with,
            place=place,
            forkable=entry.forkable,
            marks=marks,
            call_marks=call_marks,
        )
        # An older dataset knows the session under the id of the trace whose place this one took.
        if entry.session not in ids and entry.session not in going:
            yield Forgotten(id=entry.session, went_with=went_with or entry.id)


def forgotten_with(project: str, texts: Iterable[str]) -> str:
    """The first of the forgotten projects' texts that this project has, if any."""
    return next((text for text in texts if contains_any(project, stored_spellings(text))), "")


class Sieve:
    """Takes what was forgotten out of the traces that logs give."""

    def __init__(self, choices: Choices, spool: BinaryIO) -> None:
        self._spool = spool
        self._ids = {gone.id for gone in choices.forgotten}
        self._marks = {mark for gone in choices.forgotten if gone.forkable for mark in numbers(gone.marks)}
        self._marks.update(mark for gone in choices.forgotten for mark in numbers(gone.call_marks))
        self._unforkable = [gone.marks for gone in choices.forgotten if not gone.forkable]
        self._by_start: dict[str, list[Forgotten]] = {}
        for gone in choices.forgotten:
            if gone.marks and not gone.forkable:
                self._by_start.setdefault(gone.started, []).append(gone)

    def __call__(self, entry: Entry) -> Entry | None:
        """None if nothing is left. A fork or a resumed copy keeps its turns after the last forgotten one."""
        if (entry.named and entry.id in self._ids) or entry.parent in self._ids:
            return None
        if not entry.forkable and any(_is_version_of(entry, gone) for gone in self._by_start.get(entry.started, ())):
            return None
        if not (entry.named or entry.forkable) and any(is_tail_of(entry.marks, marks) for marks in self._unforkable):
            return None
        if self._marks.isdisjoint(numbers(entry.marks)) and self._marks.isdisjoint(numbers(entry.call_marks)):
            return entry
        trace = entry.trace()
        last = max(
            at
            for at, message in enumerate(trace.messages)
            if int(message.id or "0", 16) in self._marks
            or any(call_mark(call.id) in self._marks for call in message.tool_calls)
        )
        later = trace.messages[last + 1 :]
        later = later[next((at for at, message in enumerate(later) if message.role == "user"), len(later)) :]
        has_reply = any(message.role == "assistant" for message in later)
        return respool(entry, replace(trace, messages=later), self._spool) if has_reply else None


def _is_version_of(entry: Entry, gone: Forgotten) -> bool:
    """Whether their messages are the same as far as both go, but for those that redaction may have changed."""
    if entry.marks[:8] != gone.marks[:8] and not (numbers(entry.marks)[0] | numbers(gone.marks)[0]) & 1:
        return False
    pairs = list(zip(numbers(entry.marks), numbers(gone.marks), strict=False))
    same = sum(now == then for now, then in pairs)
    return all(now == then or (now | then) & 1 for now, then in pairs) and (
        same == len(pairs) or entry.id == gone.id or same > max(len(pairs) // 2, 2)
    )
