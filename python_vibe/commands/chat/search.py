"""search: the web, through the user's SearXNG or the ddgs library. Only the typed words leave the machine."""

from typing import Any
from urllib.parse import urlencode

from msgspec import Struct

from python_vibe.commands.chat.state import Chat
from python_vibe.engines.endpoint import Endpoint, Rejected
from python_vibe.errors import UserError, require
from python_vibe.secrets import find_secrets

MAX_RESULTS = 5
_HINT = "Check searxng_url, and that the server lists json under search.formats."


class _Answer(Struct):
    results: list[Any]


def search(chat: Chat, words: str) -> bool:
    if find_secrets(words):
        raise UserError("those words hold a secret, so they were not sent. Leave it out.")
    chat.screen.wait("searching")
    url = chat.session.settings.searxng_url
    hits = (_from_searxng(url, words) if url else _from_ddgs(words))[:MAX_RESULTS]
    entries = ["\n   ".join(" ".join(str(field).split())[:300] for field in hit if field) for hit in hits]
    text = "\n".join(f"{number}. {entry}" for number, entry in enumerate(entries, 1)) or "No results"
    chat.screen.result(text)
    chat.remember(f"Search the web for: {words}", text)
    return True


def _from_searxng(url: str, words: str) -> list[tuple[Any, ...]]:
    server = Endpoint(url.rstrip("/").removesuffix("/search"), hint=_HINT)
    try:
        found = server.ask("/search?" + urlencode({"q": words, "format": "json"}), shape=_Answer).results
    except Rejected as error:
        raise UserError(f"{server.url} answered {error.code}. {_HINT}") from None
    return [(hit.get("title"), hit.get("url"), hit.get("content")) for hit in found if isinstance(hit, dict)]


def _from_ddgs(words: str) -> list[tuple[Any, ...]]:
    try:
        require("search", "ddgs")
    except UserError as error:
        raise UserError(f"{error}, or set PYTHON_VIBE_SEARXNG_URL") from None
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        found = DDGS().text(words, max_results=MAX_RESULTS)
    except DDGSException as error:
        raise UserError(f"the search failed ({error}). Try again, or set PYTHON_VIBE_SEARXNG_URL.") from None
    return [(hit.get("title"), hit.get("href"), hit.get("body")) for hit in found]
