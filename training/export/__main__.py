"""Merge an adapter into its base model, write a GGUF file with a Modelfile for Ollama, and check the result."""

import shlex
import sys
from pathlib import Path

import msgspec

from python_vibe.console import Parser, exit_status, print_json, working
from training.export import ollama
from training.export.folder import ONTO, QUANTS, current_export, export


def main(argv: list[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    if args.ollama is not None:
        ollama.check_ready(args.ollama)
    out = args.out or args.adapter / "export"
    wanted = (args.adapter, out, args.quant, args.onto, args.extras)
    with working("exporting"):
        current = current_export(*wanted)
        record = current or export(*wanted)
    file = out / record.file
    size = file.stat().st_size
    if not args.json:
        types = ", ".join(f"{count} {name}" for name, count in record.tensor_types.items())
        print(f"{'Up to date:' if current else 'Wrote'} {file} ({size / 1e6:.0f} MB; tensors: {types})")
        print(*(f"Also: {out / name}\n" for name in ("Modelfile", *args.extras)), sep="", end="")
        print(f"Checked against the adapter: {record.check}.")
    if args.ollama:
        ollama.create(args.ollama, out)
    if args.json:
        result = {"status": "up_to_date" if current else "exported", "gguf": file, "modelfile": out / "Modelfile"}
        print_json(result | {"bytes": size, "ollama": args.ollama} | msgspec.to_builtins(record))
    else:
        model = f"ollama:{args.ollama}" if args.ollama else str(out)
        print(f"Try it: python-vibe chat --model {shlex.quote(model)}")
    return 0


def _parser() -> Parser:
    parser = Parser(
        prog="python -m training.export",
        description=__doc__,
        example="python -m training.export adapters/demo --quant q8_0 --ollama python-vibe",
    )
    add = parser.add_argument
    add("adapter", type=Path, metavar="ADAPTER_DIR", help="a finished run, or an adapter from peft or mlx-lm")
    add("--out", type=Path, metavar="DIR", help="default: ADAPTER_DIR/export")
    add("--quant", type=str.lower, choices=QUANTS, help="default: q8_0 up to 3.5B parameters, then q4_k_m")
    add("--onto", choices=ONTO, help=f"for QLoRA: merge onto the 4-bit weights or the originals (default: {ONTO[0]})")
    for flag, name, what in (("--safetensors", "merged", "merged safetensors"), ("--lora-gguf", "lora", "a LoRA GGUF")):
        add(flag, dest="extras", action="append_const", const=name, default=[], help=f"also write {what} in DIR/{name}")
    add("--ollama", metavar="NAME", help="then run `ollama create NAME`")
    add("--json", action="store_true", help="print the result as JSON")
    return parser


if __name__ == "__main__":
    sys.exit(exit_status(main))
