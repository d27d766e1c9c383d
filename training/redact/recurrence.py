"""Values that are known to be private, and finding them wherever they recur, in one pass however many there are."""

import base64
import json
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote, quote_plus

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from python_vibe.secrets.disguises import from_base64, unescaped
from python_vibe.secrets.scanner import compiled
from python_vibe.secrets.values import is_random, wordiness
from training.redact.accounts import follows_home, is_ordinary

# So much of a secret in a row gives it away.
FRAGMENT = 12
# Secrets are looked for by pieces of this length, which keeps the automaton small. Every fragment holds one.
_ANCHOR = 6
_STRIDE = FRAGMENT - _ANCHOR + 1
# Longer values are whole files in base64, which the rules find again by themselves.
_LONGEST = 8192
_FOLDED_AT_ONCE = 1 << 16
# A table of all transitions searches twice as fast, but takes 300 bytes for each character.
_TABLE_CHARACTERS = 3000
PERSONAL = ("user-name", "author", "email", "ip-address", "phone", "card-number", "pattern", "term")


class Reach(Enum):
    ANYWHERE = 1
    WHOLE_WORD = 2  # also as a part of snake_case or camelCase
    HOME_FOLDER = 3
    ALONE = 4  # not as a part of a name or a path


class Known(NamedTuple):
    """A value that is to go. All its spellings share `identity`, and so a placeholder."""

    rule: str
    identity: str
    reach: Reach
    any_case: bool = False
    # Whether code could have a name that is spelt so.
    is_word: bool = False


class _Anchored(NamedTuple):
    """A text that has an anchor at `offset`. So much of it must match as `least` says."""

    text: str
    offset: int
    least: int
    value: Known


class KnownValues:
    """Learn every value first: the first search builds the automaton."""

    def __init__(self, spellings: dict[str, Known] | None = None) -> None:
        self.spellings = dict(spellings or {})
        # The secrets that no other text would hold by chance, each with the rule that found it.
        self.secrets: dict[str, str] = {}
        self._anchors: dict[str, list[_Anchored]] = {}
        self._secret_values: dict[str, Known] = {}

    def learn(self, rule: str, found: str) -> Known:
        """Note a value, and the other spellings under which it may recur."""
        if found in self._secret_values:
            return self._secret_values[found]
        earlier = self.spellings.get(found)
        if earlier and earlier.identity in (found, found.lower()) and earlier.rule != "author":
            return earlier
        if rule == "user-name":
            reach = Reach.HOME_FOLDER if is_ordinary(found) else reach_of(found, 8)
            value = Known(rule, found.lower(), reach, any_case=True, is_word=True)
            spellings = {found, compiled("[._ ]").sub("-", found), found.replace(" ", "%20")}
        elif rule == "author":
            value = Known(rule, found.lower(), Reach.WHOLE_WORD, any_case=True, is_word=found.isalpha())
            parts = found.split()
            spellings = set() if is_ordinary(found) else {joint.join(parts) for joint in (" ", ".", "_", "-", "")}
            for part in parts:
                if len(part) > 3 and not is_ordinary(part):
                    self.spellings.setdefault(part, Known(rule, part.lower(), Reach.WHOLE_WORD, is_word=True))
        elif rule in PERSONAL:
            value = Known(rule, unescaped(found).lower(), Reach.WHOLE_WORD, any_case=rule == "email")
            spellings = {found, unescaped(found)} if len(found) > 3 else set()
        else:
            return self._learn_secret(rule, found)
        for spelling in spellings - {""}:
            self.spellings.setdefault(spelling, value)
        if found in spellings:
            self.spellings[found] = value
        return value

    def _learn_secret(self, rule: str, found: str) -> Known:
        plain, is_distinctive = unescaped(found), _is_distinctive(found)
        is_word = len(found) < 32 and found.isidentifier() and not is_random(found)
        reach = reach_of(found, 12 if found.isalpha() or found.isdigit() else 8)
        reach = reach if is_distinctive or found.isdigit() else Reach.ALONE
        value = self._secret_values[found] = Known(rule, plain, reach, is_word=is_word)
        if len(found) < 5 or is_ordinary(found):
            return value
        plain_only = rule in ("base64", "private-key") or len(found) < 8 or not is_distinctive
        spellings = {found, plain} if len(plain) > 5 else {found}
        self.add_spellings(spellings if plain_only else spellings | encoded_spellings(plain), value)
        if is_distinctive:
            self.secrets[found] = rule
            body = random_part(plain) if rule != "base64" and FRAGMENT <= len(plain) <= _LONGEST else ""
            for start in range(0, len(body) - _ANCHOR + 1 if len(body) >= FRAGMENT else 0, _STRIDE):
                if len(set(anchor := body[start : start + _ANCHOR])) > 2:
                    self._anchors.setdefault(anchor, []).append(_Anchored(body, start, FRAGMENT, value))
        return value

    def add_spellings(self, spellings: Iterable[str], secret: Known) -> None:
        for spelling in spellings:
            start = len(spelling) * 2 // 3 - _ANCHOR // 2
            anchor = spelling[start : start + _ANCHOR]
            if len(spelling) < 2 * FRAGMENT or len(set(anchor)) < 4 or len(self._anchors.get(anchor, ())) > 3:
                self.spellings.setdefault(spelling, secret)
            elif len(spelling) <= _LONGEST:
                self._anchors.setdefault(anchor, []).insert(0, _Anchored(spelling, start, len(spelling), secret))

    def __bool__(self) -> bool:
        return bool(self.spellings or self._anchors)

    def occurrences(self, text: str) -> Iterator[tuple[int, int, Known]]:
        """Each place where a value stands, and each long fragment of a secret."""
        if not self:
            return
        spellings, caseless, anchors, covered = self.spellings, self._caseless, self._anchors, 0
        for _, start, end in self._automaton.find_matches_as_indexes(_folded(text), overlapping=True):
            found = text[start:end]
            value = spellings.get(found) or caseless.get(found.lower())
            if value and (value.reach is Reach.ANYWHERE or _within_reach(text, start, end, value.reach)):
                yield start, end, value
            # Keys of one kind may share a start. A few tries bound the time.
            for whole, offset, least, secret in anchors[found][:12] if found in anchors else ():
                if least == len(whole):
                    if start >= offset and text.startswith(whole, start - offset):
                        yield start - offset, start - offset + least, secret
                elif end > covered:
                    first, last = _fragment_at(text, start, whole, offset)
                    if last - first >= least:
                        covered = last
                        yield first, last, secret

    @cached_property
    def _caseless(self) -> dict[str, Known]:
        return {spelling.lower(): value for spelling, value in self.spellings.items() if value.any_case}

    @cached_property
    def _automaton(self) -> BytesAhoCorasick:
        spellings = [spelling for spelling in self.spellings if len(spelling) <= _LONGEST]
        # Folding covers ASCII only, so other letters need their cases spelt out.
        spellings += [case(name) for name in self._caseless if not name.isascii() for case in (str.upper, str.title)]
        patterns = set(map(_folded, (*spellings, *self._caseless, *self._anchors)))
        small = sum(map(len, patterns)) < _TABLE_CHARACTERS
        kind = Implementation.DFA if small else Implementation.ContiguousNFA
        return BytesAhoCorasick(patterns, MatchKind.Standard, kind)


def reach_of(value: str, distinctive_length: int) -> Reach:
    return Reach.ANYWHERE if len(value) >= distinctive_length else Reach.WHOLE_WORD


def random_part(secret: str) -> str:
    """The secret without a vendor's prefix or a key's armour, which others share. Empty if it is made of words."""
    body = compiled(r"^(?:(?:[a-z]{1,10}\d{0,2}|[A-Z]{1,6})[-_]){1,4}|-----[A-Z ]+-----\s*").sub("", secret)
    return body if body.isdigit() or wordiness(body[:48]) < 0.7 else ""


def _is_distinctive(secret: str) -> bool:
    """A word, a name in code or a short number means something else in another session."""
    if len(secret) < (10 if secret.isdigit() else 6) or len(set(secret)) < 5:
        return False
    if compiled(r"[a-z]{3,}(?:[ -][a-z]{3,}){2,}").fullmatch(secret):  # a passphrase
        return True
    plain = compiled(r"[A-Za-z_]+|[a-z]+\d?(?:[ _./-][a-z]+\d?)+|[a-z]+(?:[_/][a-z]+\d*)+").fullmatch(secret)
    return not plain or (len(secret) >= 10 and wordiness(secret) < 0.7 and not compiled("[_/.-]").search(secret))


def _fragment_at(text: str, start: int, body: str, offset: int) -> tuple[int, int]:
    """How far `text` reads as `body` does on both sides, given that `start` in it is `offset` in that."""
    before = shared_start(text[max(start - _ANCHOR, 0) : start][::-1], body[max(offset - _ANCHOR, 0) : offset][::-1])
    return start - before, start + shared_start(text[start : start + len(body) - offset], body[offset:])


def shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    """How many characters or lines both begin with."""
    if first == second:
        return len(first)
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(first), len(second)))


def encoded_spellings(secret: str) -> set[str]:
    """How a secret reads with escapes added, and in or out of base64."""
    raw = secret.encode(errors="replace")
    spellings = {secret, base64.b64encode(raw).decode()}
    if compiled(r"[0-9a-fA-F-]{16,}").fullmatch(secret):
        spellings |= {secret.lower(), secret.upper()}
    if not compiled(r"[\w.-]+").fullmatch(secret):
        spellings |= {json.dumps(secret)[1:-1], quote(raw, safe=""), quote(raw), quote_plus(raw)}
    for shift in range(3):
        # Inside a longer text, the characters at both ends depend on their neighbours.
        inner = base64.b64encode(bytes(shift) + raw).decode()
        spellings.add(inner[(0, 2, 3)[shift] : (shift + len(raw)) * 4 // 3])
    decoded = from_base64(secret).rstrip("\n")
    if compiled(r"[!-~]{8,}").fullmatch(decoded):
        spellings.add(decoded.partition(":")[2] or decoded)
    return {spelling for spelling in spellings if len(spelling) >= 8}


def _folded(text: str) -> bytes:
    """One byte for each character. Some characters share a byte, so a match must be confirmed."""
    try:
        return text.encode("latin-1").lower()
    except UnicodeEncodeError:
        parts = (text[start : start + _FOLDED_AT_ONCE] for start in range(0, len(text), _FOLDED_AT_ONCE))
        return b"".join(part.encode("utf-32-le", "surrogatepass")[::4].lower() for part in parts)


def _within_reach(text: str, start: int, end: int, reach: Reach) -> bool:
    before, after = text[start - 1 : start], text[end : end + 1]
    if before == "/" == after and reach is Reach.WHOLE_WORD:
        return True
    if reach is Reach.ALONE:
        joined = compiled(r"[\w/\\.-]\Z").search(before) or compiled(r"[\w/\\-]|\.\w").match(text, end, end + 2)
        return not joined or text.endswith(" -p", 0, start)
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
