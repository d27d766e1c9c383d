"""Combining two versions of one session, the stored one and the one that its log shows now, so that no turn is lost.

Both are redacted, perhaps not alike.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from msgspec.structs import replace

from python_vibe.formats.trace import Function, Message, ToolCall, Trace
from training.collect.spool import is_providers_id
from training.redact.placeholders import PLACEHOLDER

_PLACEHOLDER = re.compile(PLACEHOLDER)
_STAND_IN = re.compile(r"(REDACTED_[A-Z]{2,6}_\d{1,9}|user\d*)")
# Only a secret, such as a private key, or a match of the user's pattern can be longer.
_LONGEST_NAME = 100
_PASSED_OVER = 2


@dataclass(slots=True, eq=False)
class _Step:
    """A message, and the results of its calls."""

    message: Message
    results: list[Message] = field(default_factory=list)


_Pair = tuple[_Step | None, _Step | None]


def combine(old: Trace, new: Trace, *, outdated: bool) -> tuple[Trace, list[Message]]:
    """The session with the turns of both, and the stored turns that a rewind has left behind, from their prompt on.

    Of two readings of a message the more redacted is kept, unless `old` is `outdated` and `new` covers all of it.
    """
    olds = _steps(old)
    pairs = _align(olds, _steps(new))
    left = _left_behind(pairs)
    pairs = [pair for pair in pairs if pair[0] not in left]
    if not any(all(pair) for pair in pairs) and "" < new.started < old.started:
        pairs.sort(key=lambda pair: pair[0] is not None)
    if has_lost_start := pairs[0][1] is None:
        # A summary, or the instructions again, in place of what the log no longer has.
        opening = next((at for at, (_, step) in enumerate(pairs) if step and step.message.role != "system"), len(pairs))
        pairs = [pair for at, pair in enumerate(pairs) if pair[0] or at >= opening]
    first = olds.index(left[0]) if left else len(olds)
    prompt = max(
        (at for at, step in enumerate(olds[: first + 1]) if left and step.message.role == "user"), default=first
    )
    behind = [replace(message) for step in olds[prompt:] for message in (step.message, *step.results)]
    _renumber(pairs)
    is_whole = all(now or not (then and then.message.role == "assistant") for then, now in pairs)
    chooser = _Chooser(trusts_names=is_whole, trusts_secrets=is_whole and outdated)
    messages = _with_unique_calls([chooser.step(*pair) for pair in pairs])
    opening_of = old if has_lost_start else new
    return replace(new, started=opening_of.started, project=opening_of.project, messages=messages), behind


def overlap(old: Trace, new: Trace) -> bool:
    return any(then and now and now.message.role != "system" for then, now in _align(_steps(old), _steps(new)))


def is_same_session(old: Trace, new: Trace) -> bool:
    """For traces with no name to go by: whether they open alike and never differ, though either may have more."""
    if old.project and not _alike(old.project, new.project):
        return False
    pairs = _align(_steps(old), _steps(new))
    spoken = [pair for pair in pairs if (pair[0] or pair[1] or _Step(Message("system"))).message.role == "assistant"]
    sides = [(pair[0] is None) - (pair[1] is None) for pair in pairs]
    return (
        bool(spoken and all(spoken[0]))
        and all(first * second >= 0 for first, second in zip(sides, sides[1:], strict=False))  # noqa: RUF007
        and all(_agree(then, now) for then, now in pairs if then and now)
    )


def _steps(trace: Trace) -> list[_Step]:
    steps: list[_Step] = []
    for message in trace.messages:
        if message.role == "tool" and steps:
            steps[-1].results.append(message)
        else:
            steps.append(_Step(message))
    return steps


def _align(olds: list[_Step], news: list[_Step]) -> list[_Pair]:
    """Every step of both in order, paired where they are the same. Between two pairs the old steps come first."""
    by_id = all(step.message.id for step in (*olds, *news) if step.message.role != "system")
    old_keys, new_keys = ([_key(step.message, by_id) for step in steps] for steps in (olds, news))
    pairs: list[_Pair] = []
    old_at = new_at = 0
    for old_start, new_start, size in SequenceMatcher(None, old_keys, new_keys).get_matching_blocks():
        # One "Done." is like another, unless it is where the versions start or overlap.
        at_edge = new_start == 0 and (old_start in (0, len(olds) - 1) or len(news) == 1)
        if size != 1 or by_id or at_edge or olds[old_start].message.tool_calls:
            pairs += _between(olds[old_at:old_start], news[new_at:new_start], ends_in_pair=size > 0)
            old_at, new_at = old_start + size, new_start + size
            pairs += zip(olds[old_start:old_at], news[new_start:new_at], strict=True)
    matched = [(then, now) for then, now in pairs if then and now]
    # A session may well go on with the words that it opened with.
    if by_id and matched and not any(then.message.id == now.message.id or now.results for then, now in matched):
        return [*((step, None) for step in olds), *((None, step) for step in news)]
    return pairs


def _key(message: Message, by_id: bool) -> Hashable:
    if message.tool_calls and is_providers_id(message.tool_calls[0].id):
        return message.tool_calls[0].id
    calls = [(call.name, call.function.arguments) for call in message.tool_calls]
    return message.id if by_id and message.id else (message.role, message.content, *calls)


def _between(olds: list[_Step], news: list[_Step], *, ends_in_pair: bool) -> list[_Pair]:
    """Pair the steps at either end of a gap that are the same turn, read or redacted differently."""
    head = list(_leading_pairs(olds, news))
    olds, news = olds[len(head) :], news[sum(now is not None for _, now in head) :]
    tail = list(_leading_pairs(olds[::-1], news[::-1]))[::-1] if ends_in_pair else []
    olds, news = olds[: len(olds) - len(tail)], news[: len(news) - sum(now is not None for _, now in tail)]
    return [*head, *((step, None) for step in olds), *((None, step) for step in news), *tail]


def _leading_pairs(olds: list[_Step], news: list[_Step]) -> Iterator[_Pair]:
    """A few old texts may be passed over: an earlier release may have taken a client's words for a turn."""
    at = 0
    for now in news:
        ahead = olds[at : at + _PASSED_OVER + 1]
        found = next((number for number, then in enumerate(ahead) if _same_turn(then.message, now.message)), None)
        if found is None or any(then.message.tool_calls for then in ahead[:found]):
            return
        yield from ((then, None) for then in ahead[:found])
        yield ahead[found], now
        at += found + 1


def _same_turn(old: Message, new: Message) -> bool:
    if old.role != new.role:
        return False
    if old.tool_calls and new.tool_calls:
        return any(_same_call(then, now) for then in old.tool_calls for now in new.tool_calls)
    short, long = sorted((old.content.strip(), new.content.strip()), key=len)
    if not short:
        return False
    # A reply grows while it is written. A prompt that has grown was typed anew, unless a tag or a command was added.
    rest = long.replace(short, "").strip()
    return _alike(short, long) or (short in long and (old.role != "user" or rest[:1] in "</" or rest[-1:] == ">"))


def _same_call(old: ToolCall, new: ToolCall) -> bool:
    if is_providers_id(old.id) or is_providers_id(new.id):
        return old.id == new.id
    return old.name == new.name and _alike(old.function.arguments, new.function.arguments)


def _agree(old: _Step, new: _Step) -> bool:
    """Whether nothing but redaction, and text in tags, parts two steps that are paired."""
    calls = zip(old.message.tool_calls, new.message.tool_calls, strict=False)
    texts = zip((old.message, *old.results), (new.message, *new.results), strict=False)
    return all(_same_call(*pair) for pair in calls) and all(
        _alike(then.content, now.content) or (now.content in then.content and re.search(r"</\w+>", then.content))
        for then, now in texts
    )


def _left_behind(pairs: list[_Pair]) -> list[_Step]:
    """The old steps after the last pair, if the new version goes on from there in another way."""
    last = max((at for at, pair in enumerate(pairs) if all(pair)), default=len(pairs))
    olds = [then for then, _ in pairs[last + 1 :] if then]
    goes_on = any(now for _, now in pairs[last + 1 :])
    return olds if goes_on and any(step.message.role == "assistant" for step in olds) else []


def _alike(first: str, second: str) -> bool:
    """Whether the texts differ only where one has a placeholder."""
    if first == second or _fits(first, second) or _fits(second, first):
        return True
    ones, others = first.split("\n"), second.split("\n")
    return len(ones) == len(others) > 1 and all(map(_alike, ones, others))


def _fits(pattern: str, text: str, *, as_start: bool = False) -> bool:
    """Whether `text`, or its start, is `pattern` with other values in the places of its placeholders."""
    first, *rest = _STAND_IN.split(pattern)
    if not text.startswith(first):
        return False
    position = len(first)
    for number in range(0, len(rest), 2):
        stand_in, literal = rest[number : number + 2]
        is_last = number + 2 == len(rest) and not as_start
        found = text.rfind(literal, position + 1) if is_last else text.find(literal, position + 1)
        is_long = found - position > _LONGEST_NAME or "\n" in text[position:found]
        if found < 0 or (is_long and not stand_in.startswith(("REDACTED_SECRET", "REDACTED_TERM"))):
            return False
        position = found + len(literal)
    return as_start or position == len(text)


@dataclass(frozen=True)
class _Chooser:
    """Takes the new reading of each text, unless that is shorter or may show what the old one hid."""

    trusts_names: bool
    trusts_secrets: bool

    def step(self, old: _Step | None, new: _Step | None) -> _Step:
        if not (old and new):
            return old or new or _Step(Message("system"))
        calls = list(new.message.tool_calls)
        ids: dict[str, str] = {}
        for call in old.message.tool_calls:
            unpaired = (at for at, now in enumerate(calls) if now.id not in ids.values() and _same_call(call, now))
            if (at := next(unpaired, None)) is None:
                calls.append(replace(call, id=_unused(call.id, {other.id for other in calls})))
            else:
                arguments = self._text(call.function.arguments, calls[at].function.arguments)
                calls[at] = replace(calls[at], function=Function(calls[at].name, arguments))
            ids[call.id] = calls[-1 if at is None else at].id
        results = {result.tool_call_id: result for result in new.results}
        for result in old.results:
            id = ids.get(result.tool_call_id, result.tool_call_id)
            results[id] = replace(self._message(result, results.get(id, result)), tool_call_id=id)
        return _Step(replace(self._message(old.message, new.message), tool_calls=calls), list(results.values()))

    def _message(self, old: Message, new: Message) -> Message:
        if _alike(old.content, new.content) or _fits(old.content, new.content, as_start=True):
            return replace(new, content=self._text(old.content, new.content))
        return new if old.content in new.content else old

    def _text(self, old: str, new: str) -> str:
        if not _alike(old, new):
            return new if len(new) > len(old) else old
        hidden = _PLACEHOLDER if self.trusts_names else _STAND_IN
        return new if self.trusts_secrets or len(hidden.findall(new)) >= len(hidden.findall(old)) else old


def _renumber(pairs: list[_Pair]) -> None:
    """Give the old steps' placeholders the numbers that the new steps use for the same values, or else unused ones."""
    same: dict[str, str] = {}
    last: Counter[str] = Counter()
    for pair in pairs:
        then, now = ([found for text in _texts(step) for found in _PLACEHOLDER.finditer(text)] for step in pair)
        if [found[1] for found in then] == [found[1] for found in now]:
            same.update((first[0], second[0]) for first, second in zip(then, now, strict=True))
        for found in now:
            last[found[1]] = max(last[found[1]], int(found[2]))

    def renumbered(found: re.Match[str]) -> str:
        if found[0] not in same:
            last[found[1]] += 1
            same[found[0]] = f"REDACTED_{found[1]}_{last[found[1]]}"
        return same[found[0]]

    for message in (message for step, _ in pairs if step and last for message in (step.message, *step.results)):
        message.content = _PLACEHOLDER.sub(renumbered, message.content)
        message.tool_calls = [
            replace(call, function=Function(call.name, _PLACEHOLDER.sub(renumbered, call.function.arguments)))
            for call in message.tool_calls
        ]


def _texts(step: _Step | None) -> Iterator[str]:
    for message in (step.message, *step.results) if step else ():
        yield from (message.content, *(call.function.arguments for call in message.tool_calls))


def _with_unique_calls(steps: list[_Step]) -> list[Message]:
    """Where a reader numbers the calls, it starts again in a log that has lost its start."""
    used: set[str] = set()
    messages = []
    for step in steps:
        ids = {}
        for call in step.message.tool_calls:
            ids[call.id] = _unused(call.id, used)
            used.add(ids[call.id])
        messages.append(replace(step.message, tool_calls=[replace(c, id=ids[c.id]) for c in step.message.tool_calls]))
        messages += (replace(r, tool_call_id=ids.get(r.tool_call_id, r.tool_call_id)) for r in step.results)
    return messages


def _unused(id: str, used: set[str]) -> str:
    number = len(used)
    while id in used:
        number += 1
        id = f"{id.partition('#')[0]}#{number}"
    return id
