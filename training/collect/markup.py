"""Remove what is marked up inside a turn but is not part of it: text that a client injected, and inline reasoning.

Both are told from a quotation by their place. An element counts where it opens a line, outside any code fence.
"""

import re
from collections.abc import Iterator

_FENCE = re.compile(r"^ {0,3}(`{3,}|~{3,})([^`\n]*)$", re.MULTILINE)

# What clients put anywhere in a prompt, and what they put only before it or in its place.
_ADDED_TAGS = (
    r"system[-_](?:reminder|notification|note|instruction)|ide_[a-z_]{1,30}|environment_details|attached_files"
    r"|(?:user-prompt-submit|session-start)-hook|hook_context"
)
_OPENING_TAGS = (
    r"local-command-[a-z]{1,20}|command-(?:name|message|args|contents)|bash-(?:input|stdout|stderr)|hook_prompt"
    r"|(?:task|subagent)[-_]notification|(?:cross-session|teammate|agent)-message|user-memory-input|fork-boilerplate"
    r"|environment_context|user_(?:instructions|shell_command|action)|turn_aborted|current_datetime|model_switch"
    r"|recommended_plugins|collaboration_mode|session_context|state_snapshot|in-app-browser-context"
)
_INJECTED = re.compile(rf"<(?P<name>(?P<added>{_ADDED_TAGS})|{_OPENING_TAGS})(?: [^<>\n]{{0,1000}})?>")
# Clients add tags all the time. Theirs have names of several words, mostly with one of these among them.
_COMPOUND = re.compile(r"\s*<([a-z]{1,30}(?:[-_][a-z]{1,30}){1,9})( [^<>\n]{0,1000})?>")
_CLIENT_WORDS = re.compile(
    r"(?:context|reminders?|notifications?|notice|instructions|caveat|mode|event|activity)$|^(?:codex|claude|hook)[-_]"
)

_THINK = r"think|thinking|seed:think|thinking-content-[0-9a-f]{1,64}"
_REASONING = re.compile(rf"<(?i:(?P<name>{_THINK})|(?P<end>/(?:{_THINK})))>")
# These names are also found in ordinary XML, so they count only at the start of a reply.
_OPENING_REASONING = re.compile(rf"\s*<({_THINK}|thoughts?|reasoning|scratchpad)>", re.IGNORECASE)
_END_OF_THOUGHT = re.compile(r"(?:\n[ \t]*|[.!?。] ?)\Z")


def without_injected(piece: str) -> str:
    """What the user typed in one block of a message."""
    if "<" not in piece:
        return piece
    kept, position, is_first = [], 0, True
    for tag, end in _elements(_INJECTED, piece):
        start = tag.start()
        if end < 0:
            # The end of a long one can be cut off.
            if not start and piece[tag.end() : tag.end() + 1] in ("", "\r", "\n"):
                return ""
        elif (is_first and _follows(piece, start, position)) or (tag["added"] and _is_apart(piece, tag, end, position)):
            is_first = is_first and _follows(piece, start, position)
            kept.append(piece[position:start])
            position = end
    typed = "".join([*kept, piece[position:]]).strip() if kept else piece
    return "" if _is_client_element(typed) else typed


def is_element(text: str) -> bool:
    """Whether the text is nothing but an element that is named as clients name theirs. The user may have typed it."""
    tag = _COMPOUND.match(text)
    return tag is not None and text.rstrip().endswith(f"</{tag[1]}>")


def _is_client_element(text: str) -> bool:
    """Whether the text is an element that no list names, yet is surely a client's."""
    tag = _COMPOUND.match(text)
    if not tag or not is_element(text):
        return False
    holds_elements = text[tag.end() :].lstrip().startswith("<")
    is_sent = tag[1].endswith("message") and " from=" in (tag[2] or "")
    return is_sent or (not holds_elements and bool(_CLIENT_WORDS.search(tag[1])))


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
            if _follows(text, start, position) or text[start - 1] == "\n":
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
            is_cut = reply[tag.end() : tag.end() + 1] not in (" ", ",", ":", ".")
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
        for line in _FENCE.finditer(text, position, found.start()):
            if not fence:
                fence = line[1]
            elif line[1].startswith(fence) and not line[2].strip():
                fence = ""
        position = found.end()
        if not fence and text[found.start() - 1 : found.start()] != "`":
            closing = f"</{found['name']}>"
            if found["name"] and closing not in last_closing and len(last_closing) < 100:
                last_closing[closing] = text.rfind(closing)
            if last_closing.get(closing, -1) < position:
                yield found, -1
            else:
                position = text.find(closing, position) + len(closing)
                yield found, position


def _follows(text: str, start: int, position: int) -> bool:
    """Whether only blanks lie between `position` and `start`."""
    return start - position < 100 and not text[position:start].strip()


def _is_apart(text: str, tag: re.Match[str], end: int, position: int) -> bool:
    """Whether an element opens a line or was appended to the text, rather than written as a part of a sentence."""
    before = text[tag.start() - 1]
    is_last = _follows(text, len(text), end) and (before != " " or text[tag.end()] in "\r\n")
    return before == "\n" or is_last or _follows(text, tag.start(), position)
