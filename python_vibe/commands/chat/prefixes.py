"""The table of prefixes and slash commands, and the prefixes that run a task or a command.

Each returns whether it succeeded.
"""

import os
import re
from collections.abc import Callable
from contextlib import closing
from difflib import get_close_matches
from typing import NamedTuple

from python_vibe.agent.test_runs import TEST_SECONDS
from python_vibe.commands.chat import slash
from python_vibe.commands.chat.commit import commit
from python_vibe.commands.chat.plan import plan
from python_vibe.commands.chat.search import search
from python_vibe.commands.chat.state import Chat
from python_vibe.drafting import CODE_BLOCK
from python_vibe.errors import UserError
from python_vibe.formats import results
from python_vibe.project.commands import Commands
from python_vibe.project.listing import list_files
from python_vibe.project.rules import is_test_file
from python_vibe.safety import allowlist, sandbox

_SCRIPT = re.compile(r"""(?:\S+\.py|'[^']+\.py'|"[^"]+\.py")(?:\s|$)""")
# One word after a slash. With a second slash or a dot it is a path.
_SLASHED = re.compile(r"(/[\w?-]*):?(?:\s+|$)")


class Prefix(NamedTuple):
    handle: Callable[[Chat, str], bool]
    # In brackets if it may be left out.
    argument: str
    summary: str


def dispatch(chat: Chat, line: str) -> bool:
    head, colon, text = line.partition(":")
    name = f"{head.lower()}{colon}"
    if slashed := _SLASHED.match(line):
        name, text = slashed[1].lower(), line[slashed.end() :]
        # As in "/tmp is full".
        if name not in PREFIXES and not (text and os.path.exists(slashed[1])):
            close = get_close_matches(name, PREFIXES, n=1, cutoff=0.7)
            raise UserError(
                f"{slashed[1]} is not a command. {f'Did you mean {close[0]} instead?' if close else 'See /help.'}"
            )
    if name not in PREFIXES:
        return _talk(chat, line)
    prefix = PREFIXES[name]
    if prefix.argument[:1].isalpha() and not text.strip():
        raise UserError(f"something must follow, as in {name} {prefix.argument}")
    if text and not prefix.argument:
        raise UserError(f"nothing may follow {name}.")
    return prefix.handle(chat, text.strip())


def _talk(chat: Chat, text: str) -> bool:
    if (reply := chat.talk(text)) is None:
        return _ask(chat, text)
    if not chat.screen.interactive:
        chat.screen.result(reply)
        return True
    prose, *blocks = CODE_BLOCK.split(reply)
    for language, code, after in [("", "", prose), *zip(blocks[1::4], blocks[2::4], blocks[3::4], strict=True)]:
        if code:
            chat.screen.code(code, language or "python")
        if after.strip():
            chat.screen.result(after.strip("\n"))
    return True


def _edit(chat: Chat, text: str) -> bool:
    return chat.perform(text, chat.session.supervisor()).success


def _create(chat: Chat, text: str) -> bool:
    return _edit(chat, f"Create {text}")


def _ask(chat: Chat, text: str) -> bool:
    return chat.perform(text, chat.session.supervisor(), question=True).success


def _run(chat: Chat, text: str) -> bool:
    line = f"python {text}" if _SCRIPT.match(text) else text
    try:
        argv = allowlist.to_argv(line, shell=sandbox.available())
    except ValueError as error:
        raise UserError(f"{error}.") from None
    if not _approved(chat, argv):
        return False
    workspace = chat.session.workspace()
    try:
        with chat.session.changing(), closing(Commands(workspace)) as commands:
            completed = commands.run(argv)
            chat.session.supervisor().take_changes(commands, completed)
    finally:
        chat.record(f"Run {text}", workspace.edits)
    changed = f"It changed {', '.join(workspace.changed)}." if workspace.changed else ""
    _show(chat, f"run: {text}", completed, f"{changed}\n{workspace.diff()}")
    if changed:
        chat.screen.say(f"{changed} {chat.session.way_back}", "bold")
    return completed.status == 0


def _test(chat: Chat, text: str) -> bool:
    arguments = slash.split(text)
    if command := chat.session.test_argv(arguments):
        completed = _run_tests(chat, command)
    elif files := list(filter(is_test_file, list_files(chat.session.root))):
        completed = _run_tests(chat, ["python", "-m", "pytest", "-q", "--tb=short", "--color=no", *arguments])
        if completed and completed.output.strip().endswith("No module named pytest"):
            named = any(path in arguments for path in files)
            completed = _run_tests(chat, ["python", "-m", "unittest", *arguments, *([] if named else files)])
    else:
        raise UserError("there are no test files here. Ask for some, as in create: tests for FILE")
    if completed:
        _show(chat, f"test: {text}", completed)
    return bool(completed and completed.status == 0)


def _run_tests(chat: Chat, argv: list[str]) -> sandbox.Completed | None:
    """What the tests write is dropped. None if the user declines."""
    if not _approved(chat, argv):
        return None
    with closing(Commands(chat.session.workspace())) as commands:
        return commands.run(argv, timeout=TEST_SECONDS)


def _approved(chat: Chat, argv: list[str]) -> bool:
    chat.session.refuse_in_dry_run()
    return chat.session.supervisor().approve_command(argv, sandboxed=sandbox.available())


def _show(chat: Chat, request: str, completed: sandbox.Completed, changes: str = "") -> None:
    if completed.output.strip():
        chat.screen.result(completed.output)
    verdict = "Timed out" if completed.timed_out else f"Exit {completed.status}"
    chat.screen.say(verdict, "bold red" if completed.status else "bold green")
    chat.remember(request, f"{results.exited(completed.status, completed.output)}\n{changes}")


def _help(chat: Chat, _: str) -> bool:
    lines = [f"{f'{name} {prefix.argument}':<20}{prefix.summary}" for name, prefix in PREFIXES.items()]
    lines += [
        f"{'/exit':<20}leave, as Ctrl-D does",
        "",
        "Anything else is talk, which can read the project. [file.py] or [file.py:10-20] attaches code.",
    ]
    chat.screen.result("\n".join([*lines, "Tab completes, Alt-Enter starts a new line, and Ctrl-C stops a request."]))
    return True


PREFIXES = {
    "edit:": Prefix(_edit, "TASK", "change the project, and check it with its tests"),
    "create:": Prefix(_create, "FILE WHAT", "write a new file"),
    "ask:": Prefix(_ask, "QUESTION", "search the project for an answer"),
    "run:": Prefix(_run, "COMMAND", "run a command in the sandbox"),
    "test:": Prefix(_test, "[ARGUMENTS]", "run the project's tests"),
    "plan:": Prefix(plan, "GOAL", "list the steps and, once you approve, carry them out"),
    "commit:": Prefix(commit, "[MESSAGE]", "commit this chat's changes and no others"),
    "search:": Prefix(search, "WORDS", "search the web"),
    "/add": Prefix(slash.add, "[FILES]", "show files to the model with every request, or list them"),
    "/drop": Prefix(slash.drop, "[FILES]", "stop showing these files, or all"),
    "/diff": Prefix(slash.diff, "", "show this chat's uncommitted changes"),
    "/undo": Prefix(slash.undo, "", "take back the latest change"),
    "/model": Prefix(slash.model, "[MODEL]", "show the model, or switch to another"),
    "/clear": Prefix(slash.clear, "", "forget the conversation"),
    "/help": Prefix(_help, "", "show this list"),
}
