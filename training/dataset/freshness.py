"""Whether the user's own changes have made a dataset stale, and whether this release would build a better one."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from python_vibe.files import sha256_of
from python_vibe.formats import prompt, protocol
from training.collect.enforcement import Enforcement
from training.dataset.splits import SYNTHETIC
from training.dataset.stats import Stats, read_stats
from training.evaluate.suites import held_out_texts
from training.recipe import Data, Recipe

# Raise it when rows from real sessions become enough better that older ones are worth building again.
EDITION = 1

# Datasets of edition 0 hashed their release, its system prompt and its suites together with the user's inputs.
_EARLY_RELEASES = ("0.4.0", "0.3.0", "0.2.0", "0.1.0")
_EARLY_KEYS = ("style", "synthetic", "weights", "valid", "test")
_EARLY_SYSTEM = (
    "You work on a Python project. Reply with one action, then wait for its result. Example:\n"
    "Action: patch\n"
    "Path: app.py\n"
    "Find:\n"
    "```\n"
    "x = 1\n"
    "```\n"
    "Replace:\n"
    "```\n"
    "x = 2\n"
    "```\n"
    "Actions and their fields:\n"
    "map\n"
    "glob Pattern\n"
    "grep Query [Path]\n"
    "locate Name\n"
    "read Path [Lines]\n"
    "patch Path Find Replace, or Path Append\n"
    "edit Path Content (whole file)\n"
    "run Argv\n"
    "skill Name\n"
    "plan, ask, done Summary\n"
    "End with done, giving your answer as its Summary."
)


def inputs_hash(trace_paths: Sequence[Path], recipe: Recipe) -> str:
    """Of the traces, settings, rules and forgets. Keys at their defaults are left out, since a release may add some."""
    settings = [recipe.max_length, _chosen(recipe.data), recipe.base_model, recipe.revision]
    outcomes = Path(recipe.data.outcomes).expanduser()
    files = [*trace_paths, outcomes] if outcomes.is_file() else trace_paths
    return _hash([settings, [sha256_of(path) for path in files], *Enforcement().summary()])


def harness_hash() -> str:
    """Of what a release brings to every row: the runner's prompt, and the suites that are kept out."""
    return _hash([prompt.SYSTEM, sorted(held_out_texts())])


def is_current(trace_paths: Sequence[Path], recipe: Recipe, out: Path) -> bool:
    """Whether `out` was built from these traces with these settings, by any release."""
    built = read_stats(out)
    if built is None or not (out / "train.jsonl").is_file():
        return False
    return built.inputs in ([inputs_hash(trace_paths, recipe)] if built.edition else _early_hashes(trace_paths, recipe))


def why_rebuild(built: Stats) -> str:
    """Why this release would make better rows of the same traces, if it would."""
    if built.edition < EDITION and any(source.kept for name, source in built.sources.items() if name != SYNTHETIC):
        return "this release makes better rows of real sessions"
    same_harness = built.harness == harness_hash() if built.edition else prompt.SYSTEM == _EARLY_SYSTEM
    if built.protocol != protocol.VERSION or not same_harness:
        return "the runner's protocol, its prompt or the evaluation suites have changed since"
    return ""


def _early_hashes(trace_paths: Sequence[Path], recipe: Recipe) -> list[str]:
    """What edition 0 would have stored. It knew no later key, no forget, and no rule that follows its traces."""
    enforcement = Enforcement()
    if _chosen(recipe.data).keys() - _EARLY_KEYS or len(enforcement.summary()) > len(
        enforcement.names_without_traces()
    ):
        return []
    data = {key: getattr(recipe.data, key) for key in _EARLY_KEYS}
    settings = [1, _EARLY_SYSTEM, recipe.max_length, data, recipe.base_model, recipe.revision]
    texts, traces = sorted(held_out_texts()), [sha256_of(path) for path in trace_paths]
    return [_hash([[release, *settings], texts, traces]) for release in _EARLY_RELEASES]


def _chosen(data: Data) -> dict[str, object]:
    defaults = msgspec.structs.asdict(Data())
    return {key: value for key, value in msgspec.structs.asdict(data).items() if value != defaults[key]}


def _hash(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
