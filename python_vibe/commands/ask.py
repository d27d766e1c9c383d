"""ask: answer one question, with no write and no command."""

from argparse import Namespace

from python_vibe.commands.run import carry_out
from python_vibe.commands.session import request_from


def main(args: Namespace) -> int:
    return carry_out(args, request_from(args.question), question=True)
