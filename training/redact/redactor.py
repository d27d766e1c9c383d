"""Replacing what is private in a trace or a text."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import accumulate, repeat
from unicodedata import normalize

from python_vibe.formats.trace import Function, Message, ToolCall, Trace
from python_vibe.secrets import credential_rules
from python_vibe.secrets.disguises import Detector, from_base64, unescaped
from python_vibe.secrets.scanner import Finding, Span, compiled, merge
from python_vibe.secrets.spacing import Plain
from training.redact.accounts import home_owners, is_ordinary
from training.redact.document import Document, Edit, Field, apply
from training.redact.personal import personal_rules
from training.redact.placeholders import PLACEHOLDER, Placeholders
from training.redact.recurrence import Known, Reach, encoded_spellings, occurrences
from training.redact.rules import Rules, compile_patterns, pattern_findings

# The project comes first, so that its owner has the same placeholder in every trace.
_METADATA = ("project", "id", "source", "session", "parent", "model", "started", "outcome", "kind", "licence", "rules")


class Redactor:
    """Each trace or text is redacted by itself: the result never depends on earlier ones."""

    def __init__(self, rules: Rules | None = None) -> None:
        self.counts: Counter[str] = Counter()
        rules = rules or Rules()
        self._patterns = compile_patterns(rules)
        self._allowed = {value: Known("", "", Reach.ANYWHERE, any_case=True) for value in _plain(rules.allow)}
        # macOS stores an accent in a file's name as a character of its own.
        self._terms = {
            spelling: Known("term", term.lower(), _reach(term, 5), any_case=True)
            for term in _plain(rules.terms)
            for spelling in (term, normalize("NFC", term), normalize("NFD", term))
        }

    def text(self, text: str) -> str:
        return apply(text, self.edits(text))

    def trace(self, trace: Trace) -> Trace:
        document = Document(_fields(trace))
        take = document.edited(self.edits(document.text)).__next__
        metadata = {name: take() for name in _METADATA}
        messages = [
            Message(
                message.role,
                tool_call_id=take(),
                id=take(),
                tool_calls=[ToolCall(take(), Function(take()), take()) for _ in message.tool_calls],
                failed=message.failed,
            )
            for message in trace.messages
        ]
        for message in messages:
            message.content = take()
            for call in message.tool_calls:
                call.function.arguments = take()
        return Trace(version=trace.version, messages=messages, **metadata)

    def edits(self, text: str) -> list[Edit]:
        """What to replace in `text`, in order and without overlap."""
        as_stored = list(self._matches(text))
        plain = Plain(text)
        text = plain.text
        findings = _detector().find_in_copy(plain)
        # A user's pattern may spell a line end or a space either way.
        findings += (Finding(rule, plain.in_copy(start), plain.in_copy(end)) for rule, start, end in as_stored)
        findings += self._matches(text) if plain.differs else ()
        is_kept = self._keeper(text)
        known = dict(self._terms)
        owners = [name for name in home_owners(text) if name not in self._allowed]
        for name in owners:
            _learn(known, "user-name", name)
        hits = [
            (_learn(known, rule, text[start:end]), start, end)
            for rule, start, end in findings
            if start < end and not is_kept(start, end)
        ]
        hits += ((value, start, end) for start, end, value in occurrences(text, known) if not is_kept(start, end))
        placeholders = Placeholders(text)
        edits = [Edit(*plain.in_original(*span), placeholders[value], value.rule) for value, *span in merge(hits)]
        self.counts.update(edit.rule for edit in edits)
        return edits

    def _matches(self, text: str) -> Iterator[Finding]:
        for pattern in self._patterns:
            yield from pattern_findings(pattern, text)

    def _keeper(self, text: str) -> Callable[[int, int], bool]:
        """Tells whether a span lies within an allowed value or a placeholder."""
        spans: list[Span] = [(start, end) for start, end, _ in occurrences(text, self._allowed)]
        if "REDACTED_" in text:
            spans += (match.span() for match in compiled(PLACEHOLDER).finditer(text))
        if self._terms or self._patterns:
            spans += (match.span() for match in compiled(r"user(?<![A-Za-z]user)\d*(?![a-z])").finditer(text))
        if not spans:
            return lambda start, end: False
        spans.sort()
        starts = [start for start, _ in spans]
        reaches = [0, *accumulate((end for _, end in spans), max)]
        return lambda start, end: reaches[bisect_right(starts, start)] >= end


@cache
def _detector() -> Detector:
    return Detector([*credential_rules(), *personal_rules()])


def _fields(trace: Trace) -> Iterator[Field]:
    names = [getattr(trace, name) for name in _METADATA]
    # Ids and tool names come first, so that a result directly follows its call and a reply its question.
    for message in trace.messages:
        names += (message.tool_call_id, message.id)
        for call in message.tool_calls:
            names += (call.id, call.function.name, call.type)
    yield from zip(names, repeat(False))
    for message in trace.messages:
        yield message.content, False
        for call in message.tool_calls:
            yield call.function.arguments, True


def _plain(values: Iterable[str]) -> list[str]:
    return [plain for value in values if (plain := Plain(value).text)]


def _learn(known: dict[str, Known], rule: str, found: str) -> Known:
    """Note a value, and the other spellings under which it may recur."""
    if found in known and known[found].identity in (found, found.lower()) and known[found].rule != "author":
        return known[found]
    if rule == "user-name":
        value = Known(rule, found.lower(), Reach.HOME_FOLDER if is_ordinary(found) else _reach(found, 8), True)
        spellings = {found, compiled("[._ ]").sub("-", found), found.replace(" ", "%20")}
    elif rule == "author":
        value = Known(rule, found.lower(), Reach.WHOLE_WORD, any_case=True)
        parts = found.split()
        spellings = set() if is_ordinary(found) else {joint.join(parts) for joint in (" ", ".", "_", "-", "")}
        for part in parts:
            if len(part) > 3 and not is_ordinary(part):
                known.setdefault(part, Known(rule, part.lower(), Reach.WHOLE_WORD))
    elif rule in ("email", "ip-address", "phone", "card-number", "pattern"):
        value = Known(rule, unescaped(found).lower(), Reach.WHOLE_WORD, any_case=rule == "email")
        spellings = {found, unescaped(found)} if len(found) > 3 else set()
    else:
        value = Known(rule, unescaped(found), _reach(found, 12 if found.isalpha() or found.isdigit() else 8))
        spellings = _secret_spellings(known, rule, found)
    for spelling in spellings - {""}:
        known.setdefault(spelling, value)
    if found in spellings:
        known[found] = value
    return value


def _secret_spellings(known: dict[str, Known], rule: str, found: str) -> set[str]:
    if rule == "base64":
        inner = from_base64(found)
        for inner_rule, start, end in _detector().find(inner):
            _learn(known, inner_rule, inner[start:end])
    if len(found) < 5 or is_ordinary(found):
        return set()
    return {found} if rule in ("base64", "private-key") or len(found) < 8 else {found, *encoded_spellings(found)}


def _reach(value: str, distinctive_length: int) -> Reach:
    return Reach.ANYWHERE if len(value) >= distinctive_length else Reach.WHOLE_WORD
