"""The device that a back end would train on, with a rough idea of its speed."""

import os
import platform
import subprocess
import sys
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from python_vibe.errors import UserError, require
from python_vibe.installation import install_advice
from training.recipe import Recipe

# Sustained operations a second while training. The CPU figures and CUDA's bfloat16 (on an H100) are
# measured; the others are guesses from data sheets.
TORCH_CORE_SPEED = {"bfloat16": 130e9, "float32": 70e9}
MLX_CPU_SPEED = 2e9
CUDA_UNIT_SPEED = {"bfloat16": 300e9, "float16": 200e9, "float32": 80e9}
APPLE_SPEED = {"Ultra": 14e12, "Max": 8e12, "Pro": 4e12, "": 2e12}
# What only a back end can tell: a modest card's multiprocessors, and the share of a Mac's memory that its GPU may use.
GUESSED_CUDA_UNITS = 20
GUESSED_METAL_SHARE = 2 / 3
# On a CPU, passes of up to this many tokens run side by side, one a core. Longer ones take turns, to bound memory.
WORKER_TOKENS = 1024
# Casting an MLX base would round the scales of its quantised weights.
AS_STORED = "precision as stored"
TORCH_MODULES = ("torch", "trl", "peft")
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


@dataclass(frozen=True)
class Hardware:
    kind: Literal["cpu", "cuda", "metal"]
    name: str
    memory: float
    speed: float
    precision: str
    workers: int = 1


def has_cuda() -> bool:
    if sys.platform == "darwin" or find_spec("torch") is None:
        return False
    import torch

    return torch.cuda.is_available()


def cpu_has_bfloat16() -> bool:
    """With instructions of its own, bfloat16 is twice as fast as float32. Without, it is several times slower."""
    import torch

    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def detect(recipe: Recipe, stored: str = "float32") -> Hardware:
    """`stored` is the type of the base model's files."""
    hardware = _for_mlx() if recipe.backend == "mlx" else _for_torch(recipe.train.precision, stored)
    return hardware if recipe.train.precision == "auto" else replace(hardware, precision=recipe.train.precision)


def foresee(recipe: Recipe) -> Hardware:
    """What `detect` should find once the recipe's back end is installed."""
    import psutil

    if recipe.backend == "mlx":
        if (sys.platform, platform.machine()) != ("darwin", "arm64"):
            raise UserError("MLX trains on Apple Silicon.")
        return Hardware("metal", "Apple Silicon", GUESSED_METAL_SHARE * host_memory(), APPLE_SPEED[""], AS_STORED)
    cores = psutil.cpu_count(logical=False) or 1
    speed = cores * TORCH_CORE_SPEED["float32"]
    return _nvidia_card() or Hardware("cpu", "CPU", host_memory(), speed, "float32", cores)


def _nvidia_card() -> Hardware | None:
    query = ["nvidia-smi", "--query-gpu=name,memory.total,compute_cap", "--format=csv,noheader,nounits"]
    try:
        cards = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout
        name, mebibytes, capability = cards.partition("\n")[0].rsplit(",", 2)
        major, minor = map(int, capability.split("."))
        best = cuda_precision((major, minor))
        return Hardware("cuda", name, int(mebibytes) * 2**20, GUESSED_CUDA_UNITS * CUDA_UNIT_SPEED[best], best)
    except (OSError, subprocess.SubprocessError, ValueError):
        return None


def accelerator() -> Hardware | None:
    """The GPU that torch or MLX can use, if there is one."""
    if has_cuda():
        return _for_torch("auto", "float32")
    found = _for_mlx() if find_spec("mlx_lm") else None
    return found if found and found.kind == "metal" else None


def cuda_precision(capability: tuple[int, int]) -> str:
    """bfloat16 came with Ampere, and fast float16 with Volta."""
    return "bfloat16" if capability >= (8, 0) else "float16" if capability >= (7, 0) else "float32"


def _for_torch(wanted: str, stored: str) -> Hardware:
    require("train", *TORCH_MODULES)
    import torch

    if not has_cuda():
        threads = torch.get_num_threads()
        name = f"CPU, {threads} thread{'s' * (threads > 1)}"
        # A float32 base is not rounded to it unasked.
        best = "bfloat16" if stored == "bfloat16" and cpu_has_bfloat16() else "float32"
        return Hardware("cpu", name, host_memory(), threads * TORCH_CORE_SPEED[best], best, threads)
    card = torch.cuda.get_device_properties(torch.cuda.current_device())
    best = cuda_precision((card.major, card.minor))
    if wanted == "bfloat16" != best:
        raise UserError(f"the {card.name} has no bfloat16. Use --set train.precision=auto")
    speed = card.multi_processor_count * CUDA_UNIT_SPEED.get(wanted, CUDA_UNIT_SPEED[best])
    return Hardware("cuda", card.name, card.total_memory, speed, best)


def _for_mlx() -> Hardware:
    if find_spec("mlx_lm") is None:
        raise UserError(
            "mlx-lm is not installed. Except on Apple Silicon, use python-vibe-0.5b (CUDA) or demo (any CPU). "
            + install_advice("mlx")
        )
    import mlx.core as mx

    if not mx.metal.is_available():
        return Hardware("cpu", "CPU with MLX", host_memory(), MLX_CPU_SPEED, "float32")
    chip = mx.device_info()
    speed = next(speed for grade, speed in APPLE_SPEED.items() if grade in chip["device_name"])
    return Hardware("metal", chip["device_name"], chip["max_recommended_working_set_size"], speed, AS_STORED)


def host_memory() -> float:
    """What each process on this machine can have."""
    import psutil

    total = psutil.virtual_memory().total
    if CONTAINER_LIMIT.is_file() and (limit := CONTAINER_LIMIT.read_text().strip()).isdecimal():
        total = min(total, int(limit))
    return total / int(os.environ.get("LOCAL_WORLD_SIZE", 1))
