"""Finding a base model's files and its tokenizer."""

from pathlib import Path
from typing import Any

from python_vibe.errors import UserError, require

TEXT_FILES = ["*.json", "*.jinja", "merges.txt"]


def fetch(name: str, revision: str | None = None, *, weights: bool = True) -> Path:
    """The folder of a model named by a path or a Hub id, downloaded if need be."""
    if Path(name).expanduser().is_dir():
        return Path(name).expanduser()
    require("train", "huggingface_hub")
    from huggingface_hub import snapshot_download

    patterns = TEXT_FILES + (["*.safetensors"] if weights else [])
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=patterns, ignore_patterns=["*/*"]))
    except (OSError, ValueError) as error:
        raise UserError(
            f"cannot fetch the model {name} ({type(error).__name__}). "
            "Check its name, your network and `hf auth login`, or set base_model to a local folder."
        ) from None


def load_tokenizer(folder: Path) -> Any:
    """The tokenizer exactly as tokenizer.json defines it.

    AutoTokenizer rebuilds some from a class and drops steps (SmolLM2's digit splitting), which llama.cpp keeps.
    """
    require("train", "transformers")
    from transformers import PreTrainedTokenizerFast

    if not (folder / "tokenizer.json").is_file():
        raise UserError(f"{folder} has no tokenizer.json. Name a model in the Hugging Face layout.")
    tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
    if not tokenizer.chat_template:
        raise UserError(f"{folder} has no chat template. Use the model's Instruct version.")
    return tokenizer
