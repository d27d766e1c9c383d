"""Reading JSON that has no schema. A value of an unexpected type counts as absent, so that it costs nothing else."""

import json
import re
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote

import msgspec

Record = dict[str, Any]

_ANY = msgspec.json.Decoder()
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)
_CLOSERS = {b"[": b"]", b"{": b"}"}


def parse(data: Any, decoder: msgspec.json.Decoder = _ANY) -> Any:
    """Decode JSON, mending invalid UTF-8, lone surrogates, raw control characters and NaN. None if it is not JSON."""
    if not isinstance(data, (bytes, str)):
        return data
    try:
        return decoder.decode(data)
    except (ValueError, RecursionError):
        pass
    try:
        text = data if isinstance(data, str) else data.decode(errors="replace")
        value = json.loads(text.strip("\ufeff\0"), strict=False, parse_constant=str)
        return decoder.decode(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def parse_cut(data: bytes) -> Any:
    """Decode a document that lost its end, up to its last complete object or list."""
    closers: list[bytes] = []
    end = depth = 0
    for token in _STRING_OR_BRACKET.finditer(data):
        mark = data[token.start() : token.start() + 1]
        if mark in _CLOSERS:
            closers.append(_CLOSERS[mark])
        elif mark != b'"' and closers:
            closers.pop()
            end, depth = token.end(), len(closers)
    return parse(data[:end] + b"".join(reversed(closers[:depth])))


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def string(value: Any, *keys: str) -> str:
    found = dig(value, *keys) if keys else value
    return found if isinstance(found, str) else ""


def objects(value: Any, *keys: str) -> list[Record]:
    found = dig(value, *keys) if keys else value
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def blocks(content: Any) -> list[Record]:
    """Message content as a list of blocks, whether it is given as one, as several or as a string."""
    items = content if isinstance(content, list) else [content]
    return [
        {"type": "text", "text": item} if isinstance(item, str) else item
        for item in items
        if isinstance(item, (str, dict))
    ]


def texts(content: Any) -> list[str]:
    """The visible text of each block. Images and reasoning have none."""
    return [
        text
        for block in blocks(content)
        if (text := string(block.get("text"))) and not block.get("thought") and block.get("type") != "reasoning"
    ]


def text_of(content: Any) -> str:
    return content if isinstance(content, str) else "\n".join(texts(content))


def output_of(content: Any) -> str:
    """A tool's result as text. Structured data stays JSON."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and all("type" in block or "text" in block for block in objects(content)):
        return "\n".join(filter(None, map(_block_text, blocks(content)))) if objects(content) else _dump(content)
    return _dump(content)


def _block_text(block: Record) -> str:
    if "text" in block:
        return string(block, "text")
    is_media = re.search("image|audio|document", string(block, "type"))
    return f"[{is_media[0]}]" if is_media else _dump(block)


def _dump(value: Any) -> str:
    return "" if value == [] else msgspec.json.encode(value).decode()


def between(text: str, opening: str, closing: str) -> str:
    """The text from the first `opening` to the last `closing`; empty unless both are there."""
    return text.partition(opening)[2].rpartition(closing)[0]


def without(text: str, *tags: str) -> str:
    """The text with every <tag>...</tag> element removed."""
    for tag in tags:
        first, *pieces = text.split(f"<{tag}>")
        if pieces:
            ends = [piece.partition(f"</{tag}>") for piece in pieces]
            text = (first + "".join(after if end else f"<{tag}>{inner}" for inner, end, after in ends)).strip()
    return text


def folder_of(uri: str) -> str:
    """The path in a file:// address."""
    return re.sub(r"^file://(/(?=\w:))?", "", unquote(uri))


def timestamp(value: Any) -> str:
    """ISO 8601 in UTC, from such a string or from Unix time.

    Milliseconds are always written: without them `datasets` would type the column as a time, and fail on an empty one.
    """
    try:
        if isinstance(value, str):
            moment = datetime.fromisoformat(value)
        else:
            moment = datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (TypeError, ValueError, OverflowError, OSError):
        return ""
    return moment.replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z"
