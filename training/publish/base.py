"""A run's base model as others can know it: by its name on the Hub and its licence, never by a folder here."""

import re
from dataclasses import dataclass
from pathlib import Path

import yaml
from huggingface_hub import hf_hub_download

from python_vibe.files import read_text
from training.publish.bundle import CARD
from training.publish.target import is_hub_id

# Stands in the published files for a base that is only a folder on this machine.
LOCAL = "local-base-model"
# Of the bundled recipes' bases, so that their cards need no network.
_LICENCES = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": "apache-2.0",
    "Qwen/Qwen2.5-Coder-0.5B-Instruct": "apache-2.0",
    "Qwen/Qwen2.5-Coder-7B-Instruct": "apache-2.0",
}
_CACHED = re.compile(r"/models--([\w.-]+?)--([\w.-]+)/snapshots/([0-9a-f]{40})$")
_FRONT_MATTER = re.compile(r"\s*---\n(.*?)\n---", re.DOTALL)
_LICENCE_FIELDS = {
    "license": r"[a-z0-9.-]+",
    "license_name": r"[a-z0-9.-]+",
    "license_link": r"https://[\w./%#?=&~+-]+",
}


@dataclass(frozen=True)
class Base:
    name: str
    revision: str | None = None

    @property
    def on_hub(self) -> bool:
        return self.name != LOCAL


def public_base(name: str, revision: str | None, stand_in: str | None) -> Base:
    """`stand_in` is the user's word for what a local folder holds."""
    if is_hub_id(name) and (revision or not Path(name).is_dir()):
        return Base(name, revision)
    if not stand_in and (cached := _CACHED.search(Path(name).as_posix())):
        return Base(f"{cached[1]}/{cached[2]}", cached[3])
    return Base(stand_in or LOCAL)


def licence_of(base: Base, folder: Path, *, offline: bool) -> dict[str, str]:
    """The licence fields of the base's own card, which is in `folder` if that exists."""
    if base.name in _LICENCES:
        return {"license": _LICENCES[base.name]}
    card = folder / CARD if (folder / CARD).is_file() else _card_from_hub(base, offline=offline)
    front = _FRONT_MATTER.match(read_text(card)) if card else None
    try:
        metadata = yaml.safe_load(front[1]) if front else None
    except yaml.YAMLError:
        metadata = None
    found = {key: str(metadata.get(key, "")) for key in _LICENCE_FIELDS} if isinstance(metadata, dict) else {}
    fields = {key: value for key, value in found.items() if re.fullmatch(_LICENCE_FIELDS[key], value)}
    return fields if "license" in fields else {"license": "unknown"}


def _card_from_hub(base: Base, *, offline: bool) -> Path | None:
    if not base.on_hub:
        return None
    try:
        return Path(hf_hub_download(base.name, CARD, revision=base.revision, local_files_only=offline))
    except OSError:
        return None
