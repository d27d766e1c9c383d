"""Finding a base model's files and its tokenizer."""

import hashlib
import re
from pathlib import Path
from typing import Any

from python_vibe.errors import UserError, require
from python_vibe.files import DISK_FULL

TEXT_FILES = ["*.json", "*.jinja", "merges.txt"]
SAMPLE_BYTES = 2**20


def fetch(name: str, revision: str | None = None, *, weights: bool = True) -> Path:
    """The folder of a model named by a path or a Hub id, downloaded if need be."""
    if Path(name).expanduser().is_dir():
        return Path(name).expanduser()
    require("train", "huggingface_hub")
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import tqdm

    class Hidden(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": True})

    patterns = TEXT_FILES + (["*.safetensors"] if weights else [])
    try:
        bar = tqdm if weights and not has_weights(name, revision) else Hidden
        return Path(
            snapshot_download(name, revision=revision, allow_patterns=patterns, ignore_patterns=["*/*"], tqdm_class=bar)
        )
    except Exception as error:  # the HTTP library's errors differ between releases of huggingface_hub
        if isinstance(error, OSError) and error.errno in DISK_FULL:
            raise UserError(f"the disk is too full for {name}. Free some space, or point HF_HOME elsewhere.") from None
        raise UserError(
            f"cannot fetch the model {name} ({type(error).__name__}). "
            "Check its name, your network and `hf auth login`, or set base_model to a local folder."
        ) from None


def has_weights(name: str, revision: str | None = None) -> bool:
    """Whether the model's weights are on this machine, all of their shards."""
    if Path(name).expanduser().is_dir():
        return True
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json", revision=revision)
    files = sorted(Path(config).parent.glob("*.safetensors")) if isinstance(config, str) else []
    shards = [int(found[1]) for file in files if (found := re.search(r"-of-(\d+)$", file.stem))]
    return bool(files) and len(shards) >= max(shards, default=0)


def base_hash(folder: Path) -> str:
    """Stands in for the revision of a local base. Of each large file, only the size and the two ends count."""
    digest = hashlib.sha256()
    for path in sorted(path for pattern in ("*.json", "*.jinja", "*.safetensors") for path in folder.glob(pattern)):
        size = path.stat().st_size
        with path.open("rb") as file:
            digest.update(f"{path.name} {size}".encode() + file.read(SAMPLE_BYTES))
            file.seek(max(size - SAMPLE_BYTES, 0))
            digest.update(file.read())
    return digest.hexdigest()


def load_tokenizer(folder: Path) -> Any:
    """The tokenizer exactly as tokenizer.json defines it.

    AutoTokenizer rebuilds some from a class and drops steps (SmolLM2's digit splitting), which llama.cpp keeps.
    """
    require("train", "transformers")
    from transformers import PreTrainedTokenizerFast

    if not (folder / "tokenizer.json").is_file():
        raise UserError(f"{folder} has no tokenizer.json. Name a model in the Hugging Face layout.")
    try:
        tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
    except Exception as error:  # the tokenizers library raises a bare Exception
        reason = str(error).strip().partition("\n")[0]
        raise UserError(f"cannot load the tokenizer in {folder} ({reason}). Download the model again.") from None
    if not tokenizer.chat_template:
        raise UserError(f"{folder} has no chat template. Use the model's Instruct version.")
    return tokenizer
