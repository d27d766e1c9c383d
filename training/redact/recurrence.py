"""Finding values again wherever they recur in a text, in one pass however many there are."""

import base64
import json
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple
from urllib.parse import quote, quote_plus

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from python_vibe.secrets.disguises import from_base64, unescaped
from python_vibe.secrets.scanner import compiled
from training.redact.accounts import follows_home

# Longer values are whole files in base64, which the rules find again by themselves.
_LONGEST = 8192
_FOLDED_AT_ONCE = 1 << 16


class Reach(Enum):
    ANYWHERE = 1
    WHOLE_WORD = 2  # also as a part of snake_case or camelCase
    HOME_FOLDER = 3


class Known(NamedTuple):
    """A value that is to go. All its spellings share `identity`, and so a placeholder."""

    rule: str
    identity: str
    reach: Reach
    any_case: bool = False


def occurrences(text: str, known: dict[str, Known]) -> Iterator[tuple[int, int, Known]]:
    spellings = [spelling for spelling in known if len(spelling) <= _LONGEST]
    if not spellings:
        return
    caseless = {spelling.lower(): value for spelling, value in known.items() if value.any_case}
    # Folding covers ASCII only, so other letters need their cases spelt out.
    spellings += [case(name) for name in caseless if not name.isascii() for case in (str, str.upper, str.title)]
    automaton = BytesAhoCorasick({_folded(spelling) for spelling in spellings}, MatchKind.Standard)
    for _, start, end in automaton.find_matches_as_indexes(_folded(text), overlapping=True):
        found = text[start:end]
        value = known.get(found) or caseless.get(found.lower())
        if value and (value.reach is Reach.ANYWHERE or _within_reach(text, start, end, value.reach)):
            yield start, end, value


def encoded_spellings(secret: str) -> set[str]:
    """How a secret reads with escapes added or undone, and in or out of base64."""
    plain = unescaped(secret)
    raw = plain.encode(errors="replace")
    spellings = {plain, json.dumps(plain)[1:-1], quote(raw, safe=""), quote(raw), quote_plus(raw)}
    spellings.add(base64.b64encode(raw).decode())
    for shift in range(3):
        # Inside a longer text, the characters at both ends depend on their neighbours.
        inner = base64.b64encode(bytes(shift) + raw).decode()
        spellings.add(inner[(0, 2, 3)[shift] : (shift + len(raw)) * 4 // 3])
    decoded = from_base64(plain).rstrip("\n")
    if compiled(r"[!-~]{8,}").fullmatch(decoded):
        spellings.add(decoded.partition(":")[2] or decoded)
    return {spelling for spelling in spellings if len(spelling) >= 8}


def _folded(text: str) -> bytes:
    """One byte for each character. Some characters share a byte, so a match must be confirmed."""
    parts = (text[start : start + _FOLDED_AT_ONCE] for start in range(0, len(text), _FOLDED_AT_ONCE))
    return b"".join(
        (part.encode() if part.isascii() else part.encode("utf-32-le", "surrogatepass")[::4]).lower() for part in parts
    )


def _within_reach(text: str, start: int, end: int, reach: Reach) -> bool:
    before, after = text[start - 1 : start], text[end : end + 1]
    if before == "/" == after and reach is Reach.WHOLE_WORD:
        return True
    if reach is Reach.HOME_FOLDER:
        return not after.isalnum() and after != "_" and not before.isspace() and follows_home(text, start)
    joined_after = _joins(text[end - 1], after) and not text.startswith("s-", end)  # as in alices-laptop
    if joined_after or not _joins(before, text[start]):
        return not joined_after
    return bool(compiled(r"(?:\\[nrt]|%[0-9A-F]{2}|\[[\d;]*[mK])\Z").search(text, max(start - 16, 0), start))


def _joins(first: str, second: str) -> bool:
    pair = first + second
    if len(pair) < 2 or not pair.isascii():
        return False
    return pair.isdigit() or (pair.isalpha() and not (first.islower() and second.isupper()))
