"""The HTTP side: one thread for each connection, and one for the engine, which takes requests in turn."""

import json
import select
import socket
import socketserver
import sys
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any

from python_vibe.engines.base import Engine, OnText, Reply, Request
from python_vibe.errors import UserError
from python_vibe.server import routes
from python_vibe.server.access import check_binding, check_key, check_source
from python_vibe.server.errors import ApiError, from_engine, invalid

MAX_BODY_BYTES = 4 * 2**20
# Requests for a reply that are held at once, the one being answered included.
MAX_WAITING = 128
# How long a client may keep us waiting, whether sending or reading.
CLIENT_SECONDS = 60
METHODS = {"/health": "GET", "/v1/models": "GET", "/v1/chat/completions": "POST", "/v1/python-vibe": "POST"}


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    # On Windows this option would let a second server take the same port.
    allow_reuse_address = sys.platform != "win32"
    request_queue_size = MAX_WAITING

    def __init__(self, engine: Engine, host: str, port: int, key: str | None) -> None:
        check_binding(host, key)
        self.engine, self.host, self.key = engine, host, (key or "").strip()
        self.closing = False
        self.worker = ThreadPoolExecutor(1)
        self.places = threading.Semaphore(MAX_WAITING)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except (OSError, OverflowError) as error:
            raise UserError(
                f"cannot listen on {host} port {port} ({error}). Choose another --host or --port."
            ) from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_address[1]}"

    def server_close(self) -> None:
        """Return only when the engine is idle, so that it is safe to close."""
        self.closing = True
        super().server_close()
        self.worker.shutdown(cancel_futures=True)


class _Watched:
    """An engine that gives up a reply as soon as `check` raises."""

    def __init__(self, engine: Engine, check: Callable[[], None]) -> None:
        self.name, self.context_size, self.tuned = engine.name, engine.context_size, engine.tuned
        self.resample, self.notes = engine.resample, engine.notes
        self._engine, self._check = engine, check

    def generate(self, request: Request, on_text: OnText | None = None) -> Reply:
        def watch(text: str) -> None:
            self._check()
            if on_text:
                on_text(text)

        self._check()
        return self._engine.generate(request, watch)

    def count_tokens(self, text: str) -> int:
        return self._engine.count_tokens(text)

    def close(self) -> None:
        """The server's owner closes the engine."""


class _Handler(BaseHTTPRequestHandler):
    """Answers one request and closes the connection, which also marks the end of a stream."""

    server: Server
    protocol_version = "HTTP/1.1"
    timeout = CLIENT_SECONDS
    disable_nagle_algorithm = True
    _streaming = False

    def handle(self) -> None:
        with suppress(ConnectionError, TimeoutError, CancelledError):
            self.handle_one_request()
            self._drain()

    def do_GET(self) -> None:
        try:
            answer = self._answer()
        except (ApiError, UserError) as error:
            refusal = error if isinstance(error, ApiError) else from_engine(error)
            self._finish(refusal.status, refusal.body)
        else:
            self._finish(200, answer)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are private, and are not logged."""

    def _answer(self) -> routes.Json | None:
        check_source(self.headers, self.server.host)
        path = self.path.partition("?")[0].rstrip("/")
        if path != "/health":
            check_key(self.headers, self.server.key)
        if path not in METHODS:
            raise ApiError(404, "not_found", f"No such route. This server has: {', '.join(METHODS)}")
        if self.command != METHODS[path]:
            raise ApiError(405, "wrong_method", f"Call {path} with {METHODS[path]}.")
        if self.command == "GET":
            return {"status": "ok"} if path == "/health" else routes.models(self.server.engine)
        if not self.server.places.acquire(blocking=False):
            raise ApiError(429, "too_many_requests", f"{MAX_WAITING} requests are waiting already. Try again later.")
        try:
            return self._generate(path)
        finally:
            self.server.places.release()

    def _generate(self, path: str) -> routes.Json | None:
        engine, data = _Watched(self.server.engine, self._check_wanted), self._body()
        self._check_wanted()
        if path == "/v1/python-vibe":
            return self.server.worker.submit(routes.draft, engine, data).result()
        return self.server.worker.submit(routes.chat, engine, data, self._emit).result()

    def _body(self) -> bytes:
        length = self.headers.get("Content-Length", "")
        if "Transfer-Encoding" in self.headers or not length:
            raise ApiError(411, "length_required", "Send the body with a Content-Length header.")
        if not length.isdecimal():
            raise invalid("Content-Length is not a number.")
        if len(length) > 12 or int(length) > MAX_BODY_BYTES:
            raise ApiError(413, "request_too_large", f"The body is over {MAX_BODY_BYTES // 2**20} MiB. Send less.")
        return self.rfile.read(int(length))

    def _check_wanted(self) -> None:
        readable, _, _ = select.select([self.connection], [], [], 0)
        if self.server.closing or (readable and not self.connection.recv(1, socket.MSG_PEEK)):
            raise ConnectionAbortedError

    def _emit(self, event: routes.Json) -> None:
        """The headers wait for the first event, so that an early error still gets its own status."""
        if not self._streaming:
            self._streaming = True
            self._send_head(200, {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"})
        self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    def _finish(self, status: int, body: routes.Json | None) -> None:
        if self._streaming:
            if body:
                self._emit(body)
            self.wfile.write(b"data: [DONE]\n\n")
        else:
            data = json.dumps(body).encode()
            self._send_head(status, {"Content-Type": "application/json", "Content-Length": str(len(data))})
            self.wfile.write(data)

    def _send_head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in (headers | {"Connection": "close", "X-Content-Type-Options": "nosniff"}).items():
            self.send_header(name, value)
        self.end_headers()

    def _drain(self) -> None:
        """Closing with a refused body unread would reset the connection before the client saw why."""
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_WR)
            self.connection.settimeout(1)
            left = 16 * MAX_BODY_BYTES
            while left > 0 and (data := self.connection.recv(2**16)):
                left -= len(data)
