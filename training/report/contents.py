"""Finding what a file or folder has to report: a run brings its dataset and its export's evaluation with it."""

from dataclasses import dataclass, field
from pathlib import Path

from python_vibe.errors import UserError
from python_vibe.files import recover_dir, sha256_of
from training.evaluate.gate import Evaluation, read_evaluation
from training.evaluate.transcripts import Transcripts, read_transcripts
from training.export.lora import weights_file
from training.export.record import RECORD, read_export
from training.manifest import MANIFEST, Manifest, read_manifest
from training.report.curves import Chart, loss_chart
from training.report.dataset import Dataset, describe
from training.report.traces import Traces, describe_traces
from training.survey import survey
from training.train.folder import METRICS


@dataclass
class Contents:
    title: str
    traces: Traces | None = None
    dataset: Dataset | None = None
    manifest: Manifest | None = None
    chart: Chart | None = None
    gate: Evaluation | None = None
    suites: list[Transcripts] = field(default_factory=list)
    # What a reader might look for and will not find, and why.
    notes: list[str] = field(default_factory=list)

    @property
    def sections(self) -> list[str]:
        found = {
            "evaluation": self.gate or self.suites,
            "training": self.manifest or self.chart,
            "dataset": self.dataset,
            "traces": self.traces,
        }
        return [name for name, present in found.items() if present]


def gather(path: Path) -> Contents:
    return Contents(path.name, traces=describe_traces(path)) if path.is_file() else _gather_folder(path)


def _gather_folder(folder: Path) -> Contents:
    recover_dir(folder)
    contents = Contents(folder.resolve().name)
    if (folder / MANIFEST).is_file() or (folder / METRICS).is_file():
        _add_run(contents, folder)
    elif (folder / RECORD).is_file():
        _add_export(contents, folder)
    elif (folder / "train.jsonl").is_file():
        contents.dataset = describe(folder)
    else:
        raise UserError(
            f"{folder} is not a dataset, adapter or export folder, nor a file of traces. "
            "Name one, such as adapters/demo or data/traces.jsonl."
        )
    if not contents.sections:
        raise UserError(f"{folder} has nothing to report yet. {' '.join(contents.notes)}")
    return contents


def _add_run(contents: Contents, folder: Path) -> None:
    contents.chart = loss_chart(folder / METRICS)
    if not (folder / MANIFEST).is_file():
        contents.notes.append("The run has not finished.")
        return
    manifest = contents.manifest = read_manifest(folder)
    data = Path(manifest.data)
    if (data / "train.jsonl").is_file() and survey(data).hash == manifest.data_hash:
        contents.dataset = describe(data)
    else:
        contents.notes.append("The dataset is left out: it has moved or changed since this run.")
    record = read_export(folder / "export")
    if record and record.adapter_sha256 == sha256_of(weights_file(folder)):
        _add_export(contents, folder / "export")
    else:
        contents.notes.append("There is no evaluation: the run's export folder holds no export of this adapter.")


def _add_export(contents: Contents, folder: Path) -> None:
    record = read_export(folder)
    if record and (gguf := folder / record.file).is_file():
        contents.gate, contents.suites = read_evaluation(gguf), read_transcripts(gguf)
    if not (contents.gate or contents.suites):
        contents.notes.append("The export has not been evaluated. Run python -m training.evaluate on it.")
