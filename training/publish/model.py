"""A run as a model repository: exported, evaluated, probed, and gathered file by file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from python_vibe.console import say
from training.adapter import CONFIG, MLX, MLX_WEIGHTS, PEFT_WEIGHTS, Adapter, write_mlx, write_peft
from training.evaluate.gate import EVALUATION, Evaluation, read_evaluation
from training.export.folder import current_export, export
from training.export.lora import read_adapter
from training.manifest import MANIFEST, Manifest, read_manifest
from training.publish.base import Base, licence_of, public_base
from training.publish.bundle import CARD, RUNNER, Bundle, Check
from training.publish.choices import against_choices
from training.publish.model_card import Facts, model_card
from training.publish.privacy import Inspection
from training.publish.recall import Recall, probe
from training.publish.records import public_evaluation, public_manifest
from training.publish.rows import SYNTHETIC
from training.publish.target import Target
from training.publish.wheel import write_wheel
from training.records import write_record
from training.survey import survey
from training.train.data import data_folder

FOR_OLLAMA = ("Modelfile", "template", "system", "params")


@dataclass(frozen=True)
class Choices:
    public: bool
    dry_run: bool
    skip_gate: bool
    accept_recall: bool
    allow: Sequence[str]
    data: Path | None
    base_model: str | None


def add_model(bundle: Bundle, target: Target, repo: str, choices: Choices) -> None:
    """A dry run exports and evaluates nothing, and reports what waits on them as pending."""
    manifest, adapter = read_manifest(target.path), read_adapter(target.path)
    gguf = _add_export(bundle, target, choices)
    evaluation = _add_evaluation(bundle, gguf, choices)
    _check_training_rows(bundle, manifest, choices)
    recall = _probe(bundle, gguf, manifest, choices) if choices.public else None
    trained_on = public_base(manifest.recipe.base_model, manifest.base_revision, choices.base_model)
    same = adapter.base_model == manifest.recipe.base_model
    for_peft = trained_on if same else public_base(adapter.base_model, adapter.revision, choices.base_model)
    _add_adapters(bundle, adapter, trained_on, for_peft)
    published = public_manifest(manifest, trained_on, for_peft)
    write_record(bundle.staged(MANIFEST), published)
    wheel = write_wheel(bundle.stage / RUNNER)
    facts = Facts(
        repo=repo,
        manifest=published,
        trained_on=trained_on,
        for_peft=for_peft,
        licence=licence_of(for_peft, Path(adapter.base_model), offline=choices.dry_run),
        gguf=gguf.name if gguf else "model.gguf",
        wheel=f"{RUNNER}/{wheel.name}",
        has_system="system" in bundle.files,
        evaluation=evaluation,
        recall=recall,
    )
    bundle.write(CARD, model_card(facts))

    inspection = Inspection(choices.allow, [repo, trained_on.name, for_peft.name])
    for name, path in bundle.files.items():
        inspection.made(name, path)
    inspection.runner()
    bundle.files[facts.wheel] = wheel
    bundle.checks.append(inspection.check("Remove it where it came from"))


def _add_export(bundle: Bundle, target: Target, choices: Choices) -> Path | None:
    record = current_export(target.path, target.export)
    if not record and choices.dry_run:
        to_come = f"the GGUF file, {', '.join(FOR_OLLAMA)} will be exported first, and go up too"
        bundle.checks.append(Check("export", "pending", to_come))
        return None
    if not record:
        say(f"Exporting to {target.export}")
        record = export(target.path, target.export)
    bundle.files |= {name: target.export / name for name in (record.file, *FOR_OLLAMA) if name in record.files}
    bundle.checks.append(Check("export", "passed", f"{record.file} matches the adapter: {record.check}"))
    return target.export / record.file


def _add_evaluation(bundle: Bundle, gguf: Path | None, choices: Choices) -> Evaluation | None:
    evaluation = read_evaluation(gguf) if gguf else None
    judged = evaluation and any(suite.method == "agent" for suite in evaluation.suites)
    if gguf and not (judged or choices.skip_gate or choices.dry_run):
        from training.evaluate.run import Options, evaluate

        say(f"Evaluating {gguf.name} against its base")
        evaluation = evaluate(Options(model=str(gguf.parent))).gate
    if evaluation and evaluation.passed:
        check = Check("gate", "passed", evaluation.reason)
    elif choices.skip_gate:
        check = Check("gate", "overridden", f"{evaluation.reason if evaluation else 'not evaluated'}; the card says so")
    elif choices.dry_run and not judged:
        check = Check("gate", "pending", "the model will be evaluated first, and must beat its base")
    else:
        failed = f"the model has not passed the gate: {evaluation.reason if evaluation else 'it was not evaluated'}"
        check = Check("gate", "failed", f"{failed}. Train a better one, or pass --skip-gate and its card will say so")
    bundle.checks.append(check)
    if evaluation:
        evaluation = public_evaluation(evaluation)
        write_record(bundle.staged(EVALUATION), evaluation)
    return evaluation


def _check_training_rows(bundle: Bundle, manifest: Manifest, choices: Choices) -> None:
    """A model can repeat what the user has since forgotten or ruled out. That shows only while its rows are there."""
    rows = _training_rows(manifest, choices.data)
    if places := against_choices([rows] if rows else [], choices.allow):
        found = f"the model was trained on what you have since removed, at {places}"
        if choices.accept_recall:
            bundle.checks.append(Check("your rules", "overridden", found))
        else:
            bundle.checks.append(Check("your rules", "failed", f"{found}. Train it again, or pass --accept-recall"))


def _probe(bundle: Bundle, gguf: Path | None, manifest: Manifest, choices: Choices) -> str | None:
    """Gives the finding for the card."""
    if not gguf or any(check.status == "failed" for check in bundle.checks):
        bundle.checks.append(Check("recall", "pending", "the model will be probed before it goes public"))
        return None
    if set(manifest.sources) == {SYNTHETIC}:
        recall = Recall(0, 0, [])
    elif rows := _training_rows(manifest, choices.data):
        recall = probe(gguf, rows)
    elif choices.accept_recall:
        bundle.checks.append(Check("recall", "overridden", finding := "not run, because the training rows were gone"))
        return finding
    else:
        lost = "the rows that the model was trained on have moved or changed, so it cannot be probed for recall"
        advice = "Name their folder with --data, leave out --public, or pass --accept-recall"
        bundle.checks.append(Check("recall", "failed", f"{lost}. {advice}"))
        return None
    if not recall.lines:
        bundle.checks.append(Check("recall", "passed", str(recall)))
    elif choices.accept_recall:
        bundle.checks.append(Check("recall", "overridden", str(recall)))
    else:
        where = f"Read {rows} at lines {', '.join(map(str, recall.lines))}"
        bundle.checks.append(
            Check("recall", "failed", f"{recall}. {where}, then leave out --public or pass --accept-recall")
        )
    return str(recall)


def _training_rows(manifest: Manifest, named: Path | None) -> Path | None:
    """Other rows than those trained on would show no recall, whatever the model remembers."""
    for folder in [named] if named else [Path(manifest.data), data_folder(manifest.recipe)]:
        if (folder / "train.jsonl").is_file() and survey(folder).hash == manifest.data_hash:
            return folder / "train.jsonl"
    return None


def _add_adapters(bundle: Bundle, adapter: Adapter, trained_on: Base, for_peft: Base) -> None:
    """Written anew, so that nothing of the stored files' settings or metadata goes up unread."""
    write_peft(replace(adapter, base_model=for_peft.name, revision=for_peft.revision), bundle.stage)
    write_mlx(replace(adapter, base_model=trained_on.name), bundle.stage / MLX)
    for name in (CONFIG, PEFT_WEIGHTS, f"{MLX}/{CONFIG}", f"{MLX}/{MLX_WEIGHTS}"):
        bundle.files[name] = bundle.stage / name
