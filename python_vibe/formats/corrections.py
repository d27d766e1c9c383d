"""A review's corrections, in the form that tuned models write: `old` should be `new`."""

import re

_CODE = r"(`[^`\n]{1,400}`)"
_CORRECTION = re.compile(f"{_CODE} should be {_CODE}")
# A pattern for one that changes nothing.
IDLE = rf"{_CODE} should be \1"


def correction(old: str, new: str) -> str:
    return f"`{old.strip()}` should be `{new.strip()}`"


def corrects_nothing(answer: str) -> bool:
    """A model that sees no bug in a line copies it as its own correction."""
    corrections = _CORRECTION.findall(answer)
    return bool(corrections) and all(old == new for old, new in corrections)
