"""A small TCP relay."""

import os
import sys
from urllib.parse import urlsplit


def listen_addr():
    host = os.environ.get("RELAY_HOST", "127.0.0.1")
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 8470
    return host, port


def upstream_host(url):
    return urlsplit(url).hostname or "localhost"


def backoff_delay(attempt, ceiling=30):
    return min(2**attempt, ceiling)
