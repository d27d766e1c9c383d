import os
import signal
from pathlib import Path

import pytest

from tests.support.ollama import ollama_server
from tests.support.tiny import save_tiny

# Downloaded models outlive the scratch home below.
os.environ.setdefault("HF_HUB_CACHE", str(Path(os.environ.get("HF_HOME", Path.home() / ".cache/huggingface")) / "hub"))
# A shell's background job ignores Ctrl-C, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    """No test sees the real home folder, so none can read the user's logs, settings or history."""
    home = tmp_path_factory.mktemp("home")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    for name in (
        *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "APPDATA", "LOCALAPPDATA", "HF_HOME", "HF_TOKEN"),
        *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "PYTHON_VIBE_MODEL", "PYTHON_VIBE_STATE"),
    ):
        monkeypatch.delenv(name, raising=False)
    return home


@pytest.fixture(scope="session")
def tiny_qwen(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("tiny-qwen2"), "qwen2")


@pytest.fixture(scope="session")
def tiny_llama(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("tiny-llama"), "llama", tie_word_embeddings=False)


@pytest.fixture(scope="session")
def ollama(tmp_path_factory):
    with ollama_server(tmp_path_factory.mktemp("ollama")) as environment:
        yield environment
