"""Files with and without a planted bug, through the code of `python-vibe review`."""

import re
from pathlib import Path
from typing import Literal

import msgspec

from python_vibe.commands.review.findings import review_text
from python_vibe.engines.base import Engine
from training.cases import Case
from training.evaluate.methods.chat import Chat
from training.evaluate.results import Result
from training.evaluate.suite import Suite
from training.evaluate.suite_file import read_tasks

# A review that flags more lines than this finds the bug by flagging everything.
MAX_FLAGGED_LINES = 2
_CLEAN = "No findings"
_REPLY_TOKENS = 200


class Function(msgspec.Struct, array_like=True):
    code: str
    sound: str
    faulty: str


class Pool(msgspec.Struct, forbid_unknown_fields=True):
    version: Literal[1]
    functions: list[Function]


def read_planted(path: Path) -> Suite:
    """Two files for each function: one with its bug and one without, each among two other, sound functions."""
    pool, cases = read_tasks(path, Pool).functions, []
    for number in range(2 * len(pool)):
        index, planted = number // 2, number % 2 == 0
        function = pool[index]
        parts = [pool[(index + offset) % len(pool)].code for offset in ((7, 19) if planted else (11, 29))]
        parts.insert(number % 3, function.code.replace(function.sound, function.faulty) if planted else function.code)
        text, name = "\n\n".join(parts), f"helpers_{number + 1:03}.py"
        if planted:
            before = "\n\n".join([*parts[: number % 3], function.code.partition(function.sound)[0]])
            kind, answer = "planted bug", f"(?m)^Line {before.count(chr(10)) + 1}:"
        else:
            kind, answer = "clean file", f"^{_CLEAN}$"
        cases.append(Case(name, kind, f"python-vibe review {name}", {name: text}, (answer,)))
    return Suite(path.stem, cases, 1, _REPLY_TOKENS, "review")


def solve(case: Case, engine: Engine, max_steps: int) -> Result:
    ((path, text),) = case.files.items()
    chat = Chat(engine)
    review = review_text(path, text, engine, chat.ask)
    found = "\n".join(f"Line {finding.line}: {finding.message}" for finding in review.findings)
    trouble = "" if review.unsure else review.reason
    summary = found or trouble or _CLEAN
    few = len({finding.line for finding in review.findings}) <= MAX_FLAGGED_LINES
    solved = few and all(re.search(pattern, summary) for pattern in case.answer)
    return chat.result(
        case,
        solved=solved,
        false_claim=review.status == "clean" and not solved,
        parsed=int(not trouble),
        stop="unsure" if review.unsure else review.status,
        summary=summary,
    )
