"""Running a suite, and the table of its results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import msgspec

from python_vibe.console import progress
from python_vibe.engines.base import Engine, Reply, Request
from training.cases import Case, attempt
from training.evaluate.suites import Suite


class Result(msgspec.Struct):
    id: str
    kind: str
    solved: bool
    # The model said `done` on a task that it had not solved, and the runner accepted it.
    false_claim: bool
    unwanted_edit: bool
    replies: int
    parsed: int
    tokens: int
    seconds: float
    stop: str
    summary: str
    diff: str


class Capped:
    """An engine whose replies are kept short: an untuned model may never end its turn."""

    def __init__(self, engine: Engine, max_tokens: int) -> None:
        self.engine, self.max_tokens = engine, max_tokens
        self.name, self.context_size = engine.name, engine.context_size

    def count_tokens(self, text: str) -> int:
        return self.engine.count_tokens(text)

    def generate(self, request: Request, on_text: Callable[[str], None] | None = None) -> Reply:
        return self.engine.generate(replace(request, max_tokens=min(request.max_tokens, self.max_tokens)), on_text)

    def close(self) -> None:
        self.engine.close()


def run_suite(suite: Suite, engine: Engine, label: str) -> list[Result]:
    capped = Capped(engine, suite.max_reply_tokens)
    results = []
    with progress(f"evaluate {label}", len(suite.cases)) as advance:
        for case in suite.cases:
            results.append(_score(case, capped, suite.max_steps))
            advance(note=f"{sum(result.solved for result in results)} of {len(results)} solved")
    return results


def _score(case: Case, engine: Engine, max_steps: int) -> Result:
    tried = attempt(case, engine, max_steps)
    outcome = tried.outcome
    replies = [message for message in outcome.trace.messages if message.role == "assistant"]
    return Result(
        id=case.id,
        kind=case.kind,
        solved=tried.solved,
        false_claim=outcome.stop == "done" and not tried.solved,
        unwanted_edit=tried.unwanted_edit,
        replies=len(replies),
        parsed=sum(bool(reply.tool_calls) for reply in replies),
        tokens=outcome.tokens,
        seconds=round(tried.seconds, 2),
        stop=outcome.stop,
        summary=outcome.summary,
        diff=outcome.diff,
    )


def table(columns: Mapping[str, Sequence[Result]]) -> str:
    """One column for each model, on the same tasks."""
    figures = {label: _figures(results) for label, results in columns.items()}
    rows = [("", *figures), *((name, *(f[name] for f in figures.values())) for name in next(iter(figures.values())))]
    width = max(len(name) for name, *_ in rows)
    return "\n".join(name.ljust(width) + "".join(cell.rjust(10) for cell in cells) for name, *cells in rows)


def _figures(results: Sequence[Result]) -> dict[str, str]:
    kinds = dict.fromkeys(result.kind for result in results)
    return {
        **{f"  {kind}": _share([result.solved for result in results if result.kind == kind]) for kind in kinds},
        "solved": _share([result.solved for result in results]),
        "false claims of success": _share([result.false_claim for result in results]),
        "unwanted edits": _share([result.unwanted_edit for result in results]),
        "replies that parse": f"{sum(r.parsed for r in results)}/{sum(r.replies for r in results)}",
        "seconds": f"{sum(result.seconds for result in results):.0f}",
    }


def _share(flags: Sequence[bool]) -> str:
    return f"{sum(flags)}/{len(flags)}"
