"""The output file: reading what earlier runs put there, and writing it anew."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from python_vibe.errors import UserError
from python_vibe.files import atomic_file
from python_vibe.formats.trace import Trace, encode_trace, read_jsonl, read_traces
from training.collect.merge import Choice
from training.collect.reading import count_calls
from training.collect.spool import Entry, open_spool, redacted, spool
from training.redact import Redactor, Rules


class _Ours(msgspec.Struct):
    """Other data can fit a trace, whose fields have defaults. We always write the version."""

    version: int


@dataclass
class Totals:
    """What the output holds, by source."""

    traces: Counter[str] = field(default_factory=Counter)
    calls: Counter[str] = field(default_factory=Counter)


def spool_stored(out: Path, rules: Rules, folder: Path) -> list[Entry]:
    """The traces already in `out`. A user's own rules apply to them too, since their logs may be gone."""
    if not out.exists():
        return []
    redactor = Redactor(rules) if rules.terms or rules.patterns else None
    try:
        next(read_jsonl(out, _Ours, "a trace"), None)
        with open_spool(folder) as file:
            return [spool(redacted(trace, redactor) if redactor else trace, file) for trace in read_traces(out)]
    except UserError as error:
        raise UserError(f"{str(error).rstrip('.')}. It was left as it is: name another file with --out.") from None


def write(out: Path, choices: list[Choice]) -> Totals:
    totals = Totals()
    # `datasets` takes its schema from the start of a file, and an empty list of calls has no type.
    leader = next((choice for choice in choices if choice.entry.calls and not choice.copied), None)
    with atomic_file(out, mode=0o600) as file:
        for choice in sorted(choices, key=lambda choice: choice is not leader):
            line, calls = _line(choice)
            file.write(line)
            totals.traces[choice.entry.source] += 1
            totals.calls[choice.entry.source] += calls
    return totals


def _line(choice: Choice) -> tuple[bytes, int]:
    entry = choice.entry
    if not choice.copied and (choice.id, choice.session) == (entry.id, entry.session):
        return entry.line(), entry.calls
    trace = msgspec.json.decode(entry.line(), type=Trace)
    trace.id, trace.session = choice.id, choice.session
    # A fork starts at the prompt of the turn in which it left its parent.
    spoken = [position for position, message in enumerate(trace.messages) if message.role != "system"]
    prompts = [position for position in spoken[1 : choice.copied + 1] if trace.messages[position].role == "user"]
    del trace.messages[: max(prompts, default=0)]
    return encode_trace(trace), count_calls(trace)
