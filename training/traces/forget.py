"""`forget`: taking traces out of a file for good, listing what was forgotten, and lifting that."""

import sys
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from python_vibe.commands.table import one_line, print_table
from python_vibe.console import print_json, say
from python_vibe.errors import UsageError, UserError
from training.collect.choices import Choices, Forgotten, joined
from training.collect.filters import Filters
from training.collect.forgetting import with_their_parts
from training.collect.spool import Entry
from training.collect.store import Store, open_store
from training.redact import Rules
from training.traces.ids import resolve_id
from training.traces.views import count_of


def forget(file: Path, prefixes: Sequence[str], filters: Filters, as_json: bool) -> None:
    """Projects that are named with no ID and no other filter stay forgotten for later sessions too."""
    if not prefixes and filters == Filters():
        raise UsageError("say what to forget: an ID, or a filter such as --project TEXT.")
    if not all(text.strip("/\\ ") for text in filters.projects):
        raise UsageError("that --project is part of every path. Give more of it.")
    projects = filters.projects if not prefixes and filters == Filters(projects=filters.projects) else ()
    if not projects and not file.is_file():
        raise UserError(f"{file} is not a file of traces. Name one with --file.")
    if not file.exists():
        say(one_line(f"warning: there is no {file} yet, so this holds only for what you collect into it later"))
    with open_store(file, Rules()) as store:
        passing = [entry.id for entry in store.entries if filters.for_stored().accepts(entry)]
        going = with_their_parts(store.entries, {resolve_id(prefix, passing) for prefix in prefixes} or {*passing})
        if going and not prefixes:
            _confirm([entry for entry in store.entries if entry.id in going])
        gone = [entry for text in projects for entry in store.forget_project(text)] + store.forget(going)
        store.save(store.entries, store.read_logs)
    if projects and any("REDACTED_" in entry.project for entry in store.entries):
        say("Some projects' names are redacted. Collect again to forget those that match, or name their traces by ID.")
    if as_json:
        print_json({"forgotten": [entry.id for entry in gone], "projects": projects, "traces": len(store.entries)})
        return
    _print_entries(gone)
    print(one_line(f"Forgot {count_of(len(gone))}. {file} holds {count_of(len(store.entries))}."))
    for text in projects:
        print(one_line(f"Later sessions whose folder has {text} in its path will be left out."))
    if gone:
        print("Build your datasets again. A model that was already trained on them keeps what it learned.")


def lift(file: Path, prefixes: Sequence[str], filters: Filters, as_json: bool) -> None:
    if filters != Filters(projects=filters.projects) or not (prefixes or filters.projects):
        raise UsageError("say what to lift: an ID, or --project TEXT. To see them: forget --list")
    with open_store(file, Rules()) as store:
        choices = store.choices
        ids = {_resolve_forgotten(prefix, choices) for prefix in prefixes}
        wanted = {text.casefold() for text in filters.projects}
        projects = [text for text in choices.forgotten_projects if text.casefold() in wanted]
        if unknown := wanted - {text.casefold() for text in projects}:
            raise UserError(f"the project {min(unknown)!r} is not forgotten. To see those that are: forget --list")
        for gone in choices.forgotten:
            if gone.id in ids and gone.went_with and gone.went_with not in {*ids, *projects}:
                raise UserError(f"{gone.id} was forgotten together with {gone.went_with!r}. Lift that.")
        lifted = {gone.id for gone in choices.forgotten if gone.id in ids or gone.went_with in {*ids, *projects}}
        lifted |= {gone.id for gone in choices.forgotten if gone.went_with in lifted}
        kept = [gone for gone in choices.forgotten if gone.id not in lifted]
        others = [text for text in choices.forgotten_projects if text not in projects]
        store.choose(joined([replace(choices, forgotten=kept, forgotten_projects=others)]))
        _save_if_there(store)
    if as_json:
        print_json({"lifted": sorted(lifted), "projects": projects})
    else:
        print("Lifted. The next collect brings back the sessions whose logs are still there.")


def list_forgotten(file: Path, as_json: bool) -> None:
    with open_store(file, Rules()) as store:
        choices = store.choices
        _save_if_there(store)
    traces = [_facts(gone) for gone in choices.forgotten if gone.marks or not gone.went_with]
    if as_json:
        print_json({"projects": choices.forgotten_projects, "traces": traces})
    elif not traces and not choices.forgotten_projects:
        say(one_line(f"Nothing is forgotten for {file}."))
    else:
        for text in choices.forgotten_projects:
            print(one_line(f"project {text}"))
        if traces:
            print_table([("id", "date", "together with"), *((*facts.values(),) for facts in traces)])


def _facts(gone: Forgotten) -> dict[str, str]:
    return {"id": gone.id, "started": gone.started[:10], "went_with": gone.went_with}


def _save_if_there(store: Store) -> None:
    if store.path.exists():
        store.save(store.entries, store.read_logs)


def _resolve_forgotten(prefix: str, choices: Choices) -> str:
    ids = [gone.id for gone in choices.forgotten]
    if not any(prefix.strip().lower() in id.lower() for id in ids):
        raise UserError(f"no forgotten trace has the id {prefix!r}. To see those that are: forget --list")
    return resolve_id(prefix, ids)


def _confirm(entries: list[Entry]) -> None:
    """A filter can take more than was meant, and the file may be the only copy."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return
    for project in sorted({entry.project for entry in entries}):
        say(one_line(f"{count_of(sum(entry.project == project for entry in entries))} in {project or 'no project'}"))
    print("Delete them? Only those whose logs remain can come back. [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UserError("nothing was forgotten.")


def _print_entries(entries: list[Entry]) -> None:
    if entries:
        rows = ((entry.id, entry.started[:10], entry.project, entry.calls) for entry in entries)
        print_table([("id", "date", "project", "calls"), *rows])
