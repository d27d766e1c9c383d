"""A suite: cases, how a model is given them, and the limits that hold for every model alike."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import Literal

from training.cases import Case

# Through the runner's loop, through the `review` command's code, or as a plain chat message.
Method = Literal["agent", "review", "code"]


@dataclass(frozen=True)
class Suite:
    name: str
    cases: list[Case]
    max_steps: int
    max_reply_tokens: int
    method: Method = "agent"
    # Whether the gate may rest on it. Not so for the split that a model is developed on, or for a selection.
    counts: bool = True
    bundled: bool = False


def select(suites: list[Suite], kinds: Collection[str], limit: int | None) -> list[Suite]:
    """The cases of these kinds: of each suite at most `limit`, taken from each kind in turn."""
    wanted = {kind.lower() for kind in kinds}
    chosen = []
    for suite in suites:
        by_kind = defaultdict(list)
        for case in suite.cases:
            if not wanted or case.kind.lower() in wanted:
                by_kind[case.kind].append(case)
        kept = set([case.id for case in chain(*zip_longest(*by_kind.values())) if case][:limit])
        if kept:
            chosen.append(replace(suite, cases=[case for case in suite.cases if case.id in kept], counts=False))
    return chosen
