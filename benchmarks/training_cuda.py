"""The CUDA tests, then training speed and GPU memory beside TRL, with no network: python -m benchmarks.training_cuda"""

import argparse
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import torch
from msgspec.structs import replace

from benchmarks.measure import print_table
from benchmarks.training import HEADER, add_row_options, fastest, prepare, run, table_row
from benchmarks.training_contender import Job, Setting
from python_vibe.console import Parser, exit_status, say
from python_vibe.errors import UserError, require
from tests.support.tiny import tiny_model, tiny_tokenizer
from training.train.hardware import cuda_precision

TESTS = Path(__file__).parents[1] / "tests" / "cuda"
WARM_UP = 4
QWEN_HALF_BILLION = {
    "num_hidden_layers": 24,
    "hidden_size": 896,
    "intermediate_size": 4864,
    "num_attention_heads": 14,
    "num_key_value_heads": 2,
    "head_dim": 64,
    "vocab_size": 151936,
    "max_position_embeddings": 32768,
    "initializer_range": 0.02,
}


def save_random_model(folder: Path) -> Path:
    with torch.device("cuda"):
        tiny_model("qwen2", **QWEN_HALF_BILLION).bfloat16().save_pretrained(folder)
    torch.cuda.empty_cache()
    tiny_tokenizer().save_pretrained(folder)
    return folder


def trl_settings(size: int, compiled: bool) -> list[Setting]:
    """Liger comes last, because it patches transformers for the rest of the process."""
    attentions = ["sdpa", "flex_attention", *["flash_attention_2"] * bool(find_spec("flash_attn"))]
    options = ["torch_compile"] * compiled + ["use_liger_kernel"] * bool(find_spec("liger_kernel"))
    return [
        Setting(size // 2),
        Setting(size),
        *(Setting(size, attention, ("padding_free",)) for attention in attentions),
        *(Setting(size, options=(option,)) for option in options),
    ]


def compare(rows: str, job: Job, compiled: bool) -> list[list[str]]:
    jobs = [replace(job, quantisation=quantisation) for quantisation in ("nf4", "none")]
    ours = run([replace(jobs[0], checkpointing=True), *jobs])
    settings = trl_settings(job.rows_a_step, compiled)
    trl = run([replace(each, setting=setting) for setting in settings for each in jobs])
    return [
        table_row(rows, side, fastest(other for other in trl if other.job.quantisation == side.job.quantisation))
        for side in ours
    ]


def benchmark(args: argparse.Namespace, scratch: Path) -> None:
    model, precision = save_random_model(scratch / "model"), cuda_precision(torch.cuda.get_device_capability())
    table = []
    for number, rows in enumerate([*args.rows, *args.data]):
        say(f"Rows: {rows}")
        job = prepare(rows, model, args.steps, WARM_UP, scratch / str(number))
        table += compare(rows, replace(job, precision=precision), args.compile)
    print_table(HEADER, table)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")


def main() -> int:
    parser = Parser(description=__doc__, example="python -m benchmarks.training_cuda --rows shared")
    add_row_options(parser, steps=12)
    parser.add_argument("--compile", action="store_true", help="try TRL with torch.compile too, which takes minutes")
    args = parser.parse_args()
    if not torch.cuda.is_available():
        raise UserError("torch finds no CUDA device. For the CPU, run: python -m benchmarks.training")
    require("cuda", "bitsandbytes")
    if status := subprocess.run([sys.executable, "-m", "pytest", "-q", TESTS], check=False).returncode:
        return status
    with tempfile.TemporaryDirectory() as scratch:
        benchmark(args, Path(scratch))
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
