"""The record of a finished run, kept beside its adapter. Later stages read it instead of asking again."""

import json
from pathlib import Path

import msgspec

from python_vibe.errors import UserError
from python_vibe.files import read_text
from python_vibe.formats.prompt import SYSTEM
from training.recipe import Recipe
from training.records import read_record, write_record

VERSION = 1
MANIFEST = "manifest.json"
# The folder, beside it, of a run that has not ended.
UNFINISHED = "unfinished"


class SourceLosses(msgspec.Struct, kw_only=True):
    """Validation on one source's rows."""

    rows: int
    valid_before: float | None = None
    valid: float | None = None


class Losses(msgspec.Struct, kw_only=True):
    """Means per supervised token. Those of validation are None when there were no rows for it."""

    train: float | None = None  # over the last ten steps
    valid_before: float | None = None
    valid: float | None = None  # of the weights that were kept
    by_source: dict[str, SourceLosses] = {}


class Manifest(msgspec.Struct, kw_only=True):
    version: int = VERSION
    recipe: Recipe
    # The commit of a base on the Hub; None for a local folder, which has `base_hash` instead.
    base_revision: str | None = None
    base_hash: str | None = None
    data: str = ""  # the dataset folder's absolute path
    data_hash: str
    sources: dict[str, int] = {}  # rows of train.jsonl by their "source", which is "" where a row has none
    protocol: int
    # The system prompt of training. Native rows have their agents' own, which a client sends itself.
    system: str = SYSTEM
    seed: int = 0
    versions: dict[str, str] = {}
    hardware: str = ""
    precision: str = ""
    rows: dict[str, int] = {}  # train, valid and too_long
    steps: int = 0
    best_step: int = 0  # whose weights were kept
    stopped_early: bool = False
    losses: Losses = msgspec.field(default_factory=Losses)
    tokens: int = 0
    supervised_tokens: int = 0
    seconds: float = 0.0  # of steps, validation and checkpoints, over every sitting
    finished: str = ""  # ISO 8601, UTC


def read_manifest(adapter_dir: Path) -> Manifest:
    manifest = read_record(adapter_dir / MANIFEST, Manifest, VERSION)
    if manifest is None and (adapter_dir / UNFINISHED).is_dir():
        raise UserError(f"{adapter_dir} holds no finished run. Wait for its training, or run that command again.")
    if manifest is None:
        raise UserError(f"{adapter_dir} holds no finished run. Train one: python -m training.train RECIPE")
    # A run from before this key was resampled, and still is.
    if "resample" not in json.loads(read_text(adapter_dir / MANIFEST))["recipe"]:
        manifest.recipe = msgspec.structs.replace(manifest.recipe, resample=True)
    return manifest


def write_manifest(adapter_dir: Path, manifest: Manifest) -> None:
    write_record(adapter_dir / MANIFEST, manifest)
