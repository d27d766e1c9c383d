"""run: carry out one task."""

import re
from argparse import Namespace

from python_vibe.commands.session import open_session, request_from
from python_vibe.console import print_json, say

_REPORTED = ("success", "stop", "reason", "summary", "changed", "diff", "tests", "steps", "tokens", "attempts")
_AUXILIARY = "(?:is|are|was|were|does|did)"
# One sentence that asks. "Can you rename it?", "why not cache it?" and "when it is empty, return 0" ask for a change.
_QUESTION = re.compile(
    rf"(?:what|where|which|who|why|when|how|{_AUXILIARY})\b(?! (?:about|not|don't)\b)(?:[^?.;\n]|\.(?=\w))*+\?"
    rf"|(?:(?:what|where|who|why|how)(?: {_AUXILIARY}|'s)|explain|describe) "
    r"(?:(?! and | then )[^?.,;:\n]|[.:](?=\w))*+\.?",
    re.IGNORECASE,
)


def main(args: Namespace) -> int:
    request = request_from(args.task)
    if question := bool(_QUESTION.fullmatch(request)):
        say("That is a question, so nothing will be changed or run.")
    return carry_out(args, request, question=question)


def carry_out(args: Namespace, request: str, *, question: bool) -> int:
    with open_session(args) as session:
        outcome, log = session.perform(request, session.supervisor(), question=question)
        if args.json:
            facts = {name: getattr(outcome, name) for name in _REPORTED}
            print_json(facts | {"dry_run": args.dry_run, "model": session.engine.name, "log": log})
        else:
            session.report(outcome)
    return 0 if outcome.success else 1
