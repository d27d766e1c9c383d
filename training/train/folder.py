"""An adapter folder: what it holds, whether a run may write there, and how a new adapter takes the old one's place."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from python_vibe.errors import UserError
from python_vibe.files import claimed
from training.adapter import CONFIG, MLX, PEFT_WEIGHTS
from training.manifest import MANIFEST, UNFINISHED, Manifest, read_manifest, write_manifest
from training.train.checkpoint import Checkpoint, read_checkpoint

METRICS = "metrics.jsonl"
TRACKERS = "trackers"
# Keys that are only recorded, for the runner to read.
FOR_THE_RUNNER = ("min_confidence", "resample")
# Keys that do not change the weights. The data section acts through the data's hash.
INCIDENTAL = (
    "version",
    "name",
    "on_cuda",
    *FOR_THE_RUNNER,
    "data",
    "train.checkpointing",
    "train.max_hours",
    "train.report_to",
)


def differences(old: Manifest, new: Manifest) -> list[str]:
    """What sets two runs apart, in words."""
    before, after = _settings(old), _settings(new)
    changed = [f"{key} was {before[key]}" for key in after if before[key] != after[key]]
    if old.base_hash != new.base_hash and old.recipe.base_model == new.recipe.base_model:
        changed.append("the base model's files have changed")
    return changed + ["the data has changed"] * (old.data_hash != new.data_hash)


def _settings(manifest: Manifest) -> dict[str, Any]:
    flat = msgspec.to_builtins(manifest.recipe)
    for section in ("lora", "train"):
        flat |= {f"{section}.{key}": value for key, value in flat.pop(section).items()}
    return {key: value for key, value in flat.items() if key not in INCIDENTAL}


class AdapterFolder:
    def __init__(self, path: Path, *, overwrite: bool) -> None:
        self.path, self._overwrite = path, overwrite
        self._work = path / UNFINISHED
        self.checkpoint = self._work / "checkpoint.safetensors"

    @property
    def metrics(self) -> Path:
        """A finished adapter keeps its own metrics until it is replaced."""
        aside = self._work / METRICS
        return aside if aside.exists() or (self.path / PEFT_WEIGHTS).exists() else self.path / METRICS

    def up_to_date(self, wanted: Manifest) -> Manifest | None:
        """The finished run if it is the one wanted, None if training may go ahead, and otherwise a UserError."""
        if self.path.is_file():
            raise UserError(f"{self.path} is a file. Name a folder with --out.")
        if not (self.path / MANIFEST).exists():
            if self._work.exists() or self._overwrite:
                return None
            if taken := [name for name in (CONFIG, PEFT_WEIGHTS, METRICS, MLX) if (self.path / name).exists()]:
                raise self._refusal(f"{taken[0]} from elsewhere")
            return None
        finished = read_manifest(self.path)
        if not (changed := differences(finished, wanted)):
            return finished if all((self.path / name).is_file() for name in (CONFIG, PEFT_WEIGHTS)) else None
        if self._overwrite:
            return None
        raise self._refusal(f"a finished adapter from another run ({'; '.join(changed)})")

    def resumable(self, wanted: Manifest) -> Checkpoint | None:
        if not self.checkpoint.exists():
            return None
        checkpoint = read_checkpoint(self.checkpoint)
        if not (changed := differences(checkpoint.progress.manifest, wanted)):
            return checkpoint
        if self._overwrite:
            return None
        raise self._refusal(f"the checkpoint of another run ({'; '.join(changed)})")

    def was_trained_on(self, data_hash: str) -> bool:
        """Whether the folder's finished or unfinished run used these rows. A damaged one may have."""
        try:
            runs = [read_manifest(self.path)] if (self.path / MANIFEST).exists() else []
            runs += [read_checkpoint(self.checkpoint).progress.manifest] if self.checkpoint.exists() else []
        except UserError:
            return True
        return any(run.data_hash == data_hash for run in runs)

    def resumes_on(self, data_hash: str) -> bool:
        """For rows about to be built again: whether a checkpoint needs them. A finished adapter that does refuses."""
        if self._overwrite:
            return False
        if self.checkpoint.exists() and read_checkpoint(self.checkpoint).progress.manifest.data_hash == data_hash:
            return True
        if (self.path / MANIFEST).exists() and read_manifest(self.path).data_hash == data_hash:
            raise self._refusal("a finished adapter from another run (the data has changed)")
        return False

    def _refusal(self, what: str) -> UserError:
        return UserError(f"{self.path} holds {what}. Choose another --out, or replace it with --overwrite.")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out. A run that ends without a checkpoint to resume leaves nothing unfinished behind."""
        created = [path for path in (self.path, *self.path.parents) if not path.exists()]
        # Weights can give back the private text that they were trained on.
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with claimed(self._work):
                self._work.mkdir(exist_ok=True)
                try:
                    yield
                finally:
                    self._tidy()
        finally:
            with suppress(OSError):
                for path in created:
                    path.rmdir()

    def _tidy(self) -> None:
        if self.checkpoint.exists():
            return
        if not (self.path / PEFT_WEIGHTS).exists():
            (self.path / METRICS).unlink(missing_ok=True)
        shutil.rmtree(self._work, ignore_errors=True)

    @contextmanager
    def finishing(self, manifest: Manifest) -> Iterator[Path]:
        """Fill a draft, whose files then replace the old adapter's. Whatever else the folder holds is kept.

        The manifest goes first and comes back last, and the checkpoint outlives both, so a kill here loses nothing.
        """
        draft = self._work / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        yield draft
        if not (self._work / METRICS).exists():
            shutil.copyfile(self.metrics, self._work / METRICS)
        shutil.copyfile(self.metrics, draft / METRICS)
        write_manifest(draft, manifest)
        (self.path / MANIFEST).unlink(missing_ok=True)
        shutil.rmtree(self.path / MLX, ignore_errors=True)
        for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == MANIFEST):
            entry.replace(self.path / entry.name)
        self.checkpoint.unlink()
