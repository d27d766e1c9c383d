"""Deciding what the output holds: each turn once, whichever logs and earlier runs it came from, and none lost."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence, Set
from functools import cached_property
from itertools import accumulate, chain, takewhile
from typing import BinaryIO

from msgspec.structs import replace

from python_vibe.formats.trace import Message, Trace
from training.collect.session import digest
from training.collect.sources.openai_chat import NAME as CHAT
from training.collect.spool import Entry, is_providers_id, is_tail_of, numbers, respool
from training.collect.versions import combine, is_same_session, overlap

COPY = "copy of another session"
# A sign that more stored traces than this have, such as a system prompt, tells none of them apart.
_COMMON = 12
# Their rows may overlap by design, and none is a log that has lost its start.
_DATASETS = (CHAT, "sharegpt")


def merge(
    stored: list[Entry], fresh: list[Entry], retired: Set[str], spool: BinaryIO, skipped: Counter[str]
) -> list[Entry]:
    """The traces to write: those of earlier runs in their order, then the new ones.

    Where several of `fresh` are one session, the last is its latest state. No new trace is given a `retired` id.
    """
    merger = _Merger(stored, retired, spool, skipped)
    openings = {entry.marks[:8] for entry in fresh if entry.forkable}
    inner = {mark for entry in fresh if entry.forkable for mark in numbers(entry.marks)[1:]} if openings else ()
    sessions = defaultdict(list)
    for position, entry in enumerate(fresh):
        sessions[entry.id if entry.named else position].append((len(stored) + position, entry))

    def precedence(versions: list[tuple[int, Entry]]) -> tuple[bool, int]:
        """Of new sessions that share a history, the longest of those that have its start keeps it."""
        longest = max((entry for _, entry in versions), key=lambda entry: len(entry.marks))
        return longest.forkable and numbers(longest.marks)[0] in inner, -len(longest.marks) * longest.named

    for position, entry in chain.from_iterable(sorted(sessions.values(), key=precedence)):
        merger.add(entry, position)
    return merger.result()


class _Merger:
    def __init__(self, stored: list[Entry], retired: Set[str], spool: BinaryIO, skipped: Counter[str]) -> None:
        self._spool, self._skipped = spool, skipped
        self._stored, self._retired = stored, retired
        self._any_outdated = any(entry.outdated for entry in stored)
        self._kept: dict[str, Entry] = {}
        self._positions: dict[str, int] = {}
        # For each message, and each call with a provider's id, the first trace that has it.
        self._holders: dict[int, str] = {}
        self._read: set[str] = set()  # the traces whose logs this run has read
        self._clashes: Counter[str] = Counter()
        self._families = _Families()
        for position, entry in enumerate(stored):
            # Someone may have joined two files.
            if entry.id in self._kept:
                self.add(replace(entry, named=False), position)
            else:
                self._keep(entry, position)

    def add(self, entry: Entry, position: int) -> None:
        keys = _keys(entry)
        holders = [self._kept[id] for id in dict.fromkeys(filter(None, map(self._holders.get, keys)))]
        contained = [holder for holder in holders if set(_keys(holder)).issubset(keys)]
        own = self._kept.get(entry.id) if entry.named else next(iter(contained), None)
        if own not in contained and all(key in self._holders for key in keys):
            self._pass_over(entry, self._holders[keys[-1]])
            return
        if own not in holders and not contained and (other := self._read_otherwise(entry)):
            contained = [other]
        # Two logs may have one name and no turn in common.
        if own and own not in (*holders, *contained) and (contained or self._lives_on_apart(own, entry)):
            entry = replace(entry, named=False)
        own = own if entry.named else next(iter(contained), None)
        if not own and not entry.named:
            entry = self._under_free_id(entry)
        id = own.id if own else entry.id
        self._skipped[COPY] += id in self._read and own is not None and own.marks == entry.marks and not entry.named
        self._read.add(id)
        for other in contained:
            if other is not own:
                position = min(position, self._drop(other))
                self._families.join(id, other.id)
                entry, _ = self._combined(other, entry)
        rest = self._without_copied_turns(entry, own)
        if rest and own:
            self._update(own, rest)
        elif rest:
            self._keep(rest, position)
        else:
            self._skipped[COPY] += own is None

    def result(self) -> list[Entry]:
        entries = sorted(self._kept.values(), key=lambda entry: self._positions[entry.id])
        roots = (self._families.root(entry.id) for entry in entries)
        return [self._changed(entry, session=root) for entry, root in zip(entries, roots, strict=True)]

    def _keep(self, entry: Entry, position: int) -> None:
        self._kept[entry.id], self._positions[entry.id] = entry, position
        self._families.join(entry.id, entry.session or entry.id)
        for key in chain(_keys(entry), numbers(entry.call_marks)):
            self._holders.setdefault(key, entry.id)

    def _drop(self, entry: Entry) -> int:
        for key in chain(_keys(entry), numbers(entry.call_marks)):
            if self._holders.get(key) == entry.id:
                del self._holders[key]
        del self._kept[entry.id]
        return self._positions.pop(entry.id)

    def _changed(self, entry: Entry, **fields: str) -> Entry:
        if all(getattr(entry, name) == value for name, value in fields.items()):
            return entry
        return respool(entry, replace(entry.trace(), **fields), self._spool)

    def _pass_over(self, entry: Entry, holder: str) -> None:
        """Note a trace that has nothing new. Its subagents belong with the trace that holds its turns."""
        self._skipped[COPY] += holder != entry.id and entry.id not in self._kept
        if entry.named:
            self._families.join(entry.id, entry.session or entry.id)
            is_new = self._positions[holder] >= len(self._stored)
            self._families.join(*((holder, entry.id) if is_new else (entry.id, holder)))

    def _lives_on_apart(self, namesake: Entry, entry: Entry) -> bool:
        """Whether another log still has the trace of this name. Then this one has not lost its start."""
        return namesake.id in self._read and not overlap(namesake.trace(), entry.trace())

    def _under_free_id(self, entry: Entry) -> Entry:
        id = entry.id
        while id in self._kept or id in self._retired:
            self._clashes[entry.id] += 1
            id = f"{entry.source}-{digest(entry.id, str(self._clashes[entry.id]))}"
        return self._changed(entry, id=id, session=id if entry.session == entry.id else entry.session)

    def _read_otherwise(self, entry: Entry) -> Entry | None:
        """The stored trace of the session, known by its text, if its log has lost its name or now reads otherwise."""
        if entry.named and not self._any_outdated:
            return None
        votes = Counter(
            id for sign in _signs(entry) if len(ids := self._stored_by_sign.get(sign, ())) <= _COMMON for id in ids
        )
        likely = [self._kept[id] for id, _ in votes.most_common(_COMMON) if id in self._kept and id not in self._read]
        if not entry.named and entry.source not in _DATASETS:
            whole = (other for other in likely if other.source == entry.source and is_tail_of(entry.marks, other.marks))
            if found := next(whole, None):
                return found
        likely = [other for other in likely if _may_be(other, entry, self._kept.get(entry.id))]
        trace = entry.trace() if likely else None
        return next((other for other in likely if trace and is_same_session(other.trace(), trace)), None)

    @cached_property
    def _stored_by_sign(self) -> dict[Hashable, list[str]]:
        by_sign = defaultdict(list)
        for entry in self._stored:
            for sign in _signs(entry):
                by_sign[sign].append(entry.id)
        return by_sign

    def _without_copied_turns(self, entry: Entry, own: Entry | None) -> Entry | None:
        """A fork starts at the prompt of the turn in which it left its parent. None if it has not left it."""
        mine = {*numbers(own.marks), *numbers(own.call_marks)} if own else set()

        def other_holders(marks: bytes) -> Iterator[str]:
            held = takewhile(lambda mark: mark in self._holders and mark not in mine, numbers(marks))
            return (self._holders[mark] for mark in held)

        by_id = list(other_holders(entry.marks)) if entry.forkable else []
        by_call = list(other_holders(entry.call_marks))
        if not by_id and not by_call:
            return entry
        trace = entry.trace()
        copied = max(len(by_id), self._copied_under_new_ids(trace, by_call))
        if copied:
            self._families.join(own.id if own else entry.id, (by_id or by_call)[0])
        spoken = [at for at, message in enumerate(trace.messages) if message.role != "system"]
        if copied == len(spoken):
            return None
        start = max((at for at in spoken[1 : copied + 1] if trace.messages[at].role == "user"), default=0)
        return respool(entry, replace(trace, messages=trace.messages[start:]), self._spool) if start else entry

    def _copied_under_new_ids(self, trace: Trace, holders: Iterable[str]) -> int:
        """How many of the first messages stand in these other traces too, and next to the same calls."""
        held = {signature for id in set(holders) for signature in _signatures(self._kept[id].trace())}
        return sum(1 for _ in takewhile(held.__contains__, _signatures(trace))) if held else 0

    def _update(self, old: Entry, new: Entry) -> None:
        position = self._drop(old)
        entry, behind = self._combined(old, self._changed(new, id=old.id, session=old.session))
        self._keep(entry, position)
        if behind:
            branch = replace(
                old.trace(),
                id=f"{old.source}-{digest(old.id, 'rewound')}",
                parent=old.id,
                outcome="rewound",
                messages=behind,
            )
            self._keep(self._under_free_id(respool(old, branch, self._spool)), position)

    def _combined(self, old: Entry, new: Entry) -> tuple[Entry, list[Message]]:
        """`new` with all that `old` has, except for the turns that it has rewound. Most often it has only grown."""
        before, after = (entry.line().partition(b',"messages":')[2] for entry in (old, new))
        if after.startswith(before.removesuffix(b"]}\n")):
            return new, []
        trace, behind = combine(old.trace(), new.trace(), outdated=old.outdated)
        return respool(new, trace, self._spool), behind


def _keys(entry: Entry) -> Sequence[int]:
    """A number for each message, equal only for copies of it. With no ids, it must cover all that came before."""
    if entry.forkable:
        return numbers(entry.marks)
    header = hash((entry.source, entry.started, entry.project, entry.model))
    return list(accumulate(numbers(entry.marks), lambda before, mark: hash((before, mark)), initial=header))[1:]


def _may_be(stored: Entry, entry: Entry, namesake: Entry | None) -> bool:
    """A format that had no reader of its own may have been read as a plain chat."""
    if stored.source != entry.source:
        return stored.source == CHAT and stored.outdated
    is_namesake = stored.outdated and namesake is not None and stored.session == namesake.session
    return (is_namesake or not entry.named) and stored.started == entry.started


def _signs(entry: Entry) -> set[Hashable]:
    """What another version of the session may have too."""
    return {
        entry.id,
        (entry.source, entry.started),
        (entry.source, len(entry.marks), entry.calls),
        *numbers(entry.marks),
    }


def _signatures(trace: Trace) -> Iterator[tuple[str, ...]]:
    """For each message, the provider's id of the last call up to it, and what tells it from others after that call."""
    call = ""
    for message in trace.messages:
        call = next((call.id for call in message.tool_calls if is_providers_id(call.id)), call)
        if message.role != "system":
            calls = [each.id + each.function.arguments * (not is_providers_id(each.id)) for each in message.tool_calls]
            is_known = is_providers_id(message.tool_call_id) or (calls and is_providers_id(calls[0]))
            yield call, message.role, message.tool_call_id, *calls, "" if is_known else message.content


class _Families:
    """Sessions joined by forks, copies and subagents (a union-find)."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}

    def root(self, id: str) -> str:
        path = []
        while id in self._parents:
            path.append(id)
            id = self._parents[id]
        self._parents.update(dict.fromkeys(path, id))
        return id

    def join(self, child: str, parent: str) -> None:
        child, parent = self.root(child), self.root(parent)
        if child != parent:
            self._parents[child] = parent
