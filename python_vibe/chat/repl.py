"""The loop: read a request, act on it, and carry on whatever went wrong."""

import sys
from collections.abc import Iterable

from python_vibe.chat.prefixes import PREFIXES, dispatch
from python_vibe.chat.state import Chat
from python_vibe.commands.session import Session, request_from
from python_vibe.errors import UserError

_EXITS = ("/exit", "/quit", "exit", "quit")


def converse(session: Session) -> int:
    """Piped input is one request a line, and the status says whether all of them succeeded."""
    chat = Chat(session)
    interactive = session.screen.interactive
    succeeded = True
    for line in _typed(session) if interactive else _piped():
        line = line.lstrip("\ufeff").strip()
        if line.lower() in _EXITS:
            break
        if line:
            succeeded &= _handle(chat, request_from([line]))
    return 0 if interactive or succeeded else 1


def _typed(session: Session) -> Iterable[str]:
    from python_vibe.chat.editor import typed_lines

    session.screen.say(f"{session.engine.name} in {session.root}", "bold")
    session.screen.say(f"Talk, or start with {' '.join(name for name in PREFIXES if ':' in name)} See /help.", "dim")
    return typed_lines([*PREFIXES, _EXITS[0]], lambda: session.workspace().files())


def _piped() -> Iterable[str]:
    try:
        for line in sys.stdin:
            # Undecodable bytes are an error in some locales, and become lone surrogates in others.
            yield line.encode().decode()
    except UnicodeError:
        raise UserError("the input is not UTF-8 text. Save it as UTF-8.") from None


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
    return False
