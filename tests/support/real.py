"""Real components: in CI a missing one fails its test, elsewhere it skips."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

REPO = Path(__file__).parents[2]
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason, allow_module_level=True)


def need_module(name):
    if find_spec(name) is None:
        missing(f"{name} is not installed")


def need_program(name):
    return shutil.which(name) or missing(f"{name} is not on PATH")


def smol_folder():
    from python_vibe.errors import UserError
    from training.base_model import fetch

    try:
        return fetch(SMOL)
    except UserError as error:
        missing(str(error))


def public_samples(folder):
    """Public data kept beside the checkout. It is optional everywhere."""
    path = REPO.parent / "shared" / folder
    if not path.exists():
        pytest.skip(f"no public samples at ../shared/{folder}")
    return path


def need_sandbox():
    from python_vibe.safety import sandbox

    if not sandbox.available():
        missing("no sandbox works here")
