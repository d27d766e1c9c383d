"""Converting an adapter between peft's layout and mlx-lm's: python -m training.train.convert"""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from python_vibe.console import Parser, exit_status, print_json
from python_vibe.errors import UserError, require
from python_vibe.files import atomic_dir

if TYPE_CHECKING:
    from training.train.adapter import Adapter


def convert(source: Path, out: Path, base_model: str | None = None) -> str:
    """Write the adapter in the other layout, and return that layout's name."""
    require("train", "torch", "safetensors")
    from training.train.adapter import MLX_WEIGHTS, write_mlx, write_peft

    if out.is_dir() and any(out.iterdir()):
        raise UserError(f"{out} already holds files. Name a new or empty folder.")
    from_mlx = (source / MLX_WEIGHTS).is_file()
    adapter = _read(source, from_mlx, base_model)
    with atomic_dir(out, marker=MLX_WEIGHTS) as draft:
        (write_peft if from_mlx else write_mlx)(adapter, draft)
    return "peft" if from_mlx else "mlx"


def _read(folder: Path, is_mlx: bool, base_model: str | None) -> "Adapter":
    from training.export.weights import Tensors, read_json
    from training.train.adapter import CONFIG, MLX_WEIGHTS, PEFT_WEIGHTS, Adapter, from_mlx, is_plain

    stored = Tensors(folder, MLX_WEIGHTS if is_mlx else PEFT_WEIGHTS)
    tensors = {name: stored[name].float().numpy() for name in stored.shapes}
    weights = from_mlx(tensors) if is_mlx else tensors
    config = read_json(folder / CONFIG)
    varies = config.get("rank_pattern") or config.get("alpha_pattern")
    if varies or len(weights) != len(tensors) or not all(map(is_plain, weights)):
        raise UserError(f"{folder} is not plain LoRA on the layers' linear modules, so it has no counterpart.")
    try:
        rank, scale, base = _mlx_settings(config) if is_mlx else _peft_settings(config)
    except KeyError as missing:
        raise UserError(f"{folder / CONFIG} has no {missing}. Name a folder written by peft or mlx-lm.") from None
    return Adapter(weights, rank, scale, base_model or base)


def _mlx_settings(config: dict[str, Any]) -> tuple[int, float, str]:
    return config["lora_parameters"]["rank"], config["lora_parameters"]["scale"], config.get("model", "")


def _peft_settings(config: dict[str, Any]) -> tuple[int, float, str]:
    rank = config["r"]
    scale = config["lora_alpha"] / (math.sqrt(rank) if config.get("use_rslora") else rank)
    return rank, scale, config["base_model_name_or_path"]


def main(argv: list[str] | None = None) -> int:
    parser = Parser(
        prog="python -m training.train.convert",
        description="Convert a peft adapter for mlx-lm, or an mlx-lm adapter for peft.",
        example="python -m training.train.convert adapters/python-vibe-0.5b --out adapters/python-vibe-0.5b/mlx",
    )
    parser.add_argument("adapter", type=Path, metavar="ADAPTER_DIR")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    parser.add_argument("--base-model", metavar="NAME", help="the base to name in the result (default: the same)")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    args = parser.parse_args(argv)
    layout = convert(args.adapter, args.out, args.base_model)
    if args.json:
        print_json({"adapter": args.out, "layout": layout})
    else:
        print(f"Wrote the {layout} adapter to {args.out}")
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
