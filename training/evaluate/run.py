"""A whole evaluation: choose the tasks and the models, score them, and store what counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from python_vibe.console import progress, say
from python_vibe.errors import UserError, require
from python_vibe.safety import sandbox
from training.cases import why_unsound
from training.evaluate.compare import compare
from training.evaluate.contenders import base_of, exported, named
from training.evaluate.figures import SuiteFigures, figures_of
from training.evaluate.gate import Evaluation, store_evaluation
from training.evaluate.results import Columns
from training.evaluate.suite import Suite, select
from training.evaluate.suites import DEFAULT, check_kinds, load_suites
from training.evaluate.transcripts import Transcripts, store_transcripts


@dataclass(frozen=True)
class Options:
    model: str
    suite: str = DEFAULT
    base: str | None = None
    base_url: str | None = None
    kinds: Sequence[str] = ()
    limit: int | None = None
    baselines: Literal["all", "base", "none"] = "all"
    grammar: bool = True
    fresh: bool = False


@dataclass(frozen=True)
class Report:
    figures: list[SuiteFigures]
    results: list[Columns]
    # None if this run does not count towards the gate.
    gate: Evaluation | None


def evaluate(options: Options) -> Report:
    if options.kinds:
        check_kinds(options.suite, options.kinds)
    gguf, _ = exported(options.model) or (None, None)
    model, base = named(str(gguf or options.model), options.base_url), None
    if options.baselines != "none":
        base = named(options.base, options.base_url) if options.base else base_of(options.model)
    for contender in (model, base):
        if contender and not contender.fixed:
            # A wrong name should fail now, not after the tasks are made or the other model is scored.
            with contender.open():
                pass
    suites = load_suites(options.suite)
    if filtered := bool(options.kinds or options.limit):
        suites = select(suites, options.kinds, options.limit)
    _check_judge(suites)
    results = compare(
        suites, model, base, bare=options.baselines == "all", grammar=options.grammar, fresh=options.fresh
    )
    figures = list(map(figures_of, suites, results))
    gate = None
    if gguf and options.grammar and not (filtered or options.base):
        for found, columns in zip(figures, results, strict=True):
            store_transcripts(gguf, Transcripts(gguf_sha256=model.identity, figures=found, results=columns))
        if base and all(suite.counts for suite in suites):
            gate = store_evaluation(gguf, model.identity, figures)
    return Report(figures, results, gate)


def _check_judge(suites: list[Suite]) -> None:
    """Stop before any model runs if the scores would be wrong."""
    if not sandbox.available():
        if any(suite.method == "code" for suite in suites):
            raise UserError("this suite runs a model's code, and no sandbox works here. On Linux, install bubblewrap.")
        say("There is no sandbox here, so changes are compared with the reference solutions instead of being run.")
    elif any(suite.bundled and suite.method == "agent" for suite in suites):
        require("train,embedded", "pytest")
    changes = [case for suite in suites if not suite.bundled for case in suite.cases if case.solution]
    with progress("trying the suite's checks", len(changes)) as advance:
        for case in changes:
            if fault := why_unsound(case):
                raise UserError(f"the check of task {case.id} {fault}. Correct the task.")
            advance()
