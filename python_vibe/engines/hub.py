"""Fetching a model from the Hugging Face Hub into its cache, which also serves when the Hub is out of reach."""

import glob
import re
from pathlib import Path

from python_vibe.errors import UserError, require

WEIGHTS = ["*.json", "*.jinja", "merges.txt", "model*.safetensors", "adapter*.safetensors"]
# Taken in this order from a repository that offers several.
QUANTISATIONS = ("q4_k_m", "q8_0", "f16")
_SHARD = re.compile(r"-(\d{5})-of-\d{5}\.gguf$")


def fetch_model(name: str) -> Path:
    """The GGUF file that `OWNER/REPO[:FILE]` names or, if there is none, a folder with its adapter or weights."""
    repo, _, wanted = name.partition(":")
    files = _list_files(repo)
    models = gguf_models(files)
    if not models and not wanted:
        if {"adapter_config.json", "config.json"}.isdisjoint(files):
            raise UserError(f"{repo} holds no GGUF file, adapter or model. Name another repository.")
        if "mlx/adapter_config.json" in files:
            _download(repo, allow_patterns=["mlx/adapter*"])
        return fetch_weights(repo)
    file = _choose(repo, models, wanted)
    return _download(repo, allow_patterns=[_SHARD.sub("-*-of-*.gguf", glob.escape(file))]) / file


def fetch_weights(repo: str, revision: str | None = None) -> Path:
    return _download(repo, revision=revision, allow_patterns=WEIGHTS, ignore_patterns=["*/*"])


def gguf_models(files: list[str]) -> list[str]:
    """The files that can be opened: no vision projector, and of a split model only the first part."""
    whole = (file for file in files if not (shard := _SHARD.search(file)) or int(shard[1]) == 1)
    return sorted(file for file in whole if file.lower().endswith(".gguf") and "mmproj" not in file.lower())


def _download(repo: str, **options: object) -> Path:
    require("embedded", "huggingface_hub")
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(repo, **options))
    except _failures() as error:
        raise _unfetchable(repo, error) from None


def _list_files(repo: str) -> list[str]:
    require("embedded", "huggingface_hub")
    from huggingface_hub import constants, model_info
    from huggingface_hub.file_download import repo_folder_name

    try:
        return [file.rfilename for file in model_info(repo, timeout=20).siblings or ()]
    except ValueError as error:
        raise _unfetchable(repo, error) from None
    except _failures() as error:
        cache = Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=repo, repo_type="model"))
        if not (cache / "refs/main").is_file():
            raise _unfetchable(repo, error) from None
        snapshot = cache / "snapshots" / (cache / "refs/main").read_text()
        return [path.relative_to(snapshot).as_posix() for path in snapshot.rglob("*")]


def _choose(repo: str, models: list[str], wanted: str) -> str:
    if wanted in models:
        return wanted
    for word in [wanted.lower()] if wanted else ("", *QUANTISATIONS):
        if len(found := [file for file in models if re.search(rf"(?<![a-z]){re.escape(word)}", file.lower())]) == 1:
            return found[0]
    raise UserError(f"name one file of {repo}, as hf:{repo}:FILE. Its GGUF files: {', '.join(models) or 'none'}")


def _failures() -> tuple[type[Exception], ...]:
    from huggingface_hub.errors import HfHubHTTPError

    # The HTTP client's own base error, whichever client this release of the library uses.
    return (OSError, ValueError, *HfHubHTTPError.__bases__)


def _unfetchable(repo: str, error: Exception) -> UserError:
    return UserError(
        f"cannot fetch {repo} from the Hub ({type(error).__name__}). Check its name, your network and `hf auth login`."
    )
