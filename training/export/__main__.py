"""Merge an adapter into its base model, and write a GGUF file with a Modelfile for Ollama."""

import sys
from pathlib import Path

from python_vibe.console import Parser, exit_status, print_json
from training.export.folder import QUANTS, export


def main(argv: list[str] | None = None) -> int:
    parser = Parser(
        prog="python -m training.export",
        description=__doc__,
        example="python -m training.export adapters/demo --out adapters/demo/export",
    )
    parser.add_argument("adapter", type=Path, metavar="ADAPTER_DIR", help="the folder of a finished run")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: ADAPTER_DIR/export")
    parser.add_argument("--quant", type=str.lower, choices=QUANTS, help="default: q8_0 up to about 3B, then q4_k_m")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    args = parser.parse_args(argv)

    out = args.out or args.adapter / "export"
    record = export(args.adapter, out, args.quant)
    file = out / record.file
    size = file.stat().st_size
    if args.json:
        print_json({"gguf": file, "modelfile": out / "Modelfile", "quant": record.quant, "bytes": size})
    else:
        print(f"Wrote {file} ({size / 1e6:.0f} MB) and its Modelfile.")
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
