"""A run's manifest and evaluation as they are published: without this machine's paths or the user's own labels."""

from msgspec.structs import replace

from training.evaluate.figures import SuiteFigures
from training.evaluate.gate import Evaluation, verdict
from training.manifest import Manifest
from training.publish.base import Base
from training.publish.rows import by_source, is_known


def public_manifest(manifest: Manifest, trained_on: Base, for_peft: Base) -> Manifest:
    recipe = manifest.recipe
    weights = {source: weight for source, weight in recipe.data.weights.items() if is_known(source)}
    recipe = replace(
        recipe,
        base_model=trained_on.name,
        peft_base=recipe.peft_base and for_peft.name,
        on_cuda=None,
        data=replace(recipe.data, weights=weights),
    )
    sources = by_source(manifest.sources.items())
    return replace(manifest, recipe=recipe, base_revision=trained_on.revision, data="", sources=sources)


def public_evaluation(evaluation: Evaluation) -> Evaluation:
    """Of the user's own suites, only the totals: their names and their kinds of task are the user's words."""
    own = [suite.name for suite in evaluation.suites if not (suite.bundled or suite.name.lower() == "humaneval")]
    suites = [_unnamed(suite, own.index(suite.name) + 1) if suite.name in own else suite for suite in evaluation.suites]
    return replace(evaluation, suites=suites, reason=verdict(suites)[1])


def _unnamed(suite: SuiteFigures, number: int) -> SuiteFigures:
    return replace(
        suite, name=f"private-{number}", kinds={}, regression=suite.regression and "it is worse than its base"
    )
