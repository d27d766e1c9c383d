"""A model's card, written from the records that are published beside it."""

from dataclasses import dataclass
from typing import Any

from python_vibe import __version__
from training.evaluate import tables
from training.evaluate.figures import SuiteFigures
from training.evaluate.gate import Evaluation
from training.manifest import Manifest
from training.publish import snippets
from training.publish.base import LOCAL, Base
from training.publish.markdown import card, literal, table

COLUMNS = (
    "`tuned` is this repository's GGUF file, `base` the untuned model with worked examples in its prompt, and "
    "`one-shot` the untuned model with no harness. Brackets hold 95% confidence intervals. Times are the publisher's."
)
LIMITS = """\
- It is a small model, tuned for small tasks. It can be wrong and still claim success, so read its changes.
- The results hold for the GGUF file in python-vibe. Another harness, prompt or quantisation may do worse.
- Weights can memorise what they were trained on. Redaction removes secrets and personal data, not source code."""


@dataclass(frozen=True)
class Facts:
    repo: str
    manifest: Manifest
    # The base that each adapter names. They differ when the run trained on one quantised for MLX.
    trained_on: Base
    for_peft: Base
    licence: dict[str, str]
    gguf: str
    wheel: str
    has_system: bool
    evaluation: Evaluation | None
    # What the recall probe found, if it ran.
    recall: str | None


def model_card(facts: Facts) -> str:
    manifest = facts.manifest
    speaks_protocol = manifest.recipe.data.style == "protocol"
    style = f"python-vibe's action protocol, version {manifest.protocol}" if speaks_protocol else "native tool calls"
    recall = f"Recall probe: {facts.recall}." if facts.recall else "This upload was private, so recall was not probed."
    return card(
        _metadata(facts),
        f"# {facts.repo.partition('/')[2]}",
        f"A coding-agent model for Python projects, tuned with LoRA for {style}. {_lineage(facts)}",
        _warning(facts.evaluation),
        *_usage(facts, speaks_protocol),
        "## Results",
        *_results(facts.evaluation),
        "## Training",
        *_training(manifest),
        "## Limits",
        f"{LIMITS} {recall}",
    )


def _metadata(facts: Facts) -> dict[str, Any]:
    base = {"base_model": facts.for_peft.name, "base_model_relation": "adapter"} if facts.for_peft.on_hub else {}
    tags = ["python-vibe", "lora", "gguf", "mlx", "ollama", "code"]
    return {**facts.licence, **base, "library_name": "peft", "pipeline_tag": "text-generation", "tags": tags}


def _lineage(facts: Facts) -> str:
    base, licence = facts.for_peft, facts.licence
    name = (
        f"[{literal(base.name)}](https://huggingface.co/{base.name})"
        if base.on_hub
        else "a model that is not named here"
    )
    if licence["license"] == "unknown":
        return f"Its base is {name}. Its licence, which applies to these weights, could not be read."
    terms = literal(licence.get("license_name", licence["license"]))
    return f"Its base is {name}, whose licence, {terms}, applies to these weights."


def _warning(evaluation: Evaluation | None) -> str:
    if evaluation and evaluation.passed:
        return ""
    reason = evaluation.reason if evaluation else "it was not evaluated"
    return f"> **This model has not passed the gate:** {reason}. Its publisher overrode the gate."


def _usage(facts: Facts, speaks_protocol: bool) -> list[str]:
    repo = facts.repo
    local = f"In the next two, replace `{LOCAL}` with the base model's folder or name."
    return [
        "## Use",
        "While this repository is private, sign in first with `hf auth login`, or set `HF_TOKEN`.",
        "### The runner",
        "It is under the MIT licence. Use a new virtual environment of Python 3.11 or later. "
        "Installing compiles llama.cpp, which takes minutes.",
        snippets.runner(repo, facts.wheel, speaks_protocol=speaks_protocol),
        "### Ollama",
        snippets.ollama(repo, facts.gguf),
        f"Or `ollama run hf.co/{repo}`, which for a private repository needs your Ollama key in your Hub settings.",
        "" if facts.for_peft.on_hub and facts.trained_on.on_hub else local,
        "### peft",
        snippets.peft(repo, facts.for_peft, has_system=facts.has_system),
        "### mlx-lm",
        snippets.mlx(repo, facts.trained_on, has_system=facts.has_system),
    ]


def _results(evaluation: Evaluation | None) -> list[str]:
    if not evaluation:
        return ["None were measured."]
    verdict = f"The model {'passes' if evaluation.passed else 'does not pass'} the gate: {evaluation.reason}."
    return [verdict, COLUMNS, *(block for suite in evaluation.suites for block in _suite(suite))]


def _suite(suite: SuiteFigures) -> list[str]:
    unrun = "There was no sandbox, so changes were compared with reference solutions instead of being run."
    grids = [tables.totals(suite), *[tables.solved_by_kind(suite)] * (len(suite.kinds) > 1)]
    return [
        f"### {suite.name}: {suite.tasks} task{'s' * (suite.tasks != 1)}",
        "" if suite.sandboxed else unrun,
        *(table(heading, rows) for heading, *rows in grids),
    ]


def _training(manifest: Manifest) -> list[str]:
    recipe, losses = manifest.recipe, manifest.losses
    sources = manifest.sources or {"not recorded": manifest.rows.get("train", 0)}
    method = "QLoRA (NF4)" if recipe.quantisation == "nf4" else "LoRA"
    measured = losses.valid_before is not None and losses.valid is not None
    settings = {
        "Method": f"{method} with {recipe.backend}, rank {recipe.lora.rank}, alpha {recipe.lora.alpha:g}",
        "Steps": f"{manifest.steps:,}, each of {recipe.train.batch_size} rows; {manifest.tokens:,} tokens in all",
        "Validation loss": f"{losses.valid_before:.3f} before, {losses.valid:.3f} after"
        if measured
        else "not measured",
        "Hardware": literal(manifest.hardware or "not recorded"),
    }
    return [
        table(["Source", "Training rows"], ((source, f"{count:,}") for source, count in sources.items())),
        "`synthetic` is made by a program from Python source. An agent's name stands for the publisher's sessions "
        "with it. The rows are not in this repository.",
        table(["Setting", "Value"], settings.items()),
        f"`manifest.json` has the whole recipe. Published with python-vibe {__version__}.",
    ]
