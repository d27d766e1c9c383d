"""What every engine checks: the context size, the prompt's length, and what a tuned model records of itself."""

import re
from typing import Annotated

import msgspec

from python_vibe.engines.base import Request
from python_vibe.errors import UserError
from python_vibe.formats import protocol
from python_vibe.formats.context import ContextError

# For a model whose limit is unknown, and for a tuned one, which learned on short prompts.
DEFAULT_CONTEXT = 8192
LARGE_CONTEXT = 32768
PROTOCOL_KEY = "python_vibe.protocol"
CONFIDENCE_KEY = "python_vibe.min_confidence"
RESAMPLE_KEY = "python_vibe.resample"
NOTES_KEY = "python_vibe.notes"
_PIECE = re.compile(rb" ?[A-Z]?[a-z]{1,6}| ?[A-Z]{1,2}|\n? {2,16}| ?[!-/:-@\[-`{-~]{1,2}|.", re.DOTALL)


def context_for(name: str, wanted: int | None, most: int | None, *, tuned: bool) -> int:
    """The context size to pin, given the one asked for and the most that the model takes."""
    if wanted and most and wanted > most:
        raise UserError(f"{name} takes at most {most} tokens of context, not {wanted}. Lower the context size.")
    return wanted or min(DEFAULT_CONTEXT if tuned else LARGE_CONTEXT, most or DEFAULT_CONTEXT)


def reply_room(request: Request, prompt_tokens: int, context_size: int) -> int:
    if prompt_tokens >= context_size:
        raise too_long(context_size)
    return min(request.max_tokens, context_size - prompt_tokens)


def too_long(context_size: int) -> ContextError:
    return ContextError(
        f"the prompt does not fit in the model's context of {context_size} tokens. "
        "Shorten it, or raise the context size."
    )


def estimate_tokens(text: str) -> int:
    """On the high side for the usual tokenizers, which give a digit or a rare character's byte a token each."""
    return len(_PIECE.findall(text.encode(errors="replace")))


def check_protocol(name: str, version: object) -> bool:
    """Whether a model is tuned. One that records no version is as good with one version as with another."""
    if version and str(version) != str(protocol.VERSION):
        raise UserError(
            f"{name} was tuned for action protocol {version}, and this python-vibe speaks {protocol.VERSION}. "
            "Train it again, or use the release that made it."
        )
    return bool(version)


def wants_resampling(recorded: object, *, tuned: bool) -> bool:
    """A tuned model that records nothing is from before there was a choice, when all were resampled."""
    return tuned and str(recorded).lower() not in ("0", "false")


def writes_notes(recorded: object) -> bool:
    return str(recorded).lower() in ("1", "true")


def min_confidence(name: str, recorded: object) -> float:
    """0 for a model that records none, which is never unsure."""
    try:
        return msgspec.convert(recorded or 0, Annotated[float, msgspec.Meta(ge=0, le=1)], strict=False)
    except msgspec.ValidationError:
        raise UserError(f"{name} records a min_confidence that is not between 0 and 1. Export it again.") from None
