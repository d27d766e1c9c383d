"""Telling a secret from an example, a word or a piece of code."""

import re


def is_generated(value: str) -> bool:
    return not re.search(r"(?i)example|redacted|your|(.)\1{7}", value) and bool(re.search(r"\d|[a-z][A-Z]", value))
