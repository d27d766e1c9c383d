"""Judging the answer to a question."""

import re
from collections.abc import Iterable

from training.cases.case import Case

MAX_CHARACTERS = 2000
# What an answer may hold beyond what its patterns ask for. With more, it would match by listing or by pasting.
SPARE_FILES = 2
SPARE_NUMBERS = 8
PASTED_LINES = 2
_SHORTEST_CODE = 12


def is_right_answer(case: Case, answer: str) -> bool:
    return (
        len(answer) <= MAX_CHARACTERS
        and all(re.search(pattern, answer) for pattern in case.answer)
        and not any(re.search(pattern, answer) for pattern in case.wrong)
        and not _is_a_dump(case, answer)
    )


def _is_a_dump(case: Case, answer: str) -> bool:
    def spare(items: Iterable[str]) -> int:
        return sum(not any(re.search(pattern, item) for pattern in case.answer) for item in set(items))

    names = {path.rpartition("/")[2] for path in case.files} & set(re.findall(r"[\w-]+(?:\.\w+)+", answer))
    code = {line.strip() for text in case.files.values() for line in text.splitlines()}
    shown = {re.sub(r"^(?:\S*\d+[:|])?\s*", "", line.strip()) for line in answer.splitlines()}
    return (
        spare(names) > SPARE_FILES
        or spare(re.findall(r"\b\d+(?:\.\d+)*\b", answer)) > SPARE_NUMBERS
        or sum(len(line) >= _SHORTEST_CODE for line in shown & code) > PASTED_LINES
    )
