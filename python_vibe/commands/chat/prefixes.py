"""What each prefix and slash command does. Each returns whether it succeeded."""

import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import NamedTuple

from python_vibe.agent.test_runs import REPORT, TEST_SECONDS, Replaced, Suite
from python_vibe.commands.chat.commit import commit
from python_vibe.commands.chat.plan import plan
from python_vibe.commands.chat.search import search
from python_vibe.commands.chat.state import Chat
from python_vibe.commands.undo import describe
from python_vibe.drafting import CODE_BLOCK
from python_vibe.errors import UserError
from python_vibe.formats import results
from python_vibe.project import history
from python_vibe.project.commands import Commands
from python_vibe.project.listing import list_files
from python_vibe.safety import allowlist, sandbox

_SCRIPT = re.compile(r"""(?:\S+\.py|'[^']+\.py'|"[^"]+\.py")(?:\s|$)""")


class Prefix(NamedTuple):
    handle: Callable[[Chat, str], bool]
    # In brackets if it may be left out.
    argument: str
    summary: str


def dispatch(chat: Chat, line: str) -> bool:
    head, colon, text = line.partition(":")
    name = f"{head.lower()}{colon}"
    if name not in PREFIXES:
        if line.startswith("/") and line[1:].isalpha():
            raise UserError(f"{line} is not a command. /help lists them.")
        return _talk(chat, line)
    prefix = PREFIXES[name]
    if prefix.argument[:1].isalpha() and not text.strip():
        raise UserError(f"something must follow, as in {name} {prefix.argument}")
    return prefix.handle(chat, text.strip())


def _talk(chat: Chat, text: str) -> bool:
    reply = chat.talk(text)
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
    _show(chat, f"run: {text}", completed)
    if workspace.changed:
        chat.screen.say(f"It changed {', '.join(workspace.changed)}. /undo takes that back.", "bold")
    return completed.status == 0


def _test(chat: Chat, text: str) -> bool:
    arguments = _split(text)
    workspace = chat.session.workspace()
    files = list_files(workspace.root)
    runs: list[sandbox.Completed | None] = []

    def execute(argv: list[str], inputs: Mapping[str, bytes], replaced: Replaced) -> sandbox.Completed | None:
        argv = [*argv, *(word for word in arguments if word not in argv)]
        if _approved(chat, argv):
            with closing(Commands(workspace)) as commands:
                runs.append(commands.run(argv, timeout=TEST_SECONDS, inputs=inputs, outputs=[REPORT]))
        else:
            runs.append(None)
        return runs[-1]

    Suite(workspace, execute).run([path for path in files if path in arguments])
    if not runs:
        raise UserError("there are no test files here. Ask for some, as in create: tests for FILE")
    if runs[-1]:
        _show(chat, f"test: {text}", runs[-1])
    return bool(runs[-1] and runs[-1].status == 0)


def _split(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UserError(f"the command cannot be split into words: {error}.") from None


def _approved(chat: Chat, argv: list[str]) -> bool:
    chat.session.refuse_in_dry_run()
    return chat.session.supervisor().approve_command(argv, sandboxed=sandbox.available())


def _show(chat: Chat, request: str, completed: sandbox.Completed) -> None:
    if completed.output.strip():
        chat.screen.result(completed.output)
    verdict = "Timed out" if completed.timed_out else f"Exit {completed.status}"
    chat.screen.say(verdict, "bold red" if completed.status else "bold green")
    chat.remember(request, results.exited(completed.status, completed.output))


def _undo(chat: Chat, _: str) -> bool:
    chat.session.refuse_in_dry_run()
    undone = history.undo(chat.session.root)
    if chat.changes and undone.restored == sorted(chat.changes[-1][1]):
        chat.changes.pop()
    chat.screen.result(describe(undone))
    chat.remember("Undo the latest change.", describe(undone))
    return not undone.kept


def _clear(chat: Chat, _: str) -> bool:
    chat.forget()
    chat.screen.say("The conversation is forgotten. Its changes stay.")
    return True


def _help(chat: Chat, _: str) -> bool:
    lines = [f"{f'{name} {prefix.argument}':<20}{prefix.summary}" for name, prefix in PREFIXES.items()]
    lines += [
        f"{'/exit':<20}leave, as Ctrl-D does",
        "",
        "Anything else is talk. [file.py] or [file.py:10-20] attaches code.",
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
    "/undo": Prefix(_undo, "", "take back the latest change"),
    "/clear": Prefix(_clear, "", "forget the conversation"),
    "/help": Prefix(_help, "", "show this list"),
}
