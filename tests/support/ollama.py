"""A real Ollama server on a free loopback port, with its own home and model folder."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager

from tests.support.real import need_program


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def ollama_server(folder):
    """Yields the environment in which `ollama` and the runner talk to this server."""
    port = free_port()
    settings = {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_MODELS": str(folder / "models"), "OLLAMA_NO_CLOUD": "1"}
    environment = os.environ | settings | {"HOME": str(folder)}
    with open(folder / "ollama.log", "w") as log:
        server = subprocess.Popen([need_program("ollama"), "serve"], env=environment, stdout=log, stderr=log)
    try:
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert server.poll() is None, (folder / "ollama.log").read_text()
            time.sleep(0.05)
        yield environment
    finally:
        server.terminate()
        server.wait()
