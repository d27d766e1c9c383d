"""A bundle: exactly the files that go up, and the checks that they have been through."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from python_vibe.console import working
from python_vibe.files import LARGE_BYTES, sha256_of
from training.records import write_record

CARD = "README.md"
RECORD = "publish.json"
RUNNER = "runner"

Holds = Literal["model", "dataset", "traces"]
Status = Literal["passed", "failed", "overridden", "pending"]


class Record(msgspec.Struct, kw_only=True):
    """Kept in the repository, so that the next publish can tell its own old files from anyone else's."""

    version: int = 1
    holds: Holds
    files: list[str]


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str


@dataclass
class Bundle:
    holds: Holds
    # A scratch folder for the files that are made for the upload.
    stage: Path
    # By their paths in the repository.
    files: dict[str, Path] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)

    def write(self, name: str, content: str | bytes) -> None:
        self.staged(name).write_bytes(content.encode() if isinstance(content, str) else content)

    def staged(self, name: str) -> Path:
        """Add a file that the caller goes on to write."""
        path = self.files[name] = self.stage / name
        path.parent.mkdir(exist_ok=True)
        return path

    def seal(self) -> None:
        write_record(self.stage / RECORD, Record(holds=self.holds, files=sorted(self.files)))
        self.files = dict(sorted({**self.files, RECORD: self.stage / RECORD}.items()))

    def hashes(self) -> dict[str, set[str]]:
        """Each name that the Hub may know a file's content by: its SHA-256 if it is large, else its git id."""
        with working("hashing"):
            return {name: {sha256_of(path), *_git_ids(path)} for name, path in self.files.items()}


def _git_ids(path: Path) -> list[str]:
    """None for a large file, which the Hub never keeps in git itself."""
    if (size := path.stat().st_size) > LARGE_BYTES:
        return []
    blob = b"blob %d\0" % size + path.read_bytes()
    return [hashlib.sha1(blob).hexdigest(), hashlib.sha256(blob).hexdigest()]
