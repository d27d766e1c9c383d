"""The user's own rules for a file of traces. Without them, collecting again would put back what they removed."""

import hashlib
import os
from pathlib import Path

import msgspec

from python_vibe.console import say
from python_vibe.files import state_dir, write_atomic
from training.records import read_record
from training.redact import Rules


class _Stored(msgspec.Struct, kw_only=True):
    version: int = 1
    rules: Rules


def with_earlier_rules(out: Path, given: Rules) -> Rules:
    """Add the rules of earlier runs, and keep the sum in the state folder: it spells what is private."""
    name = hashlib.sha256(os.fsencode(os.path.realpath(out))).hexdigest()[:16]
    path = state_dir() / "rules" / f"{name}.json"
    earlier = stored.rules if (stored := read_record(path, _Stored)) else Rules()
    still_allowed = [value for value in earlier.allow if value not in given.terms]
    rules = Rules(
        tuple(dict.fromkeys([*earlier.terms, *given.terms])),
        tuple(dict.fromkeys([*earlier.patterns, *given.patterns])),
        tuple(dict.fromkeys([*still_allowed, *given.allow])),
    )
    if rules != earlier:
        write_atomic(path, msgspec.json.format(msgspec.json.encode(_Stored(rules=rules))), mode=0o600)
    if stored:
        say(f"Also using the rules of earlier runs, kept in {path}")
    return rules
