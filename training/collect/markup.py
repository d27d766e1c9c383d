"""Remove what is marked up inside a turn but is not part of it: text that a client injected, and inline reasoning.

Both are told from a quotation by their place. An element counts where it opens a line, outside any code fence.
"""

import re
from collections.abc import Iterator

_FENCE = r"^ {0,3}(?P<fence>`{3,}|~{3,})(?P<language>[^`\n]*)$"
_BLANKS = re.compile(r"\s*")

# What clients put before or after a prompt, or send in its place.
_CLIENT_TAGS = (
    r"system[-_](?:reminder|notification|note|instruction)|ide_[a-z_]{1,30}|local-command-[a-z]{1,20}"
    r"|command-(?:name|message|args|contents)|bash-(?:input|stdout|stderr)|[a-z-]{1,30}-hook|hook_(?:context|prompt)"
    r"|(?:task|subagent)[-_]notification|(?:cross-session|teammate|agent)-message|user-memory-input|fork-boilerplate"
    r"|environment_(?:context|details)|user_(?:instructions|shell_command|action|info)|turn_aborted|current_datetime"
    r"|recommended_plugins|collaboration_mode|session_context|state_snapshot|attached_files|in-app-browser-context"
)
_INJECTED = re.compile(rf"{_FENCE}|<(?P<name>{_CLIENT_TAGS})(?: [^<>\n]{{0,1000}})?>", re.MULTILINE)
# Clients add tags all the time. Theirs have names of several words, mostly with one of these among them.
_COMPOUND = re.compile(r"\s*<([a-z]{1,30}(?:[-_][a-z]{1,30}){1,9})( [^<>\n]{0,1000})?>")
_CLIENT_WORDS = re.compile(
    r"(?:context|reminders?|notifications?|notice|instructions|caveat|mode|event|activity)$|^(?:codex|claude|hook)[-_]"
)

_THINK = r"think|thinking|seed:think|thinking-content-[0-9a-f]{1,64}"
_REASONING = re.compile(rf"{_FENCE}|<(?P<name>{_THINK})>|(?P<end></(?:{_THINK})>)", re.MULTILINE | re.IGNORECASE)
# These names are also found in ordinary XML, so they count only at the start of a reply.
_OPENING_REASONING = re.compile(rf"\s*<({_THINK}|thoughts?|reasoning|scratchpad)>", re.IGNORECASE)
_END_OF_THOUGHT = re.compile(r"(?:\n[ \t]*|[.!?。] ?)\Z")


def without_injected(piece: str, *, alone: bool = True) -> str:
    """What the user typed in one block of a message. `alone` says that the message has no other block."""
    if "<" not in piece:
        return piece
    kept, position = [], 0
    for tag, end in _elements(_INJECTED, piece):
        start = tag.start()
        if end < 0:
            # The end of a long one can be cut off.
            if not start and piece[tag.end() : tag.end() + 1] in ("", "\r", "\n"):
                return ""
        elif _opens_line(piece, start, position) or _ends_text(piece, start, end):
            kept.append(piece[position:start])
            position = end
    typed = "".join([*kept, piece[position:]]).strip() if kept else piece
    return "" if _is_client_element(typed, alone) else typed


def _is_client_element(text: str, alone: bool) -> bool:
    """Whether the text is nothing but one element that no list names, yet looks like a client's."""
    tag = _COMPOUND.match(text)
    if not tag or not text.rstrip().endswith(f"</{tag[1]}>"):
        return False
    holds_elements = text[tag.end() :].lstrip().startswith("<")
    is_sent = tag[1].endswith("message") and " from=" in (tag[2] or "")
    return is_sent or (not holds_elements and (not alone or bool(_CLIENT_WORDS.search(tag[1]))))


def without_reasoning(reply: str) -> str:
    """A reply without its <think> elements and the like. A chat template may have written the opening tag."""
    if "<" not in reply:
        return reply
    text = after_reasoning(reply)
    may_be_open = text is reply
    kept, position = [], 0
    for tag, end in _elements(_REASONING, text):
        start = tag.start()
        if tag["end"]:
            if may_be_open and _closes_thought(text, start, tag.end()):
                kept, position, may_be_open = [""], tag.end(), False
        elif end > 0:
            may_be_open = False
            if _opens_line(text, start, position):
                kept.append(text[position:start])
                position = end
    return "".join([*kept, text[position:]]).strip() if kept else text


def after_reasoning(reply: str) -> str:
    """A reply without the reasoning that opens it. Safe where the rest holds unfenced code."""
    position = 0
    while tag := _OPENING_REASONING.match(reply, position):
        end = reply.find(f"</{tag[1]}>", tag.end())
        if end < 0:
            # Either the reply was cut off while thinking, or it is a sentence about the tag.
            is_cut = reply[tag.end() : tag.end() + 1] != " " and "<" not in reply[tag.end() :].replace("< ", "")
            position = len(reply) if is_cut else position
            break
        position = end + len(tag[1]) + 3
    return reply[position:].strip() if position else reply


def _closes_thought(text: str, start: int, end: int) -> bool:
    before = text[max(start - 20, 0) : start]
    is_attached = before[-1:].isalnum() and text[end : end + 1] in ("", "\r", "\n")
    return not start or is_attached or bool(_END_OF_THOUGHT.search(before))


def _elements(pattern: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], int]]:
    """Each tag outside code fences, and where its element ends: -1 if nowhere. What it holds is passed over."""
    position, fence = 0, ""
    last_closing: dict[str, int] = {}
    while found := pattern.search(text, position):
        position = found.end()
        if marks := found["fence"]:
            if not fence:
                fence = marks
            elif marks.startswith(fence) and not found["language"].strip():
                fence = ""
        elif not fence and text[found.start() - 1 : found.start()] != "`":
            closing = f"</{found['name']}>"
            if closing not in last_closing and len(last_closing) < 100:
                last_closing[closing] = text.rfind(closing)
            if last_closing.get(closing, -1) < position:
                yield found, -1
            else:
                position = text.find(closing, position) + len(closing)
                yield found, position


def _opens_line(text: str, start: int, after: int) -> bool:
    """Whether a line opens at `start`, or only blanks part it from position `after`. Indented code does not count."""
    blanks = _BLANKS.match(text, after, min(start, after + 100))
    return bool(blanks and blanks.end() == start) or text[max(start - 4, 0) : start].rstrip(" ").endswith("\n")


def _ends_text(text: str, start: int, end: int) -> bool:
    """Whether the element was appended to the text, rather than written as the last words of a sentence."""
    return text[start - 1] != " " and len(text) - end < 10 and not text[end:].strip()
