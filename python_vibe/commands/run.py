"""run: carry out one task."""

from argparse import Namespace

from python_vibe.commands.session import is_question, open_session, request_from
from python_vibe.console import print_json, say

_REPORTED = ("success", "stop", "reason", "summary", "changed", "diff", "tests", "steps", "tokens", "attempts")


def main(args: Namespace) -> int:
    request = request_from(args.task)
    if question := is_question(request):
        say("That is a question, so nothing will be changed or run.")
    return carry_out(args, request, question=question)


def carry_out(args: Namespace, request: str, *, question: bool) -> int:
    with open_session(args) as session:
        outcome, log = session.perform(request, session.supervisor(), question=question)
        if args.json:
            facts = {name: getattr(outcome, name) for name in _REPORTED}
            undo = session.undo_command if outcome.changed and not args.dry_run else None
            print_json(facts | {"undo": undo, "dry_run": args.dry_run, "model": session.engine.name, "log": log})
            if undo and not outcome.success:
                session.screen.say(f"{' '.join(session.verdict(outcome))} {session.way_back}")
        else:
            session.report(outcome)
    return 0 if outcome.success else 1
