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


def tune_process() -> None:
    """The user's own settings win."""
    for name, value in SETTINGS.items():
        os.environ.setdefault(name, value)
