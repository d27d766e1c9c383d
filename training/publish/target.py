"""What the user named: a run, a dataset folder or a file of traces, and the repository that it goes to."""

import re
from dataclasses import dataclass
from pathlib import Path

from python_vibe.errors import UsageError, UserError
from python_vibe.files import recover_dir
from training.export.folder import current_export
from training.export.record import read_export
from training.manifest import MANIFEST, read_manifest
from training.publish.bundle import Holds

RUNS = Path("adapters")
_OF_A_FOLDER = (MANIFEST, "train.jsonl", "valid.jsonl", "test.jsonl")
_PART = r"\w(?:[\w.-]{0,94}\w)?"


@dataclass(frozen=True)
class Target:
    holds: Holds
    path: Path
    # The repository's name, unless the user gives one.
    name: str
    export: Path = Path()


def find_target(path: Path | None) -> Target:
    path = path.expanduser() if path else _latest_run()
    recover_dir(path)
    if path.is_file():
        if path.suffix.lower() in (".gguf", ".safetensors") or path.name in _OF_A_FOLDER:
            raise UsageError(f"{path} is one file of a run or a dataset. Name its folder.")
        return Target("traces", path, _slug(path.stem))
    if not path.is_dir():
        raise UserError(f"there is nothing at {path}. Name a run, a dataset folder or a file of traces.")
    if read_export(path):
        return _run(_run_behind(path), path)
    if (path / MANIFEST).is_file():
        return _run(path, path / "export")
    if (path / "train.jsonl").is_file():
        return Target("dataset", path, _slug(path.resolve().name))
    raise UserError(
        f"{path} is neither a finished run (no {MANIFEST}) nor a dataset (no train.jsonl). "
        "Name one of those or, to publish traces, their file."
    )


def is_hub_id(name: str) -> bool:
    return bool(re.fullmatch(rf"{_PART}/{_PART}", name, re.ASCII)) and not re.search(r"--|\.\.|\.git$", name)


def _run(folder: Path, export: Path) -> Target:
    return Target("model", folder, _slug(read_manifest(folder).recipe.name), export)


def _runs_in(folder: Path) -> list[Path]:
    return sorted(manifest.parent for manifest in folder.glob(f"*/{MANIFEST}"))


def _latest_run() -> Path:
    if not (runs := _runs_in(RUNS)):
        raise UserError(f"there is no finished run in {RUNS}/. Train one with `make train`, or name its folder.")
    return max(runs, key=lambda run: (read_manifest(run).finished, (run / MANIFEST).stat().st_mtime))


def _run_behind(export: Path) -> Path:
    parent = export.resolve().parent
    inside = [parent] if (parent / MANIFEST).is_file() else []
    exported = (run for run in (*inside, *_runs_in(RUNS), *_runs_in(parent)) if _is_export_of(run, export))
    if run := next(exported, inside[0] if inside else None):
        return run
    raise UserError(f"the run that {export} was exported from is not beside it or in {RUNS}/. Name the run's folder.")


def _is_export_of(run: Path, export: Path) -> bool:
    try:
        return current_export(run, export) is not None
    except UserError:  # some other program's manifest.json
        return False


def _slug(name: str) -> str:
    return "-".join(re.findall(r"\w+(?:\.\w+)*", name, re.ASCII))[:96].rstrip(".-") or "python-vibe"
