"""review: many files, one at a time. Each finished review is stored, so a second run carries on from the first."""

import hashlib
import os
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

import msgspec

from python_vibe.commands.logs import keep_log
from python_vibe.commands.review.findings import Review, review_text
from python_vibe.commands.review.prompts import SYSTEM
from python_vibe.commands.review.report import FORMATS
from python_vibe.commands.session import Session, open_session
from python_vibe.console import progress
from python_vibe.drafting import generate
from python_vibe.engines import weights_of
from python_vibe.engines.base import Reply
from python_vibe.errors import UserError
from python_vibe.files import state_dir, write_atomic
from python_vibe.formats.prompt import Turn
from python_vibe.formats.trace import Message
from python_vibe.project.rules import is_python
from python_vibe.project.workspace import Refused, Workspace

# Part of each stored review's name, so that an older format is never opened.
VERSION = 2


def main(args: Namespace) -> int:
    with open_session(args) as session:
        paths = _files(session.workspace(), args.paths)
        reviewer = _Reviewer(session)
        reviews: list[Review] = []
        stopped: BaseException | None = None
        try:
            with progress("review", len(paths)) as advance:
                for path in paths:
                    advance(0, path)
                    reviews.append(reviewer.review(path))
                    advance(1, path)
        except (UserError, KeyboardInterrupt) as error:
            stopped = error
            reviews += [Review(path, "not reviewed", reason="the review stopped") for path in paths[len(reviews) :]]
        complete = not any(review.reason for review in reviews)
        if reviewer.trace.messages:
            reviewer.trace.outcome = "unverified" if complete else "failed"
            keep_log(reviewer.trace)
        FORMATS["jsonl" if args.json else args.format](reviews)
        if reviewer.resumed:
            session.screen.say(f"Taken from an earlier review: {reviewer.resumed}. --fresh reviews all again.", "dim")
        if stopped:
            session.screen.say("Run the same command again to carry on from here.")
            raise stopped
    return 0 if complete else 1


def _files(workspace: Workspace, names: list[str]) -> list[str]:
    """A name is taken from the working folder if that leads to something in the project, else from the root."""
    paths: list[str] = []
    for name in names:
        here = Path(os.path.realpath(Path(name).parent), Path(name).name)
        start = here if here.exists() and here.is_relative_to(workspace.root) else workspace.root / name
        if not start.exists():
            raise UserError(f"{name} is not in {workspace.root}. Check the name, or give its project with --root.")
        if not Path(os.path.normpath(start)).is_relative_to(workspace.root) and not start.is_symlink():
            raise UserError(f"{name} is outside {workspace.root}. Give its project with --root.")
        paths += (
            filter(is_python, workspace.files(start)) if start.is_dir() else [os.path.relpath(start, workspace.root)]
        )
    if not paths:
        raise UserError(f"{', '.join(names)} holds no Python file that git does not ignore. Name the files.")
    return list(dict.fromkeys(Path(path).as_posix() for path in paths))


class _Reviewer:
    def __init__(self, session: Session) -> None:
        self.resumed = 0
        self.trace = session.new_trace()
        self._session = session
        self._engine = session.engine
        self._setting = [VERSION, SYSTEM, weights_of(self._engine)]

    def review(self, path: str) -> Review:
        try:
            text = self._session.workspace().read(path)
        except Refused as error:
            return Review(path, "not reviewed", reason=str(error))
        stored = state_dir() / "reviews" / hashlib.sha256(msgspec.json.encode([self._setting, path, text])).hexdigest()
        if not self._session.args.fresh:
            with suppress(FileNotFoundError, msgspec.DecodeError):
                review = msgspec.json.decode(stored.read_bytes(), type=Review)
                self.resumed += 1
                return review
        stored.unlink(missing_ok=True)
        review = review_text(path, text, self._engine, self._ask)
        # An unsure one too: near the limit, asking again could turn it into a clean one by rounding alone.
        if review.unsure or not review.reason:
            write_atomic(stored, msgspec.json.encode(review), mode=0o600)
        return review

    def _ask(self, turns: list[Turn]) -> Reply:
        reply = generate(self._engine, turns)
        self.trace.messages += [Message("user", turns[-1]["content"]), Message("assistant", reply.text)]
        return reply
