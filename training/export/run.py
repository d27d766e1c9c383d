"""What an export is made from: a finished run, or an adapter that peft or mlx-lm wrote by itself."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from python_vibe import __version__
from python_vibe.errors import UserError
from python_vibe.files import sha256_of
from python_vibe.formats.trace import read_jsonl
from training.adapter import CONFIG
from training.base_model import base_hash, fetch
from training.examples import Row
from training.export.lora import read_adapter, weights_file
from training.manifest import MANIFEST, UNFINISHED, Manifest, read_manifest
from training.recipe import Recipe
from training.survey import survey


@dataclass(frozen=True)
class Run:
    folder: Path
    manifest: Manifest
    adapter_sha256: str

    @property
    def protocol(self) -> int | None:
        """The version of the action protocol, if the adapter was trained on it."""
        return (self.manifest.recipe.data.style == "protocol" and self.manifest.protocol) or None

    @property
    def inputs(self) -> str:
        """A hash of all that an export takes from the run. Where its dataset lies is no part of that."""
        manifest = msgspec.structs.replace(self.manifest, data="")
        parts = (manifest, self.adapter_sha256, sha256_of(self.folder / CONFIG), __version__)
        return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()

    def base(self) -> Path:
        return fetch_base(self.manifest.recipe.base_model, self.manifest.base_revision, self.manifest.base_hash)

    @cached_property
    def _has_dataset(self) -> bool:
        """Whether the rows that it was trained on are still where they were."""
        data = Path(self.manifest.data)
        return data.is_absolute() and (data / "train.jsonl").is_file() and survey(data).hash == self.manifest.data_hash

    def rows(self, *splits: str) -> Iterator[Row]:
        """None at all if the dataset is gone or has changed."""
        for path in (Path(self.manifest.data, f"{split}.jsonl") for split in splits):
            if self._has_dataset and path.is_file():
                yield from (row for _, row in read_jsonl(path, Row, "a row of messages"))

    def system(self) -> str:
        return self.manifest.system if self.protocol else ""


def open_run(folder: Path) -> Run:
    foreign = (folder / CONFIG).is_file() and not any((folder / name).exists() for name in (MANIFEST, UNFINISHED))
    manifest = _stand_in(folder) if foreign else read_manifest(folder)
    for file in (weights_file(folder), folder / CONFIG):
        if not file.is_file():
            raise UserError(f"{folder} has no {file.name}. Restore it, or train again.")
    return Run(folder, manifest, sha256_of(weights_file(folder)))


def fetch_base(name: str, revision: str | None, trained_on: str | None = None) -> Path:
    """`trained_on` is the hash that a local base had."""
    if Path(name).is_absolute() and not Path(name).is_dir():
        raise UserError(f"the base model is no longer at {name}. Put it back.")
    folder = fetch(name, revision)
    if trained_on and base_hash(folder) != trained_on:
        raise UserError(f"the base model in {folder} has changed since training. Restore it, or train again.")
    return folder


def _stand_in(folder: Path) -> Manifest:
    adapter = read_adapter(folder)
    if not adapter.base_model:
        raise UserError(f"{folder} does not name its base model. Set base_model_name_or_path in its {CONFIG}.")
    local = Path(adapter.base_model).expanduser()
    recipe = Recipe(name="tuned", base_model=str(local.resolve()) if local.is_dir() else adapter.base_model)
    return Manifest(recipe=recipe, base_revision=adapter.revision, data_hash="", protocol=0)
