"""Start `python-vibe serve`, ask it for so many streamed replies, and stop it: REQUESTS [ITS OPTIONS]"""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from python_vibe.engines.endpoint import Endpoint
from tests.support.ollama import free_port

BODY = {"messages": [{"role": "user", "content": "What does this function return? " * 200}], "stream": True}


@contextmanager
def served(options: Sequence[str], env: Mapping[str, str] | None = None) -> Iterator[str]:
    """Yields the server's address."""
    port = free_port()
    with subprocess.Popen(
        [sys.executable, "-m", "python_vibe", "serve", f"--port={port}", *options], env=env
    ) as server:
        try:
            while server.poll() is None and not _listening(port):
                time.sleep(0.01)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


if __name__ == "__main__":
    with served(sys.argv[2:]) as url:
        for number in range(int(sys.argv[1])):
            print(number, len(list(Endpoint(url, hint="").events("/chat/completions", BODY))), flush=True)
