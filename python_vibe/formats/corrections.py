"""A review's corrections, in the form that tuned models write: `old` should be `new`."""

import re

_CORRECTION = re.compile(r"`([^`\n]{1,400})` should be `([^`\n]{1,400})`")


def corrects_nothing(answer: str) -> bool:
    """A model that sees no bug in a line copies it as its own correction."""
    corrections = _CORRECTION.findall(answer)
    return bool(corrections) and all(old == new for old, new in corrections)
