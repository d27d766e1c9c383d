"""What a file of traces holds, counted in one pass."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from python_vibe.errors import UserError
from python_vibe.formats.trace import Trace, read_traces
from training.redact.placeholders import PLACEHOLDER
from training.traces.conversation import Turn, turns
from training.traces.summary import Summary, summarise

LARGEST = 10
SAMPLES_PER_SOURCE = 2
MAX_SAMPLES = 30
# A sample shows its start. `training.traces show` has the rest.
SAMPLE_TURNS = 40
MAX_ROWS = 20
UNKNOWN = "unknown"


@dataclass(frozen=True)
class Sample:
    summary: Summary
    characters: int
    turns: list[Turn]
    more_turns: int


@dataclass
class Traces:
    totals: Counter[str] = field(default_factory=Counter)
    # By heading, such as "agent", and then by name.
    traces: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    calls: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    failures: Counter[str] = field(default_factory=Counter)
    # By kind of placeholder: how often it stands in the traces, and in how many of them.
    redactions: Counter[str] = field(default_factory=Counter)
    redacted_traces: Counter[str] = field(default_factory=Counter)
    largest: list[Sample] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)

    def add(self, trace: Trace) -> None:
        summary = summarise(trace)
        groups = {
            "agent": trace.source,
            "project": trace.project,
            "language": summary.language,
            "month": trace.started[:7],
            "model": trace.model,
        }
        for heading, name in groups.items():
            self.traces[heading][name or UNKNOWN] += 1
            self.calls[heading][name or UNKNOWN] += summary.calls
        self._count_tools(trace)
        texts = [message.content for message in trace.messages]
        texts += [call.function.arguments for message in trace.messages for call in message.tool_calls]
        kinds = [kind.lower() for text in (trace.project, *texts) for kind, _ in re.findall(PLACEHOLDER, text)]
        self.redactions.update(kinds)
        self.redacted_traces.update(set(kinds))
        size = sum(map(len, texts))
        self.totals.update(traces=1, parts=int(bool(trace.parent)), calls=summary.calls, characters=size)
        if len(self.largest) < LARGEST or size > self.largest[-1].characters:
            ranked = sorted([*self.largest, _sample(trace, summary, size)], key=lambda sample: -sample.characters)
            self.largest = ranked[:LARGEST]
        if self.traces["agent"][trace.source or UNKNOWN] <= SAMPLES_PER_SOURCE and len(self.samples) < MAX_SAMPLES:
            self.samples.append(_sample(trace, summary, size))

    def _count_tools(self, trace: Trace) -> None:
        """A call failed if its result says so, or if its turn is marked as not to be imitated."""
        unanswered: dict[str, str] = {}
        for message in trace.messages:
            for call in message.tool_calls:
                self.calls["tool"][call.name] += 1
                if message.failed:
                    self.failures[call.name] += 1
                else:
                    unanswered[call.id] = call.name
            if message.role == "tool" and (name := unanswered.pop(message.tool_call_id, None)) and message.failed:
                self.failures[name] += 1

    def groups(self, heading: str) -> list[tuple[str, int, int]]:
        """Each name with its traces and calls. Months come whole and in order."""
        traces, calls = self.traces[heading], self.calls[heading]
        rows = [(name, count, calls[name]) for name, count in traces.most_common()]
        return sorted(rows) if heading == "month" else _shortened(rows)

    @property
    def tools(self) -> list[tuple[str, int, int]]:
        """Each tool with its calls and its failures."""
        return _shortened([(name, count, self.failures[name]) for name, count in self.calls["tool"].most_common()])


def _shortened(rows: list[tuple[str, int, int]]) -> list[tuple[str, int, int]]:
    if len(rest := rows[MAX_ROWS:]) < 2:
        return rows
    return [*rows[:MAX_ROWS], (f"{len(rest):,} others", sum(row[1] for row in rest), sum(row[2] for row in rest))]


def _sample(trace: Trace, summary: Summary, characters: int) -> Sample:
    every = list(turns(trace))
    return Sample(summary, characters, every[:SAMPLE_TURNS], len(every[SAMPLE_TURNS:]))


def describe_traces(path: Path) -> Traces:
    found = Traces()
    for trace in read_traces(path):
        found.add(trace)
    if not found.totals:
        raise UserError(f"{path} holds no traces. Add some with python -m training.collect.")
    return found
