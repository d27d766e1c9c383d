"""The loop: read a request, act on it, and carry on whatever went wrong."""

import io
import re
import sys
import textwrap
from collections.abc import Iterable

from python_vibe.commands.chat.prefixes import PREFIXES, dispatch
from python_vibe.commands.chat.state import Chat
from python_vibe.commands.session import Session, request_from
from python_vibe.errors import UserError

MAX_LINE_CHARACTERS = 1_000_000
# The zero bytes of UTF-16, and bytes that did not decode.
_NOT_TEXT = re.compile(r"[\x00\udc80-\udcff]")
_EXITS = ("/exit", "/quit", "exit", "quit")


def converse(session: Session, *, resume: bool) -> int:
    """Piped input is one request a line, and the status says whether all of them succeeded."""
    chat = Chat(session, resume=resume)
    interactive = session.screen.interactive
    succeeded = True
    for line in _typed(chat) if interactive else _piped():
        line = line.lstrip("\ufeff").strip()
        if line.lower() in _EXITS:
            break
        if line:
            succeeded &= _handle(chat, request_from([line]))
    return 0 if interactive or succeeded else 1


def _typed(chat: Chat) -> Iterable[str]:
    from python_vibe.commands.chat.editor import typed_lines

    session = chat.session
    session.screen.say(f"{session.engine.name} in {session.root}", "bold")
    session.screen.say(f"Talk, or start with {' '.join(name for name in PREFIXES if ':' in name)} See /help.", "dim")
    if chat.exchanges:
        request, answer = (textwrap.shorten(text[:2000].partition("\n")[0], 300) for text in chat.exchanges[-1])
        session.screen.say(f"Continuing from:\n> {request}\n{answer}", "dim")
    return typed_lines([*PREFIXES, _EXITS[0]], lambda: session.workspace().files())


def _piped() -> Iterable[str]:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8", errors="surrogateescape")
    while line := sys.stdin.readline(MAX_LINE_CHARACTERS + 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise UserError(f"a line of the input is over {MAX_LINE_CHARACTERS:,} characters. Send less.")
        if _NOT_TEXT.search(line):
            raise UserError("the input is not UTF-8 text. Save it as UTF-8.")
        yield line


def _handle(chat: Chat, line: str) -> bool:
    try:
        return dispatch(chat, line)
    except BrokenPipeError:
        raise
    except (UserError, OSError) as error:
        chat.screen.say(f"error: {error}", "red")
    except KeyboardInterrupt:
        if not chat.screen.interactive:
            raise
        chat.screen.say("Stopped.", "yellow")
    finally:
        chat.screen.settle()
        chat.save()
    return False
