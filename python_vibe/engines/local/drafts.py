"""Guessing the next tokens by finding where the latest ones occurred before."""

import numpy as np

LONGEST = 48


def draft(tokens: list[int]) -> list[int]:
    text = np.array(tokens)
    ends = np.flatnonzero(text[:-1] == text[-1])
    matched = 1
    while matched < 16 and len(longer := ends[(ends >= matched) & (text[ends - matched] == text[-1 - matched])]):
        ends, matched = longer, matched + 1
    if matched < 3:
        return []
    return tokens[ends[-1] + 1 :][: min(LONGEST, 3 * matched)]
