"""What a user adds to the built-in rules."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import re2

from python_vibe.errors import UsageError, UserError
from python_vibe.files import read_toml
from python_vibe.secrets.scanner import EDGE, Finding

MAX_RULES_BYTES = 10_000_000
# One RE2 search is linear, but many in a row need not be. Searching in windows bounds each.
_WINDOW, _LONGEST_MATCH = 6000, 2000


@dataclass(frozen=True)
class Rules:
    terms: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()


def add_rule_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("redaction (each option may be repeated)")
    for flag, metavar, meaning in (
        ("--term", "TEXT", "also remove this text, in any letter case"),
        ("--pattern", "REGEX", "also remove what this RE2 pattern matches, or only its first group"),
        ("--allow", "VALUE", "never remove this value"),
        ("--rules", "FILE", "a TOML file with the lists terms, patterns and allow"),
    ):
        kind = Path if metavar == "FILE" else _utf8
        group.add_argument(flag, metavar=metavar, type=kind, action="append", default=[], help=meaning)


def _utf8(argument: str) -> str:
    """In an ASCII locale, Python leaves an argument's other letters undecoded, and they would match nothing."""
    try:
        return argument.encode(errors="surrogateescape").decode()
    except UnicodeError:
        raise argparse.ArgumentTypeError("it is not UTF-8 text. Put it in a UTF-8 file for --rules") from None


def rules_from(args: argparse.Namespace) -> Rules:
    parts = [Rules(args.term, args.pattern, args.allow), *map(_read_rules, args.rules)]
    rules = Rules(
        tuple(term.strip() for part in parts for term in part.terms),
        tuple(pattern for part in parts for pattern in part.patterns),
        tuple(value.strip() for part in parts for value in part.allow),
    )
    if "" in rules.terms:
        raise UsageError("a term to remove is empty. Give it a text or leave it out.")
    compile_patterns(rules)
    return rules


def compile_patterns(rules: Rules) -> list[Any]:
    """RE2 never backtracks. Messages number a pattern rather than quote it, since it may spell what is private."""
    options = re2.Options()
    options.log_errors = False
    patterns = []
    for number, source in enumerate(rules.patterns, 1):
        try:
            pattern = re2.compile(f"(?m){source}", options)
        except re2.error as error:
            cause = error.args[0].decode().partition(":")[0]
            raise UsageError(
                f"pattern {number} is not valid ({cause}). Use RE2 syntax, which has no look-around or back-references."
            ) from None
        if pattern.search(""):
            raise UsageError(f"pattern {number} matches empty text. Make it match at least one character.")
        patterns.append(pattern)
    return patterns


def pattern_findings(pattern: Any, text: str) -> Iterator[Finding]:
    reached = 0
    for start in range(0, len(text), _WINDOW):
        origin = max(start - 1, 0)
        window = text[origin : start + _WINDOW + _LONGEST_MATCH].replace(EDGE, "\n").encode(errors="replace").decode()
        for match in pattern.finditer(window, max(start, reached) - origin):
            if origin + match.start() >= start + _WINDOW:
                break
            reached = origin + match.end()
            first, last = match.span(1 if pattern.groups and match[1] else 0)
            if last > first:
                yield Finding("pattern", origin + first, origin + last)


def _read_rules(path: Path) -> Rules:
    table = read_toml(path, MAX_RULES_BYTES)
    if unknown := table.keys() - Rules.__annotations__.keys():
        raise UserError(f"{path} has the unknown key {min(unknown)!r}. Use terms, patterns and allow.")
    try:
        return msgspec.convert(table, Rules)
    except msgspec.ValidationError as error:
        raise UserError(f'{path} is not a rules file: {error}. Write lists such as terms = ["Acme"].') from None
