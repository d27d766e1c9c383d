"""run: carry out one task."""

from argparse import Namespace

from python_vibe.commands.session import open_session, request_from
from python_vibe.console import print_json

_REPORTED = ("success", "stop", "reason", "summary", "changed", "diff", "tests", "steps", "tokens", "attempts")


def main(args: Namespace) -> int:
    return carry_out(args, request_from(args.task), question=False)


def carry_out(args: Namespace, request: str, *, question: bool) -> int:
    with open_session(args) as session:
        outcome, log = session.perform(request, session.supervisor(), question=question)
        if args.json:
            facts = {name: getattr(outcome, name) for name in _REPORTED}
            print_json(facts | {"dry_run": args.dry_run, "model": session.engine.name, "log": log})
        else:
            session.report(outcome)
    return 0 if outcome.success else 1
