"""The `python-vibe` command line. A command's module is imported only when it runs, so that help is instant."""

import argparse
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from python_vibe import __version__
from python_vibe.commands.printable import printable
from python_vibe.console import Parser, exit_status, positive
from python_vibe.errors import UsageError, UserError

TINY_MODEL = "ollama:qwen2.5-coder:0.5b"

OPTIONS: dict[str, dict[str, Any]] = {
    "task": {"nargs": "+", "metavar": "TASK", "help": "what to do; [file.py] or [file.py:10-20] attaches code"},
    "question": {"nargs": "+", "metavar": "QUESTION", "help": "[file.py] or [file.py:10-20] attaches code"},
    "prompt": {"nargs": "+", "metavar": "PROMPT", "help": "what the script should do"},
    "paths": {"nargs": "+", "metavar": "PATH", "help": "files, or folders of Python files"},
    "path": {"nargs": "?", "default": "", "metavar": "PATH", "help": "a folder of the project"},
    "--model": {
        "help": "a .gguf file, an export or adapter folder, hf:OWNER/REPO, ollama:NAME or openai:NAME "
        "(default: $PYTHON_VIBE_MODEL, the config file, then ollama:qwen2.5-coder:7b)"
    },
    "--tiny": {"action": "store_const", "const": TINY_MODEL, "dest": "model", "help": f"use {TINY_MODEL}"},
    "--base-url": {"metavar": "URL", "help": "the server of an openai: model"},
    "--context-size": {"type": positive, "metavar": "N", "help": "the model's context, in tokens"},
    "--root": {"type": Path, "default": Path(), "metavar": "DIR", "help": "the project (default: this folder)"},
    "--scope": {"type": Path, "metavar": "DIR", "help": "read and write only in this folder of the project"},
    "--yes": {"action": "store_true", "help": "approve writes and sandboxed commands without asking"},
    "--dry-run": {"action": "store_true", "help": "show the changes, but write and run nothing"},
    "--json": {"action": "store_true", "help": "print the result as JSON"},
    "--max-steps": {"type": positive, "default": 20, "metavar": "N", "help": "actions for one task (default: 20)"},
    "--attempts": {"type": positive, "default": 1, "metavar": "N", "help": "try up to N times; keep the first to pass"},
    "--test-command": {
        "metavar": "LINE",
        "help": "the command that runs the project's tests (default: $PYTHON_VIBE_TEST_COMMAND, the config file, "
        "then pytest or unittest)",
    },
    "--continue": {"action": "store_true", "dest": "resume", "help": "go on with this project's last conversation"},
    "--out": {"metavar": "FILE", "help": "save the script in the project"},
    "--run": {"action": "store_true", "help": "run the script, and repair it once if it fails"},
    "--format": {"choices": ("table", "jsonl", "markdown"), "default": "table", "help": "default: table"},
    "--fresh": {"action": "store_true", "help": "review unchanged files again instead of resuming"},
    "--budget": {"type": positive, "default": 1000, "metavar": "N", "help": "size in tokens (default: 1000)"},
    "--host": {"default": "127.0.0.1", "help": "any address but loopback needs $PYTHON_VIBE_SERVE_KEY"},
    "--port": {"type": int, "default": 8765, "help": "default: 8765"},
}
_MODEL = "--model --tiny --base-url --context-size"
# Taken by every command, so that one set of flags serves a whole script.
_HARMLESS = f"{_MODEL} --root --yes --max-steps --test-command"


class Command(NamedTuple):
    summary: str
    example: str
    options: str
    # Accepted and left out of the help, since they change nothing here.
    moot: str = "--dry-run"


COMMANDS = {
    "run": Command(
        "change the project, and check the change with its tests",
        'run "fix the NameError in [shop/cart.py]"',
        f"task {_MODEL} --root --scope --yes --dry-run --json --max-steps --attempts --test-command",
    ),
    "ask": Command(
        "answer a question about the project, changing nothing",
        'ask "what does listen_addr return?"',
        f"question {_MODEL} --root --scope --json --max-steps",
        moot="--dry-run --attempts",
    ),
    "chat": Command(
        "talk, edit, test and commit in one session",
        "chat --tiny",
        f"--continue {_MODEL} --root --scope --yes --dry-run --max-steps --attempts --test-command",
    ),
    "draft": Command(
        "write one script from one prompt",
        'draft "count the Markdown files here" --run',
        f"prompt --out --run {_MODEL} --root --scope --yes --dry-run --json",
    ),
    "review": Command(
        "look for bugs in many files",
        "review src --format markdown > review.md",
        f"paths --format --fresh {_MODEL} --root --scope --json",
    ),
    "map": Command("outline the project, the most used files first", "map src", "path --budget --root --scope --json"),
    "undo": Command("take back the latest run; repeat to go further back", "undo", "--root --json", moot=""),
    "serve": Command("offer the model to an editor, as an OpenAI API", "serve --port 8765", f"--host --port {_MODEL}"),
}


def build_parser() -> Parser:
    parser = Parser(
        prog="python-vibe",
        description="A local coding agent for Python projects.",
        example=f"python-vibe {COMMANDS['run'].example}",
    )
    parser.add_argument("--version", action="version", version=f"python-vibe {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        sub = commands.add_parser(
            name,
            help=command.summary,
            description=f"{command.summary[0].upper()}{command.summary[1:]}.",
            example=f"python-vibe {command.example}",
            allow_abbrev=False,
        )
        shown = command.options.split()
        for option in dict.fromkeys([*shown, *_HARMLESS.split(), *command.moot.split()]):
            added = sub.add_argument(option, **OPTIONS[option])
            if option not in shown:
                added.help = argparse.SUPPRESS
    return parser


def main(argv: list[str] | None = None) -> int:
    if argv is None:
        _prepare_process()
    return exit_status(lambda: _dispatch(argv))


def _prepare_process() -> None:
    # Leaving by an exception lets a run stop its command, record what that changed and write its log.
    for stop in signal.Signals:
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, lambda number, _: sys.exit(128 + number))


def _dispatch(argv: list[str] | None) -> int:
    parser = build_parser()
    if not (sys.argv[1:] if argv is None else argv):
        parser.print_help(sys.stderr)
        return UsageError.status
    try:
        args = parser.parse_args(argv)
        return import_module(f"python_vibe.commands.{args.command}").main(args)
    except UserError as error:
        error.args = (printable(str(error)),)
        raise
