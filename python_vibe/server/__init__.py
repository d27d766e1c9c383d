"""An OpenAI-compatible HTTP server around one engine. It reads no project and writes no file."""

from contextlib import suppress

from python_vibe.console import say
from python_vibe.engines.base import Engine
from python_vibe.server.access import KEY_VARIABLE, check_binding
from python_vibe.server.http import Server

__all__ = ["KEY_VARIABLE", "Server", "check_binding", "serve"]


def serve(engine: Engine, host: str, port: int, key: str | None) -> None:
    """Answer requests until interrupted."""
    with Server(engine, host, port, key) as server, suppress(KeyboardInterrupt):
        say(f"Serving {engine.name} at {server.url}/v1. Press Ctrl-C to stop.")
        server.serve_forever()
