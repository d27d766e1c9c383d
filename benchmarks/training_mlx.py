"""Our MLX back end beside stock mlx_lm.lora, on a tiny 4-bit qwen2: python -m benchmarks.training_mlx

Both run as commands, on the same rows with the same LoRA, and report the time of their own steps. Each row has one
assistant turn, so that --mask-prompt supervises what we do. A short run of each first compiles MLX's kernels.
"""

import json
import random
import sys
import tempfile
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from benchmarks.measure import Measured, measure, print_table
from python_vibe.console import Parser, positive
from tests.support.tiny_mlx import save_tiny_4bit
from training.manifest import read_manifest

BATCH = 8
RANK = 16
ANSWER_TOKENS = 66
OWN_TOKENS = (150, 450)
# The stock command, with a clock around its training loop.
STOCK = """
import time
from mlx_lm import lora

def timed(*args, loop=lora.train, **options):
    started = time.perf_counter()
    loop(*args, **options)
    print("\\n", time.perf_counter() - started)

lora.train = timed
lora.main()
"""


def write_rows(folder: Path, count: int, shared: int, own: tuple[int, int] = OWN_TOKENS) -> Path:
    """The tiny tokenizer makes a token of each digit."""
    generator = random.Random(0)

    def digits(length: int) -> str:
        return "".join(generator.choices("0123456789", k=length))

    opening = [{"role": "system", "content": digits(shared)}] if shared else []
    folder.mkdir()
    with (folder / "train.jsonl").open("w") as file:
        for _ in range(count):
            question = {"role": "user", "content": digits(generator.randint(*own) - ANSWER_TOKENS)}
            answer = {"role": "assistant", "content": digits(ANSWER_TOKENS)}
            print(json.dumps({"messages": [*opening, question, answer]}), file=file)
    return folder


def ours(model: Path, data: Path, steps: int) -> tuple[float, Measured]:
    recipe, out = data / "recipe.toml", Path(tempfile.mkdtemp(dir=data))
    recipe.write_text(f'base_model = {json.dumps(str(model))}\nbackend = "mlx"\nlora.rank = {RANK}\n')
    command = [sys.executable, "-m", "training.train", str(recipe), "--data", str(data), "--out", str(out)]
    measured = measure([*command, "--set", f"train.batch_size={BATCH}"])
    return read_manifest(out).seconds, measured


def stock(model: Path, data: Path, steps: int, batch: int) -> tuple[float, Measured]:
    settings = {
        "model": str(model),
        "train": True,
        "data": str(data),
        "adapter_path": tempfile.mkdtemp(dir=data),
        "mask_prompt": True,
        "num_layers": -1,
        "optimizer": "adamw",
        "batch_size": batch,
        "grad_accumulation_steps": BATCH // batch,
        "iters": steps * BATCH // batch,
        "lora_parameters": {"rank": RANK, "scale": 2.0, "dropout": 0.0},
    }
    (data / "stock.yaml").write_text(json.dumps(settings))
    measured = measure([sys.executable, "-c", STOCK, "--config", str(data / "stock.yaml")])
    return float(measured.output.split()[-1]), measured


def main() -> None:
    parser = Parser(description=__doc__, example="python -m benchmarks.training_mlx --steps 4 --shared 300")
    parser.add_argument("--steps", type=positive, default=1, help=f"timed steps of {BATCH} rows")
    parser.add_argument("--shared", type=int, nargs="+", default=[300, 0], help="lengths of the shared opening")
    parser.add_argument("--stock-batch", type=int, nargs="+", default=[1, BATCH], choices=[1, 2, 4, BATCH])
    args = parser.parse_args()
    trainers = {f"mlx_lm.lora, batch {size} x {BATCH // size}": partial(stock, batch=size) for size in args.stock_batch}
    table = []
    with tempfile.TemporaryDirectory() as scratch:
        with redirect_stdout(sys.stderr):
            model, _ = save_tiny_4bit(Path(scratch))
        first = write_rows(Path(scratch, "first"), BATCH, 0, (ANSWER_TOKENS + 1, ANSWER_TOKENS + 9))
        stock(model, first, 1, args.stock_batch[0])
        ours(model, first, 1)
        for shared in args.shared:
            rows = write_rows(Path(scratch, str(shared)), args.steps * BATCH, shared)
            fastest = float("inf")
            for name, train in (*trainers.items(), ("python-vibe", ours)):
                seconds, whole = train(model, rows, args.steps)
                ratio = f"{fastest / seconds:.2f}x" if train is ours else ""
                fastest = min(fastest, seconds)
                speed = args.steps * BATCH * (ANSWER_TOKENS + 1) / seconds
                table.append((shared, name, f"{whole.seconds:.1f}", f"{speed:.0f}", f"{whole.peak_mb:.0f}", ratio))
    print_table(("shared tokens", "trainer", "command, s", "supervised tokens/s", "peak MB", "speed-up"), table)


if __name__ == "__main__":
    main()
