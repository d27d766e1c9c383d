"""What one model made of one task."""

from typing import Literal

import msgspec


class Step(msgspec.Struct):
    by: Literal["prompt", "model", "result"]
    text: str


class Result(msgspec.Struct, kw_only=True):
    id: str
    kind: str
    request: str = ""
    solved: bool = False
    # The run ended as finished or answered, and was not solved.
    false_claim: bool = False
    unwanted_edit: bool = False
    # None where the task names no right first action, or the model was given no actions.
    first_action: bool | None = None
    replies: int = 0
    parsed: int = 0
    # Of the replies.
    tokens: int = 0
    seconds: float = 0.0
    stop: str = ""
    summary: str = ""
    diff: str = ""
    transcript: list[Step] = []


# By label, the results of each model on the same tasks in the same order.
Columns = dict[str, list[Result]]
ONE_SHOT, BASE, TUNED = "one-shot", "base", "tuned"
# The label of a model that is compared with nothing.
ALONE = "model"
