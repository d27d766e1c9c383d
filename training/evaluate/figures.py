"""A suite's results as figures, which hold no task's text."""

from collections.abc import Sequence

import msgspec

from python_vibe.safety import sandbox
from training.evaluate.results import BASE, ONE_SHOT, TUNED, Columns, Result
from training.evaluate.suite import Method, Suite
from training.evaluate.uncertainty import Mean, Rate, beyond_noise, mean, rate, share

__all__ = ["HEADINGS", "Figures", "Mean", "Rate", "SuiteFigures", "figures_of"]

NONE = rate(0, 0)


class Figures(msgspec.Struct, kw_only=True):
    solved: Rate
    parsed: Rate
    first_action: Rate
    false_claims: Rate
    # Runs that ended unsure, which claim nothing, and how many of those were solved.
    unsure: Rate = NONE
    unsure_solved: Rate = NONE
    unwanted_edits: Rate
    steps: Mean
    tokens: Mean
    seconds: Mean


HEADINGS = {
    "solved": "solved",
    "parsed": "replies parse",
    "first_action": "first action",
    "false_claims": "false claims",
    "unsure": "unsure",
    "unsure_solved": "unsure, solved",
    "unwanted_edits": "unwanted edits",
    "steps": "steps",
    "tokens": "tokens",
    "seconds": "seconds",
}


class SuiteFigures(msgspec.Struct, kw_only=True):
    name: str
    # False for a user's own file, whose name and kinds may be private.
    bundled: bool
    method: Method
    tasks: int
    # Without a sandbox, changes were compared with the reference solutions instead of being run.
    sandboxed: bool
    totals: dict[str, Figures]
    kinds: dict[str, dict[str, Figures]]
    # Whether the tuned model solves more than its base beyond noise, and in what way it is worse, if any.
    gain: bool = False
    regression: str = ""


def figures_of(suite: Suite, columns: Columns) -> SuiteFigures:
    return SuiteFigures(
        name=suite.name,
        bundled=suite.bundled,
        method=suite.method,
        tasks=len(suite.cases),
        sandboxed=sandbox.available(),
        totals={label: _figures(results) for label, results in columns.items()},
        kinds={kind: _of_kind(columns, kind) for kind in dict.fromkeys(case.kind for case in suite.cases)},
        gain=BASE in columns and _solves_more(columns[TUNED], columns[BASE]),
        regression=_regression(columns, suite.method) if BASE in columns else "",
    )


def _of_kind(columns: Columns, kind: str) -> dict[str, Figures]:
    return {label: _figures([r for r in results if r.kind == kind]) for label, results in columns.items()}


def _figures(results: Sequence[Result]) -> Figures:
    return Figures(
        solved=share(result.solved for result in results),
        parsed=rate(sum(result.parsed for result in results), sum(result.replies for result in results)),
        first_action=share(result.first_action for result in results),
        false_claims=share(result.false_claim for result in results),
        unsure=share(result.stop == "unsure" for result in results),
        unsure_solved=share(result.solved for result in results if result.stop == "unsure"),
        unwanted_edits=share(result.unwanted_edit for result in results),
        steps=mean([result.replies for result in results]),
        tokens=mean([result.tokens for result in results]),
        seconds=mean([result.seconds for result in results]),
    )


def _regression(columns: Columns, method: Method) -> str:
    base, tuned = columns[BASE], columns[TUNED]
    if _solves_more(base, tuned):
        return "it solves fewer tasks than its base"
    if ONE_SHOT in columns and _solves_more(columns[ONE_SHOT], tuned):
        return "it solves fewer tasks than its base does with no harness"
    # A review's two kinds trade off: a model that never finds anything gets every clean file right.
    for kind in dict.fromkeys(result.kind for result in base if method == "agent"):
        if _solves_more(*([result for result in results if result.kind == kind] for results in (base, tuned))):
            return f"it solves fewer {kind} tasks than its base"
    # Among the tasks with an edit, or no model could pass beside a base that never gets as far as editing.
    old, new = (share(r.unwanted_edit for r in results if r.diff or r.unwanted_edit) for results in (base, tuned))
    return "more of its edits are unwanted than of its base's" if new.low > old.high else ""


def _solves_more(first: Sequence[Result], second: Sequence[Result]) -> bool:
    return beyond_noise((one.solved, other.solved) for one, other in zip(first, second, strict=True))
