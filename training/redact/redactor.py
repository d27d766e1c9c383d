"""Replacing what is private in a trace or a text."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from functools import cache
from itertools import accumulate
from unicodedata import normalize

import msgspec

from python_vibe.formats.trace import Function, Message, ToolCall, Trace
from python_vibe.secrets import credential_rules
from python_vibe.secrets.disguises import Detector, from_base64
from python_vibe.secrets.scanner import Finding, Span, compiled, merge
from python_vibe.secrets.spacing import Plain
from training.redact.accounts import home_owners
from training.redact.document import Document, Edit, apply
from training.redact.fingerprints import Fingerprints, Recogniser
from training.redact.identifiers import outside_code
from training.redact.personal import personal_rules
from training.redact.placeholders import PLACEHOLDER, Placeholders
from training.redact.recurrence import Known, KnownValues, Reach, reach_of
from training.redact.rules import Rules, compile_patterns, pattern_findings

ELSEWHERE = "secret-from-elsewhere"
_METADATA = ("id", "source", "session", "parent", "model", "started", "outcome", "instance", "kind", "licence", "rules")
_is_json = msgspec.json.Decoder(msgspec.Raw).decode


class Redactor:
    """Each trace or text is redacted by itself: the result never depends on earlier ones.

    The secrets that other texts gave away are passed in: as `fingerprints` from earlier runs, or through `knowing`.
    """

    def __init__(self, rules: Rules | None = None, fingerprints: Fingerprints | None = None) -> None:
        self.counts: Counter[str] = Counter()
        # What it has found that must go from other texts too, each with its rule.
        self.secrets: dict[str, str] = {}
        rules = rules or Rules()
        self._patterns = compile_patterns(rules)
        self._allowed = KnownValues({value: Known("", "", Reach.ANYWHERE, True) for value in _plain(rules.allow)})
        # macOS stores an accent in a file's name as a character of its own.
        self._terms = {
            spelling: Known("term", term.lower(), reach_of(term, 5), any_case=True)
            for term in _plain(rules.terms)
            for spelling in (term, normalize("NFC", term), normalize("NFD", term))
        }
        self._recogniser = Recogniser(fingerprints or Fingerprints())
        self._given = KnownValues()

    def knowing(self, secrets: Mapping[str, str]) -> "Redactor":
        """A redactor that also removes these secrets, and adds to the counts of this one."""
        other = copy(self)
        other._given = KnownValues()
        for secret, rule in secrets.items():
            other._given.add_spellings(_stored_spellings(secret), other._given.learn(rule, secret))
        return other

    def text(self, text: str) -> str:
        return apply(text, self.edits(text))

    def trace(self, trace: Trace) -> Trace:
        """A redacted copy, which shares the messages that need no change."""
        labels = list(dict.fromkeys(_labels(trace)))
        # The project comes first, so that its owner has the same placeholder in every trace.
        fields, places, json_fields = [trace.project, *labels], [], set()
        for message in trace.messages:
            places.append(len(fields))
            fields.append(message.content)
            for call in message.tool_calls:
                if _is_valid(call.function.arguments):
                    json_fields.add(len(fields))
                fields.append(call.function.arguments)
        document = Document(fields, json_fields)
        changed = document.edited(self.edits(document.text, (document.start_of(1), document.start_of(len(labels) + 1))))
        renamed = {label: changed[place] for place, label in enumerate(labels, 1) if place in changed}
        messages = list(trace.messages)
        touched = range(len(messages)) if renamed else {bisect_right(places, place) - 1 for place in changed} - {-1}
        for index in touched:
            messages[index] = _edited(messages[index], places[index], changed, renamed)
        metadata = {name: renamed.get(value, value) for name in _METADATA for value in [getattr(trace, name)]}
        return Trace(version=trace.version, project=changed.get(0, trace.project), messages=messages, **metadata)

    def learn_from(self, trace: Trace) -> None:
        """Note the secrets of a trace that is not kept."""
        counts, self.counts = self.counts, Counter()
        self.trace(trace)
        self.counts = counts

    def holds_given_secret(self, line: bytes) -> bool:
        """Whether a stored trace holds a secret given to `knowing`. This is far quicker than redacting it."""
        return bool(self._given) and any(self._given.occurrences(line.decode("latin-1")))

    def edits(self, text: str, labels: Span = (0, 0)) -> list[Edit]:
        """What to replace in `text`, in order and without overlap.

        A trace has its project before the span `labels`, and its other metadata in it.
        """
        as_stored = list(self._matches(text))
        plain = Plain(text)
        text = plain.text
        findings = _detector().find_in_copy(plain)
        # A user's pattern may spell a line end or a space either way.
        findings += (Finding(rule, plain.in_copy(start), plain.in_copy(end)) for rule, start, end in as_stored)
        findings += self._matches(text) if plain.differs else ()
        is_kept = self._keeper(text)
        known = KnownValues(self._terms)
        for name in home_owners(text):
            if name not in self._allowed.spellings:
                known.learn("user-name", name)
        hits = [
            (_learn(known, rule, text[start:end]), start, end)
            for rule, start, end in findings
            if start < end and not is_kept(start, end)
        ]
        for secret in self._recogniser.secrets_in(text):
            known.learn(ELSEWHERE, secret)
        first, last = map(plain.in_copy, labels)
        project = set(compiled(r"[^\W_]+").findall(text[:first].lower()))
        again = [
            (start, end, value)
            for values in (known, self._given)
            for start, end, value in values.occurrences(text)
            # A model's name may start with its owner's account.
            if not (is_kept(start, end) or (first <= start < last and value.is_word and text[end] != "/"))
            and not (value.reach is Reach.ALONE and value.identity.lower() in project)
        ]
        hits += ((value, start, end) for start, end, value in outside_code(text, again))
        placeholders = Placeholders(text)
        edits = [Edit(*plain.in_original(*span), placeholders[value], value.rule) for value, *span in merge(hits)]
        self.counts.update(edit.rule for edit in edits)
        self.secrets |= known.secrets
        return edits

    def _matches(self, text: str) -> Iterator[Finding]:
        for pattern in self._patterns:
            yield from pattern_findings(pattern, text)

    def _keeper(self, text: str) -> Callable[[int, int], bool]:
        """Tells whether a span lies within an allowed value or a placeholder."""
        spans: list[Span] = [(start, end) for start, end, _ in self._allowed.occurrences(text)]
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
    return Detector([*credential_rules(), personal_rules()])


def _learn(known: KnownValues, rule: str, found: str) -> Known:
    if rule == "base64":
        inner = from_base64(found)
        for inner_rule, start, end in _detector().find(inner):
            _learn(known, inner_rule, inner[start:end])
    return known.learn(rule, found)


def _labels(trace: Trace) -> list[str]:
    """The metadata, ids and tool names. They are laid out first, so that a result directly follows its call."""
    labels = [getattr(trace, name) for name in _METADATA]
    for message in trace.messages:
        labels += (message.tool_call_id, message.id)
        for call in message.tool_calls:
            labels += (call.id, call.function.name, call.type)
    return labels


def _edited(message: Message, place: int, changed: dict[int, str], renamed: dict[str, str]) -> Message:
    def label(text: str) -> str:
        return renamed.get(text, text)

    calls = [
        ToolCall(label(call.id), Function(label(call.name), changed.get(at, call.function.arguments)), label(call.type))
        for at, call in enumerate(message.tool_calls, place + 1)
    ]
    content = changed.get(place, message.content)
    return Message(message.role, content, calls, label(message.tool_call_id), message.failed, label(message.id))


def _is_valid(arguments: str) -> bool:
    try:
        return bool(_is_json(arguments))
    except (ValueError, RecursionError):
        return False


def _stored_spellings(secret: str) -> set[str]:
    """Where they differ from it, its bytes in a line of JSON, and in the JSON of a call's arguments within that."""
    once = msgspec.json.encode(secret.encode(errors="replace").decode())[1:-1]
    return {spelling.decode("latin-1") for spelling in (once, msgspec.json.encode(once.decode())[1:-1])} - {secret}


def _plain(values: Iterable[str]) -> list[str]:
    return [plain for value in values if (plain := Plain(value).text)]
