"""serve: offer the model over HTTP."""

import os
from argparse import Namespace
from contextlib import closing

from python_vibe.console import working
from python_vibe.engines import open_engine
from python_vibe.errors import UsageError
from python_vibe.server import KEY_VARIABLE, check_binding, serve
from python_vibe.settings import load_settings


def main(args: Namespace) -> int:
    if not 0 <= args.port <= 65535:
        raise UsageError(f"{args.port} is not a port. Give --port a number from 0 to 65535.")
    # Not a flag, since other users of the machine can read a command line.
    key = os.environ.get(KEY_VARIABLE, "").strip() or None
    check_binding(args.host, key)
    settings = load_settings(model=args.model, base_url=args.base_url, context_size=args.context_size)
    with working("opening the model"):
        engine = open_engine(settings.model, base_url=settings.base_url, context_size=settings.context_size)
    with closing(engine):
        serve(engine, args.host, args.port, key)
    return 0
