"""Settings that torch's libraries read once, so they must be made before torch is imported."""

import os

SETTINGS = {
    # OpenMP's threads wait by spinning for milliseconds. Beside a busy process, that spends the time slice
    # that the awaited thread needs. These make GNU's and LLVM's or Intel's runtime sleep soon.
    "GOMP_SPINCOUNT": "3000",
    "KMP_BLOCKTIME": "1",
    # oneDNN keeps a compiled kernel of some 400 kB for each shape, and rows of every length bring new shapes.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "256",
    "LRU_CACHE_CAPACITY": "64",
}
# `accelerate launch` passes its saved settings in these, and TRL's trainer obeys them over its own arguments.
# The recipe decides how a step is computed: a float16 loss scaler would fail on gradients that it never scaled.
LAUNCHER_SETTINGS = (
    "ACCELERATE_MIXED_PRECISION",
    "ACCELERATE_GRADIENT_ACCUMULATION_STEPS",
    "ACCELERATE_DYNAMO_BACKEND",
    "ACCELERATE_USE_DEEPSPEED",
    "ACCELERATE_USE_FSDP",
    "ACCELERATE_USE_MEGATRON_LM",
    "ACCELERATE_USE_PARALLELISM_CONFIG",
)


def tune_process() -> None:
    """The user's own values of `SETTINGS` win."""
    for name, value in SETTINGS.items():
        os.environ.setdefault(name, value)
    for name in LAUNCHER_SETTINGS:
        os.environ.pop(name, None)
