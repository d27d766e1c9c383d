"""Every step of every task, kept beside an export for the report. They quote a suite's code, so they stay private."""

from pathlib import Path

import msgspec

from python_vibe.files import claimed, sha256_of, write_atomic
from training.evaluate.figures import SuiteFigures
from training.evaluate.results import BASE, Columns
from training.records import read_record

FOLDER = "transcripts"


class Transcripts(msgspec.Struct, kw_only=True):
    version: int = 1
    gguf_sha256: str
    figures: SuiteFigures
    results: Columns


def store_transcripts(gguf: Path, record: Transcripts) -> None:
    """A run without baselines does not replace a comparison of the same file."""
    path = gguf.parent / FOLDER / f"{record.figures.name}.json"
    with claimed(path, wait=True):
        earlier = None if BASE in record.results else read_record(path, Transcripts)
        if not (earlier and earlier.gguf_sha256 == record.gguf_sha256 and BASE in earlier.results):
            write_atomic(path, msgspec.json.encode(record), mode=0o600)


def read_transcripts(gguf: Path) -> list[Transcripts]:
    """Those of exactly this file."""
    digest = sha256_of(gguf)
    records = (read_record(path, Transcripts) for path in sorted((gguf.parent / FOLDER).glob("*.json")))
    return [record for record in records if record and record.gguf_sha256 == digest]
