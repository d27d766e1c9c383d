"""Talking to a model server with the standard library, which starts fast and needs no install."""

import json
import re
import select
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPException, HTTPResponse
from ipaddress import ip_address
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener

import msgspec

from python_vibe.errors import UsageError, UserError
from python_vibe.formats.context import ContextError

# A large model on a CPU can take minutes to load and to read a prompt before it sends anything.
REPLY_SECONDS = 1800
LOOK_UP_SECONDS = 20
MAX_MESSAGE_BYTES = 8 << 20
MAX_STREAM_BYTES = 64 << 20
LULL_SECONDS = 0.01
LINGER_SECONDS = 1
# The pause before each new try after a 429 or a 5xx, unless the server names one.
RETRY_SECONDS = (0.5, 1, 2, 4)
# A rate limit is mostly by the minute, so its pauses are this many times longer.
RATE_LIMIT_FACTOR = 8
MAX_RETRY_SECONDS = 120
# Errors that come with such a status, but that waiting does not cure.
_LASTING = re.compile(r"insufficient_quota|token repeat limit|context (?:length|size|window)")


class ServerError(UserError):
    """The server could not be reached, or broke off."""


class Rejected(ServerError):
    """The server answered with an error."""

    def __init__(self, url: str, code: int, detail: str, body: str = "") -> None:
        super().__init__(f"{url} answered {code}: {detail}")
        self.code, self.body = code, body


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would carry the key and the prompt to a host that the user did not name."""

    def redirect_request(self, *_: Any) -> None:
        return None


class Endpoint:
    def __init__(self, url: str, *, hint: str, key: str | None = None) -> None:
        """`hint` tells the user what to do when nothing answers."""
        self.url = url.rstrip("/")
        self._hint = hint
        self._headers = {"Content-Type": "application/json", "User-Agent": "python-vibe"}
        if key:
            self._headers["Authorization"] = f"Bearer {key}"
        host = _host(url)
        local = is_loopback(host) or host in ("0.0.0.0", "::")
        self._opener = build_opener(_NoRedirects, ProxyHandler({} if local else None))

    def ask(self, path: str, body: object = None, shape: type = dict) -> Any:
        with self._open(path, body, LOOK_UP_SECONDS) as response:
            return self._decode(response.read(MAX_MESSAGE_BYTES + 1), shape)

    def events(
        self, path: str, body: object, shape: type = dict, *, linger: bool = False
    ) -> Generator[Any, None, None]:
        """A streamed answer, sent as JSON lines or as server-sent events. Closing the iterator cancels it.

        With `linger`, the connection is closed only when nothing is on its way.
        """
        with self._open(path, body, REPLY_SECONDS) as response, ExitStack() as leaving:
            if linger:
                leaving.callback(_await_lull, response)
            received = 0
            while line := response.readline(MAX_MESSAGE_BYTES + 1):
                self._limit(len(line), MAX_MESSAGE_BYTES)
                self._limit(received := received + len(line), MAX_STREAM_BYTES)
                data = line.removeprefix(b"data:").strip()
                if data and data != b"[DONE]" and not line.startswith((b":", b"event:", b"id:", b"retry:")):
                    yield self._decode(data, shape)

    def broke_off(self) -> ServerError:
        return ServerError(f"{self.url} broke off its reply. Check the server's log, and try again.")

    @contextmanager
    def _open(self, path: str, body: object, timeout: float) -> Iterator[HTTPResponse]:
        request = Request(self.url + path, None if body is None else json.dumps(body).encode(), self._headers)
        response = self._send(request, timeout)
        try:
            with response:
                yield response
        except (OSError, HTTPException):
            raise self.broke_off() from None

    def _send(self, request: Request, timeout: float) -> HTTPResponse:
        pauses = iter(RETRY_SECONDS)
        while True:
            try:
                return self._opener.open(request, timeout=timeout)
            except HTTPError as error:
                with error:
                    body = error.read(8192)
                text = body.decode(errors="replace")
                if (pause := _pause(error, text, next(pauses, None))) is None:
                    raise self._rejection(error.code, _detail(body) or error.reason, text) from None
            except (OSError, HTTPException) as error:
                cause = getattr(error, "reason", error)
                raise ServerError(f"cannot reach {self.url} ({_one_line(cause)}). {self._hint}") from None
            time.sleep(pause)

    def _decode(self, data: bytes, shape: type) -> Any:
        self._limit(len(data), MAX_MESSAGE_BYTES)
        try:
            value = msgspec.json.decode(data, type=dict)
            if value.get("error"):
                raise self._rejection(500, _detail(data))
            return msgspec.convert(value, shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise ServerError(f"{self.url} does not answer as expected ({_one_line(error)}). {self._hint}") from None

    def _limit(self, size: int, most: int) -> None:
        if size > most:
            raise ServerError(f"{self.url} sent an answer of over {most >> 20} MiB. {self._hint}")

    def _rejection(self, code: int, detail: str, body: str = "") -> UserError:
        if re.search("context (length|size|window)", detail):
            return ContextError(f"the prompt does not fit ({detail}). Shorten it, or raise the context size.")
        return Rejected(self.url, code, detail, body)


def _pause(error: HTTPError, body: str, planned: float | None) -> float | None:
    """How long to wait before sending a request again. None if that would be no use."""
    if planned is None or not (error.code == 429 or error.code >= 500) or error.code == 501 or _LASTING.search(body):
        return None
    if re.fullmatch(r"\d{1,9}(?:\.\d{1,9})?", asked := error.headers.get("Retry-After", "").strip()):
        return float(asked) if float(asked) <= MAX_RETRY_SECONDS else None
    return planned * (RATE_LIMIT_FACTOR if error.code == 429 else 1)


def _await_lull(response: HTTPResponse) -> None:
    deadline = time.monotonic() + LINGER_SECONDS
    with suppress(OSError, HTTPException):
        while time.monotonic() < deadline and not response.isclosed():
            if not select.select([response], [], [], LULL_SECONDS)[0] or not response.read1(1 << 16):
                return


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.netloc:
            return parts.hostname
    except ValueError:
        pass
    raise UsageError("the server's address is not of the form http://HOST:PORT/PATH. Correct it.")


def _detail(body: bytes) -> str:
    try:
        value = json.loads(body)
        error = (value[0] if isinstance(value, list) else value)["error"]
        return _one_line(error["message"] if isinstance(error, dict) else error)
    except (ValueError, LookupError, TypeError, RecursionError):
        return _one_line(body.decode(errors="replace"))


def _one_line(value: object) -> str:
    return "".join(filter(str.isprintable, " ".join(str(value).split())))[:300]
