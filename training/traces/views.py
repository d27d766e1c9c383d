"""What `list`, `show` and `search` print."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from python_vibe.commands.printable import printable
from python_vibe.commands.table import clipped, one_line, print_table, terminal_width
from python_vibe.console import print_json, say, working
from python_vibe.errors import UsageError, UserError
from python_vibe.formats.trace import Trace, read_traces
from training.collect.filters import Filters
from training.traces.conversation import INDENT, indented, turns
from training.traces.ids import resolve_id, short_ids
from training.traces.pager import page
from training.traces.search import Match, excerpt, matches
from training.traces.summary import Summary, in_order, project_name, summarise

MATCHES_SHOWN = 5
PART = "↳ "


@dataclass(frozen=True)
class Selection:
    """A file of traces, and the filters that choose among them."""

    file: Path
    filters: Filters

    def __iter__(self) -> Iterator[Trace]:
        return filter(self.filters.for_stored().accepts, self.unfiltered())

    def unfiltered(self) -> Iterator[Trace]:
        if not self.file.is_file():
            raise UserError(
                f"{self.file} is not a file of traces. Name one with --file, "
                "or make one: python -m training.collect --out data/traces.jsonl"
            )
        return read_traces(self.file)


def list_traces(selection: Selection, as_json: bool) -> None:
    ids, sources, chosen, accepts = [], set(), [], selection.filters.for_stored().accepts
    with working("reading"):
        for trace in selection.unfiltered():
            ids.append(trace.id)
            sources.add(trace.source)
            if accepts(trace):
                chosen.append(summarise(trace))
    chosen = in_order(chosen)
    if as_json:
        print_json({"traces": list(map(vars, chosen))})
    elif chosen:
        _print_list(chosen, ids)
    elif ids:
        say(one_line(f"None of {count_of(len(ids))} passes the filters. Their sources: {', '.join(sorted(sources))}."))
    else:
        say(one_line(f"{selection.file} holds no traces."))


def _print_list(chosen: list[Summary], ids: list[str]) -> None:
    """A terminal gets short ids and project names. A pipe gets them whole, for `grep`."""
    short = short_ids(ids) if terminal_width() else {}
    rows: list[tuple[object, ...]] = [("id", "date", "agent", "project", "language", "calls", "first prompt")]
    for one in chosen:
        project = project_name(one.project) if short else one.project
        prompt = PART * bool(one.parent) + one.prompt
        rows.append((short.get(one.id, one.id), one.started[:10], one.source, project, one.language, one.calls, prompt))
    print_table(rows, shares={2: 1, 3: 1, 4: 1, 6: 2.5})
    if short:
        legend = f" {PART}marks a subagent, or turns that were rewound." * any(one.parent for one in chosen)
        print(f"{count_of(len(chosen))}.{legend}")


def show_trace(selection: Selection, prefix: str, as_json: bool) -> None:
    with working("reading"):
        parents = {trace.id: trace.parent for trace in selection}
        id = resolve_id(prefix, parents)
        trace = next((trace for trace in selection if trace.id == id), None)
    if trace is None:
        raise UserError(f"{selection.file} changed while it was read. Try again.")
    if as_json:
        print_json(msgspec.to_builtins(trace))
    else:
        page("\n".join(_conversation(trace, [part for part, parent in parents.items() if parent == id])) + "\n")


def _conversation(trace: Trace, parts: list[str]) -> Iterator[str]:
    """Only headings start at the margin, so that no message can pass for another."""
    summary = summarise(trace)
    facts = {
        "id": trace.id,
        "part of": trace.parent,
        "parts": ", ".join(parts),
        "agent": trace.source,
        "model": trace.model,
        "project": trace.project,
        "started": trace.started,
        "language": summary.language,
        "calls": str(summary.calls),
        "kind": trace.kind,
        "outcome": trace.outcome,
    }
    yield from (f"{name:10}{one_line(value)}" for name, value in facts.items() if value)
    for turn in turns(trace):
        yield f"\n[{turn.number}] {one_line(turn.who)}"
        if turn.text:
            yield indented(printable(turn.text))


def search_traces(selection: Selection, wanted: str, as_json: bool) -> None:
    """Print each trace as soon as it is found."""
    if not wanted.strip():
        raise UsageError("the text to search for is empty. See: python -m training.traces --help")
    count = 0
    for trace in selection:
        if not (found := matches(trace, wanted)):
            continue
        if as_json:
            places = [{**match._asdict(), "text": excerpt(match.text, wanted)} for match in found]
            print(", " if count else '{"traces": [', json.dumps({**_facts(trace), "matches": places}), sep="", end="")
        else:
            width = terminal_width()
            print(*(clipped(one_line(line), width) for line in _match_lines(trace, found, wanted)), "", sep="\n")
        count += 1
    if as_json:
        print("]}" if count else '{"traces": []}')
    else:
        print(f"Found in {count_of(count)}." if count else "No trace matches.")


def _facts(trace: Trace) -> dict[str, str]:
    return {name: getattr(trace, name) for name in ("id", "parent", "started", "source", "project")}


def _match_lines(trace: Trace, found: list[Match], wanted: str) -> Iterator[str]:
    part = trace.parent and f"{PART}{trace.parent}"
    yield "  ".join(filter(None, (trace.id, trace.started[:10], project_name(trace.project), part)))
    for match in found[:MATCHES_SHOWN]:
        number = f"[{match.message}] " if match.message else ""
        yield f"{INDENT}{number}{clipped(match.where, 30)}: {excerpt(match.text, wanted)}"
    if len(found) > MATCHES_SHOWN:
        yield f"{INDENT}and {len(found) - MATCHES_SHOWN:,} more"


def count_of(traces: int) -> str:
    return f"{traces:,} trace{'s' * (traces != 1)}"
