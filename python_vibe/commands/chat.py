"""chat: a session of talk and prefixed requests."""

from argparse import Namespace

from python_vibe.chat.repl import converse
from python_vibe.commands.session import open_session


def main(args: Namespace) -> int:
    with open_session(args) as session:
        return converse(session)
