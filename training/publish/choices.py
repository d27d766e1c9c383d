"""Holding rows and traces to the user's own redaction rules and forgets, which may be newer than they are."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from training.collect.enforcement import Enforcement
from training.collect.sources import SOURCES
from training.dataset.stats import read_stats
from training.publish.privacy import listed
from training.redact import Redactor, Rules
from training.redact.streams import redact_stream

_OUR_LABELS = re.compile(rf'(?<=[{{,])"(?:id|source|session|parent)":"(?:{"|".join(SOURCES)})[0-9a-f-]*"'.encode())


def against_choices(files: Iterable[Path], allowed: Sequence[str]) -> str:
    """Where the files hold a forgotten trace, or what a rule removes. Empty if nowhere."""
    enforcement = Enforcement()
    return listed([place for file in files for place in _places(file, enforcement, tuple(allowed))])


def _places(file: Path, enforcement: Enforcement, allowed: tuple[str, ...]) -> Iterator[str]:
    stats = read_stats(file.parent)
    built_with = stats.rules if stats else []
    enforcement.require(built_with, file.parent)
    names = [*built_with, *enforcement.names_at(file), *enforcement.names_without_traces()]

    @cache
    def redactor_for(rules: Rules) -> Redactor:
        return Redactor(replace(rules, allow=(*rules.allow, *allowed)))

    for number, line, origin in enforcement.lines(file):
        rules = enforcement.rules(origin.id, [origin.rules, *names])
        if enforcement.is_forgotten(origin.id):
            yield f"{file}:{number} (forgotten trace)"
        elif rules.terms or rules.patterns:
            parts = redact_stream(io.BytesIO(_OUR_LABELS.sub(b'"id":""', line)), redactor_for(rules), str(file))
            found = {place.rule for _, places in parts for place in places}
            yield from (f"{file}:{number} ({rule})" for rule in ("term", "pattern") if rule in found)
