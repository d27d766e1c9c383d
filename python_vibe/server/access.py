"""Who may call the server. Any web page can send requests to loopback, so the address alone is not enough."""

import hmac
import socket
from email.message import Message
from ipaddress import ip_address
from urllib.parse import urlsplit

from python_vibe.engines.endpoint import is_loopback
from python_vibe.errors import UsageError
from python_vibe.server.errors import ApiError

KEY_VARIABLE = "PYTHON_VIBE_SERVE_KEY"


def check_binding(host: str, key: str | None) -> None:
    if not (key or "").strip() and not is_loopback(host):
        raise UsageError(f"serving on {host!r} lets other machines in. Set a key in {KEY_VARIABLE}, or use 127.0.0.1.")


def check_source(headers: Message, bound: str) -> None:
    """A foreign Host is a page whose name was pointed at this machine; a foreign Origin is any other page."""
    hosts = headers.get_all("Host", [])
    if len(hosts) != 1 or not _is_ours(hosts[0], bound):
        raise ApiError(403, "foreign_host", "The Host header names another machine. Call this one by its address.")
    if any(origin.lower() != f"http://{hosts[0]}".lower() for origin in headers.get_all("Origin", [])):
        raise ApiError(403, "foreign_origin", "Web pages may not call this server.")


def check_key(headers: Message, key: str) -> None:
    scheme, _, given = headers.get("Authorization", "").partition(" ")
    if key and not (scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode("latin-1"), key.encode())):
        raise ApiError(401, "invalid_api_key", "Send the server's key as: Authorization: Bearer KEY")


def _is_ours(header: str, bound: str) -> bool:
    try:
        parts = urlsplit(f"//{header}")
        name = parts.hostname or ""
        if parts.netloc != header or "@" in header or parts.port == 0:
            return False
        if is_loopback(name) or is_loopback(bound):
            return is_loopback(name)
        machine = socket.gethostname().lower()
        # No page can pass off a bare address as its own, and behind a port mapping we cannot know ours.
        return name in (bound.lower(), machine, f"{machine}.local") or bool(ip_address(name))
    except ValueError:
        return False
