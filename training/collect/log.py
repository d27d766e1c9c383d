"""One log on disk, read as records, text or a database. What cannot be read is counted, never raised."""

import codecs
import io
import re
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any

import msgspec

from python_vibe.formats.bounded import read_lines, read_whole
from training.collect.values import Record, objects, parse, parse_cut

HEAD_BYTES = 1 << 16
# A compressed log of any size may expand to the first, and a larger one by the second. Real ones expand under 100-fold.
EXPANDED_BYTES, EXPANSION = 64 << 20, 1000
_RECORD = msgspec.json.Decoder(dict)


class Log:
    def __init__(self, path: Path, skipped: Counter[str] | None = None) -> None:
        self.path = path
        self.skipped: Counter[str] = Counter() if skipped is None else skipped
        # Earlier files of the same session, which reading this one has taken in.
        self.continues: list[Path] = []
        self._cut = False

    def skip(self, reason: str, count: int = 1) -> None:
        if count:
            self.skipped[reason] += count

    def beside(self, path: Path) -> Record:
        """The object in another small file that belongs to this log; empty if there is none."""
        return next(Log(path, self.skipped).records(), {}) if path.is_file() else {}

    @cached_property
    def head(self) -> bytes:
        with self._open() as file:
            return file.read(HEAD_BYTES).removeprefix(codecs.BOM_UTF8)

    def text(self) -> str:
        with self._open() as file:
            data = io.BytesIO(read_whole(file, self.path))
        return io.TextIOWrapper(data, encoding="utf-8-sig", errors="replace").read()

    def records(self, decoder: msgspec.json.Decoder = _RECORD) -> Iterator[Any]:
        """The objects in the log: its lines, the items of its array, or the one object that it is."""
        if self._document is not None:
            self.skip("cut end of a document", self._cut)
            if decoder is _RECORD:
                yield from self._document
                return
        decode = decoder.decode
        with self._open() as file:
            lines = read_lines(file, self.path) if self._document is None else map(msgspec.json.encode, self._document)
            for line in lines:
                try:
                    record = decode(line)
                except (ValueError, RecursionError):
                    record = self._mended(line.removeprefix(codecs.BOM_UTF8), decoder)
                if record is not None:
                    yield record

    def _mended(self, line: bytes, decoder: msgspec.json.Decoder) -> Any:
        if not line or line.isspace():
            return None
        record = parse(line, decoder)
        if record is None:
            self.skip("broken line" if line.lstrip().startswith(b"{") else "line that is no object")
        return record

    @contextmanager
    def database(self) -> Iterator[sqlite3.Connection]:
        """A read-only snapshot, with the rows that are still in the -wal file."""
        path = self.path.resolve()
        # Opening a WAL database that nobody has open would leave -wal and -shm files beside it.
        at_rest = self.head[18:19] == b"\2" and not Path(f"{path}-wal").exists()
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable={at_rest:d}", uri=True)) as database:
            database.text_factory = lambda data: data.decode(errors="replace")
            database.execute("BEGIN")
            yield database

    @cached_property
    def _document(self) -> list[Record] | None:
        """The records of a file that is one JSON document, or None if it has one on each line."""
        if not self._is_document():
            return None
        with self._open() as file:
            data = read_whole(file, self.path)
        value = parse(data)
        if value is None:
            value, self._cut = parse_cut(data), True
        records = objects(value if isinstance(value, list) else [value])
        if isinstance(value, list) and records and "role" in records[0]:
            return [{"messages": records, "bare": True}]
        return records or None

    def _is_document(self) -> bool:
        lines = self._lines()
        if re.match(rb"\s*\[\s*\{", self.head):
            return parse(next(lines)) is None or next(lines, None) is None
        return self.head.lstrip().startswith(b"{") and not any(
            line[:1] == b"{" and parse(line, _RECORD) is not None for line in islice(lines, 5)
        )

    def _lines(self) -> Iterator[bytes]:
        with self._open() as file:
            for line in read_lines(file, self.path):
                if not line.isspace():
                    yield line.removeprefix(codecs.BOM_UTF8)

    def _open(self) -> IO[bytes]:
        file = io.BufferedReader(io.FileIO(self.path), HEAD_BYTES)
        if file.peek(4)[:4] != b"\x28\xb5\x2f\xfd":
            return file
        file.close()
        return io.BufferedReader(_Zstandard(self), HEAD_BYTES)


class _Zstandard(io.RawIOBase):
    """A decompressed stream that ends where the file is damaged."""

    def __init__(self, log: Log) -> None:
        import zstandard

        self._log = log
        self._limit = max(EXPANDED_BYTES, EXPANSION * log.path.stat().st_size)
        self._damage = zstandard.ZstdError
        self._stream = zstandard.ZstdDecompressor().stream_reader(log.path.open("rb"), read_across_frames=True)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._stream.tell() > self._limit:
            raise OSError(f"it expands to over {EXPANSION:,} times its size. If it is a log, decompress it first.")
        try:
            return 0 if self._stream.closed else self._stream.readinto1(buffer)
        except self._damage:
            self._log.skip("damaged end of a compressed file")
            self._stream.close()
            return 0

    def close(self) -> None:
        self._stream.close()
        super().close()
