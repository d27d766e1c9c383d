"""Small typed JSON files that one stage leaves for the next."""

from pathlib import Path
from typing import TypeVar

import msgspec

from python_vibe.errors import UserError
from python_vibe.files import read_text, write_atomic
from python_vibe.formats.trace import Versioned

Record = TypeVar("Record", bound=msgspec.Struct)


def write_record(path: Path, record: msgspec.Struct) -> None:
    write_atomic(path, msgspec.json.format(msgspec.json.encode(record)) + b"\n")


def read_record(path: Path, shape: type[Record], version: int = 1) -> Record | None:
    """None if there is no such file. `version` is the newest that `shape` describes."""
    if not path.is_file():
        return None
    text = read_text(path)
    try:
        if (found := msgspec.json.decode(text, type=Versioned).version) > version:
            raise UserError(f"{path} has format version {found}. Upgrade python-vibe to read it.")
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UserError(f"{path} is damaged ({error}). Restore it, or use another folder.") from None
