"""chat: a session in which plain text talks, and a prefix acts."""

from argparse import Namespace

from python_vibe.commands.chat.repl import converse
from python_vibe.commands.session import open_session


def main(args: Namespace) -> int:
    with open_session(args) as session:
        return converse(session, resume=args.resume)
