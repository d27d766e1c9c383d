"""Other people's tools, each installed in an environment of its own on first use."""

import subprocess
import sys
from pathlib import Path

from benchmarks.measure import REPO
from python_vibe.console import say

PEERS = {
    "dataclaw": "dataclaw==0.4.2",
    "teich": "teich==0.3.6",
    "py-harness": "py-harness-cli==0.3.1",
    "aider": "aider-chat==0.86.2",
}


def peer(program: str) -> Path:
    venv = REPO / ".tools" / program
    if not (venv / "bin" / program).exists():
        say(f"Installing {PEERS[program]} in {venv}")
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "--quiet", PEERS[program]], check=True)
    return venv / "bin" / program
