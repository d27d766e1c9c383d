"""Running suites: a model beside its base, on the same tasks."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from python_vibe.console import progress, say
from python_vibe.engines.base import Engine
from python_vibe.formats.context import ContextError
from python_vibe.formats.prompt import Turn
from training.cases import Case
from training.evaluate.cache import entry, keep, recall
from training.evaluate.contenders import Contender
from training.evaluate.engines import Capped
from training.evaluate.methods import agent, one_shot, plain_code, review
from training.evaluate.results import ALONE, BASE, ONE_SHOT, TUNED, Columns, Result
from training.evaluate.suite import Suite

_METHODS = {"agent": agent.solve, "review": review.solve, "code": plain_code.solve, ONE_SHOT: one_shot.solve}


@dataclass
class _Scorer:
    contender: Contender
    engine: Callable[[], Engine]
    fresh: bool
    entries: list[Path] = field(default_factory=list)

    def score(self, suite: Suite, label: str, examples: list[list[Turn]], *, grammar: bool = True) -> list[Result]:
        method = ONE_SHOT if label == ONE_SHOT else suite.method
        setting = (self.contender.identity, method, examples, grammar, suite.max_steps, suite.max_reply_tokens)
        entries = [entry(*setting, case) for case in suite.cases]
        self.entries += entries
        known = [None if self.fresh else recall(path, Result) for path in entries]
        if resumed := len(known) - known.count(None):
            say(f"{suite.name}, {label}: {resumed} of {len(known)} results are from an earlier run. --fresh runs all.")
        results: list[Result] = []
        with progress(f"{suite.name}, {label}", len(known), done=resumed) as advance:
            for case, path, result in zip(suite.cases, entries, known, strict=True):
                if result is None:
                    engine = Capped(
                        self.engine(), suite.max_reply_tokens, examples=agent.alike(examples, case), grammar=grammar
                    )
                    result = _solve(method, case, engine, suite.max_steps, with_examples=bool(examples))
                    keep(path, result)
                    advance(note=f"{sum(r.solved for r in [*results, result])} of {len(results) + 1} solved")
                results.append(result)
        return results


def compare(
    suites: list[Suite], model: Contender, base: Contender | None, *, bare: bool, grammar: bool, fresh: bool
) -> list[Columns]:
    """One model is in memory at a time. The base gets worked examples, and with `bare` a second run with no harness."""
    examples = agent.examples() if base and any(suite.method == "agent" for suite in suites) else []
    with _scorer(model, fresh) as scorer:
        tested = [scorer.score(suite, TUNED if base else ALONE, [], grammar=grammar) for suite in suites]
    finished = [scorer]
    columns = [{ALONE: results} for results in tested]
    if base:
        with _scorer(base, fresh) as scorer:
            columns = [
                _baselines(scorer, suite, examples, bare) | {TUNED: results}
                for suite, results in zip(suites, tested, strict=True)
            ]
        finished.append(scorer)
    for path in (path for scorer in finished if not scorer.contender.fixed for path in scorer.entries):
        path.unlink(missing_ok=True)
    return columns


def _baselines(scorer: _Scorer, suite: Suite, examples: list[list[Turn]], bare: bool) -> Columns:
    if suite.method != "agent":
        return {BASE: scorer.score(suite, BASE, [])}
    alone = {ONE_SHOT: scorer.score(suite, ONE_SHOT, [])} if bare else {}
    return alone | {BASE: scorer.score(suite, BASE, examples)}


@contextmanager
def _scorer(contender: Contender, fresh: bool) -> Iterator[_Scorer]:
    """The engine opens only once a result is missing."""
    with ExitStack() as stack:
        yield _Scorer(contender, cache(lambda: stack.enter_context(contender.open())), fresh)


def _solve(method: str, case: Case, engine: Engine, max_steps: int, *, with_examples: bool) -> Result:
    solve = partial(agent.solve, with_examples=with_examples) if method == "agent" else _METHODS[method]
    try:
        result = solve(case, engine, max_steps)
    except ContextError as error:
        result = Result(id=case.id, kind=case.kind, stop="context full", summary=str(error))
    result.request, result.seconds = case.request, round(result.seconds, 3)
    return result
