"""Which code and wording may be trained on, and which is held out for evaluation."""

import zlib
from collections.abc import Sequence
from typing import Literal

Split = Literal["train", "dev", "test"]
_SHARES: tuple[Split, ...] = ("train", "train", "test", "train", "train", "dev", "train", "train", "test", "train")


def split_of(key: str) -> Split:
    """For a module or an exercise, by its name."""
    return _SHARES[zlib.crc32(key.encode()) % len(_SHARES)]


def share_of(wordings: Sequence[str], split: Split) -> list[str]:
    """For a short list, by position, so that each split has some. New entries therefore go at the end."""
    return [wording for at, wording in enumerate(wordings) if _SHARES[at % len(_SHARES)] == split]
