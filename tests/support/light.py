"""Running a command as the install with no extras would."""

import os
import subprocess
import sys

WITHOUT_EXTRAS = """
import runpy, sys
extras = '''accelerate bitsandbytes datasets ddgs gguf huggingface_hub jinja2 llama_cpp mlx mlx_lm numpy peft pytest
    safetensors threadpoolctl tokenizers torch transformers trl'''
sys.modules.update(dict.fromkeys(extras.split()))
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


def run_light(packages, module, *arguments):
    """`python -m MODULE`, with python-vibe taken from the folder `packages`."""
    argv = [sys.executable, "-c", WITHOUT_EXTRAS, module, *map(str, arguments)]
    return subprocess.run(argv, env=os.environ | {"PYTHONPATH": str(packages)}, capture_output=True, text=True)
