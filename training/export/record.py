"""export.json: what an export was made from, what it holds, and how it fared in its check."""

from pathlib import Path

import msgspec

from python_vibe import __version__
from python_vibe.files import recover_dir
from training.recipe import Recipe
from training.records import read_record

RECORD = "export.json"
# Stands for a base model's path, which an export must not hold.
LOCAL = "a local folder"


class Check(msgspec.Struct, kw_only=True):
    """Figures only: none of the text that they were measured on."""

    held_out: bool  # False if the run had no such rows, and a built-in conversation took their place
    awkward_tokens: int  # that both tokenizers agreed on
    positions: int
    agreement: float  # the share of positions where the file's likeliest token is the adapter's
    divergence: float  # mean Kullback-Leibler divergence of the file from the adapter, in nats
    # The share of the adapter's update that the file's weights hold. None if rounding hides so small a change.
    adapter_effect: float | None

    def __str__(self) -> str:
        effect = "is too small to measure" if self.adapter_effect is None else f"is {self.adapter_effect:.0%} present"
        return (
            f"the same {self.awkward_tokens} token ids on awkward text; the same next token at {self.agreement:.1%} "
            f"of {self.positions} positions in {'held-out' if self.held_out else 'built-in'} rows "
            f"(KL divergence {self.divergence:.4f}); the adapter's update {effect}"
        )


class Export(msgspec.Struct, kw_only=True):
    version: int = 1
    file: str
    quant: str
    tensor_types: dict[str, int]  # how many tensors have each type
    base_model: str  # a Hub id, or LOCAL
    base_revision: str | None
    onto: str | None  # of a QLoRA run
    adapter_sha256: str
    inputs: str  # a hash of all that the run contributed
    files: dict[str, str]  # the SHA-256 of every file written, by its path in the folder
    check: Check
    python_vibe: str = __version__


def read_export(folder: Path) -> Export | None:
    recover_dir(folder)
    return read_record(folder / RECORD, Export)


def gguf_name(recipe: Recipe, quant: str) -> str:
    return f"{recipe.name.replace(' ', '-')}-{quant}.gguf"
