"""Which failures of the Hub are worth another try, and what to tell the user about the others."""

import json
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from huggingface_hub import get_session
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.utils import parse_ratelimit_headers

from python_vibe.console import duration, say
from python_vibe.errors import UserError
from python_vibe.files import DISK_FULL

PAUSES = (1, 4, 16)
LONGEST_WAIT = 330  # the Hub counts requests in windows of five minutes
STALL_SECONDS = 300
# A timeout, a commit by someone else in between, and the rate limit. So is every 5xx.
PASSING = (408, 412, 429)
AGAIN = "Run the same command again: finished uploads are kept."
# The HTTP client's own base error, whichever client this release of the library uses; large files fail with the rest.
_FAILURES = (*HfHubHTTPError.__bases__, RuntimeError, ValueError)

Result = TypeVar("Result")


def with_retries(call: Callable[[], Result], subject: str) -> Result:
    """`call` must be safe to repeat, even if it took effect and only its answer was lost."""
    pauses = iter(PAUSES)
    while True:
        # The library sets no timeout, so a stalled transfer would wait for ever.
        get_session().timeout = STALL_SECONDS
        try:
            return call()
        except _FAILURES as error:
            trouble, asked = _passing_trouble(error, subject)
        if asked > LONGEST_WAIT:
            raise UserError(f"{trouble} for the next {duration(asked)}. {AGAIN}")
        if (pause := next(pauses, None)) is None:
            raise UserError(f"{trouble}. {AGAIN}")
        say(f"Trying again in {max(pause, asked)} s: {trouble}.")
        time.sleep(max(pause, asked))


def _passing_trouble(error: Exception, subject: str) -> tuple[str, int]:
    """What went wrong and how long the Hub asks us to wait. A failure that would only recur is raised."""
    causes = list(_causes(error))
    if full := next((cause for cause in causes if getattr(cause, "errno", None) in DISK_FULL), None):
        raise full from None
    if any(isinstance(cause, OfflineModeIsEnabled) for cause in causes):
        raise UserError("HF_HUB_OFFLINE is set, so nothing can be published. Unset it, or use --dry-run.") from None
    if not (answered := next((cause for cause in causes if isinstance(cause, HfHubHTTPError)), None)):
        # A gateway's error page, where the library expected JSON, is a ValueError too.
        if isinstance(error, ValueError) and not isinstance(error, json.JSONDecodeError):
            raise UserError(f"the Hub did not take {subject}: {_one_line(error)}") from None
        return f"the connection to the Hub failed ({type(causes[-1]).__name__})", 0
    status = answered.response.status_code
    if status == 429:
        return "the Hub is limiting your requests (429)", _wait(answered.response.headers)
    if status in PASSING or status >= 500:
        return f"the Hub could not finish the request ({status})", _wait(answered.response.headers)
    reason = _one_line(answered.server_message or "no reason given")
    if status == 401:
        message = (
            "the Hub rejected your token (401). Run `hf auth login --force`, or correct HF_TOKEN, which overrides it."
        )
    elif status == 403:
        message = (
            f"the Hub denies access to {subject} (403: {reason}). Use a token that may write there, or another --repo."
        )
    else:
        message = f"the Hub did not take {subject} ({status}: {reason})."
    raise UserError(message) from None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _wait(headers: Any) -> int:
    if (limit := parse_ratelimit_headers(headers)) and limit.remaining == 0:
        return limit.reset_in_seconds
    return int(seconds) if (seconds := headers.get("Retry-After", "")).isdecimal() else 0


def _one_line(text: object) -> str:
    return " ".join(str(text).split())[:200].rstrip(".")
