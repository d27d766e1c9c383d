"""Knowing a secret again in a later run, when its log may be gone, from salted hashes alone.

A long secret is also hashed in blocks, so that a fragment is known. The blocks do not slide: with one hash for each
position, whoever knew some characters could guess the rest one by one.
"""

import os
from base64 import b64encode
from collections.abc import Collection, Iterable, Iterator
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from python_vibe.files import claimed, state_dir, write_atomic
from python_vibe.secrets.disguises import unescaped
from python_vibe.secrets.scanner import compiled
from training.records import read_record
from training.redact.recurrence import FRAGMENT, random_part

_HASH_BYTES = 8
_LONGEST_WORD = 8192
_WORD = r"[^\s\0]{6,}"
# Words, numbers and punctuation, as most paths and code are. No block of a random value is looked for in them.
_PLAIN = r"(?:[\W_]*+(?:[a-z]{1,15}+|[A-Z]{1,15}+(?![a-z])|(?=[A-Z]))(?:[A-Z][a-z]{2,15}+)*+\d{0,4}+(?![^\W_])|[\W_]*+\d{1,9}+(?![^\W_]))*+[\W_]*+"  # noqa: E501


class Fingerprints(NamedTuple):
    salt: bytes = b""
    hashes: bytes = b""


class _Group(msgspec.Struct):
    """The secrets that these traces gave away. It is found by their ids, wherever their file has moved."""

    traces: list[str]
    hashes: bytes


class _Stored(msgspec.Struct, kw_only=True):
    version: int = 1
    salt: bytes
    groups: list[_Group] = []


def read_fingerprints(traces: Collection[str] | None = None) -> Fingerprints:
    """Those of the files that hold any of these traces, or else all."""
    stored = read_record(_path(), _Stored) or _Stored(salt=b"")
    ids = set(traces or ())
    groups = (group for group in stored.groups if traces is None or not ids.isdisjoint(group.traces))
    return Fingerprints(stored.salt, b"".join(group.hashes for group in groups))


def add_fingerprints(traces: Collection[str], secrets: Iterable[str]) -> None:
    """Remember the secrets for the file that holds these traces."""
    with claimed(_path(), wait=True):
        stored = read_record(_path(), _Stored) or _Stored(salt=os.urandom(16))
        ids = set(traces)
        hashes = {_hash(part, stored.salt) for secret in secrets for part in _parts(secret)}
        others = [group for group in stored.groups if ids.isdisjoint(group.traces)]
        for group in stored.groups:
            if group not in others:
                hashes |= _split(group.hashes)
                ids.update(group.traces)
        if hashes:
            stored.groups = [*others, _Group(sorted(ids), b"".join(sorted(hashes)))]
            write_atomic(_path(), msgspec.json.encode(stored), mode=0o600)


class Recogniser:
    """Finds the words of a text that have a fingerprint."""

    def __init__(self, fingerprints: Fingerprints) -> None:
        self._salt, self._hashes = fingerprints.salt, _split(fingerprints.hashes)

    def secrets_in(self, text: str) -> Iterator[str]:
        for word in dict.fromkeys(compiled(_WORD).findall(text)) if self._hashes else ():
            yield from filter(self._is_known, _readings(word[:_LONGEST_WORD]))
            if len(word) >= FRAGMENT and not compiled(_PLAIN).fullmatch(word):
                yield from self._fragments(word)

    def _is_known(self, text: str) -> bool:
        return _hash(text, self._salt) in self._hashes

    def _fragments(self, word: str) -> Iterator[str]:
        """Each run of known blocks. Less than a block of the secret may lie on either side, so that goes too."""
        starts = [at for at in range(len(word) - FRAGMENT + 1) if self._is_known(word[at : at + FRAGMENT])]
        while starts:
            last = first = starts.pop()
            while starts and starts[-1] >= first - FRAGMENT:
                first = starts.pop()
            before = compiled(r"[\w+-]*").findall(word[max(first - FRAGMENT, 0) : first][::-1])[0]
            after = compiled(r"[\w+-]*").findall(word[last + FRAGMENT : last + 2 * FRAGMENT])[0]
            yield word[first - len(before) : last + FRAGMENT + len(after)]


def _readings(word: str) -> set[str]:
    """What in a word could be a whole value: all of it, or a part that punctuation sets off."""
    if word.isalnum():
        return {word}
    parts = {word, *compiled("[\"'`]").split(word), word.strip("\"'`")}
    parts |= {*compiled(r"[\"'`=:,;()\[\]{}<>|，。：]|\\[nrt]").split(word)}  # noqa: RUF001
    parts |= {part.partition("=")[2].strip("\"'") for part in parts} | {part.rpartition("@")[0] for part in parts}
    parts.add(word.removeprefix("-p"))
    parts |= {part.rstrip(marks) for part in parts for marks in (".", ".?!*")}
    return {part for part in (*parts, *compiled(r"[\w-]{6,}").findall(word)) if len(part) >= 6}


def _parts(secret: str) -> set[str]:
    plain = unescaped(secret)
    raw = plain.encode(errors="replace")
    parts = {secret, plain, quote(raw, safe=""), b64encode(raw).decode()}
    for line in random_part(plain[:_LONGEST_WORD]).split():
        starts = (0, *range(len(line) % FRAGMENT, len(line), FRAGMENT)) if len(line) >= FRAGMENT else ()
        parts.update(block for start in starts if len(set(block := line[start : start + FRAGMENT])) > 4)
    return parts


def _hash(text: str, salt: bytes) -> bytes:
    return blake2b(salt + text.encode(errors="replace"), digest_size=_HASH_BYTES).digest()


def _split(hashes: bytes) -> set[bytes]:
    return {hashes[start : start + _HASH_BYTES] for start in range(0, len(hashes), _HASH_BYTES)}


def _path() -> Path:
    return state_dir() / "fingerprints.json"
