"""Converting an adapter between peft's layout and mlx-lm's: python -m training.train.convert"""

import sys
from dataclasses import replace
from pathlib import Path

from python_vibe.console import Parser, exit_status, print_json
from python_vibe.errors import UserError, require
from python_vibe.files import atomic_dir


def convert(source: Path, out: Path, base_model: str | None = None) -> str:
    """Write the adapter in the other layout, and return that layout's name."""
    require("train", "gguf", "safetensors")
    from training.adapter import MLX_WEIGHTS, write_mlx, write_peft
    from training.export.lora import read_adapter

    if out.is_dir() and any(out.iterdir()):
        raise UserError(f"{out} already holds files. Name a new or empty folder.")
    from_mlx = (source / MLX_WEIGHTS).is_file()
    adapter = read_adapter(source)
    if base_model:
        adapter = replace(adapter, base_model=base_model, revision=None)
    with atomic_dir(out, marker=MLX_WEIGHTS) as draft:
        (write_peft if from_mlx else write_mlx)(adapter, draft)
    return "peft" if from_mlx else "mlx"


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
