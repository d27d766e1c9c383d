"""Choosing sessions by source, project, model and date."""

import argparse
import os
import re
from dataclasses import dataclass, replace
from datetime import date
from typing import Protocol

from python_vibe.errors import UsageError
from training.collect.sources import SOURCES
from training.redact.accounts import home_owners


class Described(Protocol):
    source: str
    project: str
    model: str
    started: str


@dataclass(frozen=True)
class Filters:
    sources: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    since: str = ""
    until: str = ""

    def accepts(self, trace: Described) -> bool:
        day = trace.started[:10]
        return (
            (not self.sources or trace.source.lower() in self.sources)
            and contains_any(trace.project, self.projects)
            and contains_any(trace.model, self.models)
            and day >= self.since
            and (not self.until or "" < day <= self.until)
        )

    def for_stored(self) -> "Filters":
        """For redacted traces, where a home folder is called `user`."""
        return replace(self, projects=tuple(spelt for text in self.projects for spelt in stored_spellings(text)))


def stored_spellings(project: str) -> tuple[str, ...]:
    owners = home_owners(project)
    return (project, re.sub(re.escape(owners[0]), "user", project)) if owners else (project,)


def contains_any(text: str, parts: tuple[str, ...]) -> bool:
    return not parts or any(_plain(part) in _plain(text) for part in parts)


def _plain(text: str) -> str:
    return text.casefold().replace("\\", "/").rstrip("/")


def add_filter_options(parser: argparse.ArgumentParser, *, any_source: bool = False) -> None:
    """`any_source` is for stored traces, which need not have come from a log."""
    group = parser.add_argument_group("filters (--source, --project and --model may be repeated)")
    group.add_argument(
        "--source",
        action="append",
        default=[],
        type=str.lower,
        choices=None if any_source else SOURCES,
        metavar="NAME",
        help=", ".join(SOURCES) + ", synthetic or any other" * any_source,
    )
    for flag, meaning in (("--project", "working folder"), ("--model", "model's name")):
        group.add_argument(flag, action="append", default=[], metavar="TEXT", help=f"the {meaning} contains this")
    for flag, side in (("--since", "later"), ("--until", "earlier")):
        group.add_argument(flag, type=_day, metavar="YYYY-MM-DD", help=f"started on this day (UTC) or {side}")


def filters_from(args: argparse.Namespace) -> Filters:
    if args.since and args.until and args.since > args.until:
        raise UsageError("--since is later than --until. Swap them.")
    projects = (os.path.abspath(text) if text in (".", "..") or text[:2] == "./" else text for text in args.project)
    return Filters(tuple(args.source), tuple(projects), tuple(args.model), args.since or "", args.until or "")


def _day(text: str) -> str:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date such as 2026-03-31") from None
