"""The commands that a model may ask to run: any shell line inside a sandbox, and without one only Python's tools.

Python can do anything, so the list only turns away what cannot be meant or cannot work. The sandbox is the limit.
"""

import os
import re
import shlex
from collections.abc import Sequence

from python_vibe.safety.guard import check

TOOLS = ("pytest", "ruff", "mypy", "pyflakes", "flake8", "pylint", "coverage")
# Their `run` means no more than "with the project's interpreter".
LAUNCHERS = ("uv", "poetry", "pdm", "pipenv", "hatch", "rye")
VALUE_OPTIONS = ("--with", "--extra", "--group", "--python", "-p", "--project", "--package", "--env-file")
NO_INSTALLING = "Installing packages is not allowed. Ask the user to install them"
_INSTALLERS = frozenset({"pip", "ensurepip", "venv", "virtualenv", "uv", "pipx", "poetry", "conda"})
_SHELL_SYNTAX = re.compile(r"\|\|?|&&?|;|<<?|[12&]?>>?(?:&[12]|/\S*)?")
# A line in which a shell would do no more than split the words and remove the quotes.
_PLAIN = re.compile(r"""(?:[\w \t./:=,@%+^-]|'[^']*'|"(?:[^"$`\\]|\\[^$`\n])*+")*+""")
# What may stand round a test command and leave it one: a folder, variables, a launcher and filters of its output.
_AROUND_TESTS = re.compile(
    rf"(?:cd \S+ && )?(?:\w+=\S* )*(?:timeout \d+ )?(?:(?:{'|'.join(LAUNCHERS)}) run (?:--\S+ )*)?"
    r"(?P<command>[^|;&<>\n]*?)(?: 2>&1)?(?: ?\| ?(?:head|tail|grep)\b[^|;&<>\n]*)*"
)
_REWRITING_OPTION = re.compile(r"--[\w-]*(?:update|regen|snapshot|record|accept)")


def to_argv(line: str, *, shell: bool) -> list[str]:
    """The command that a line asks for. Raises ValueError, with advice for whoever asked, if it may not run.

    A plain call of Python or one of its tools needs no shell, and gets none.
    """
    # In a here-document, a comment or an expansion, a quote need not be closed.
    if shell and re.search(r"<<|#|\$[('{]", line) and not _PLAIN.fullmatch(line):
        return _in_shell(line)
    try:
        argv = shlex.split(line)
    except ValueError as error:
        raise ValueError(f"The command cannot be split: {error}") from None
    if shell and argv and not (_PLAIN.fullmatch(line) and (is_python(argv[0]) or argv[0] in TOOLS)):
        return _in_shell(line)
    if reason := refusal(argv):
        raise ValueError(reason)
    return argv


def shell_line(argv: Sequence[str]) -> str | None:
    """The line that `argv` gives to a shell, if that is what it does."""
    return argv[2] if len(argv) == 3 and argv[0] in ("/bin/bash", "/bin/sh") and argv[1] == "-c" else None


def mentions_git(argv: Sequence[str]) -> bool:
    return any(re.search(r"\bgit\b", word) for word in argv)


def _in_shell(line: str) -> list[str]:
    if violations := check(line):
        raise ValueError("; ".join(map(str, violations)))
    return ["/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh", "-c", line]


def is_python(program: str) -> bool:
    return re.fullmatch(r"python(?:3(?:\.\d+)?)?", program) is not None


def refusal(argv: Sequence[str]) -> str | None:
    """Why `argv` may not run without a shell, as advice for whoever asked, or None if it may."""
    if not argv:
        return "The command is empty"
    if not is_python(argv[0]) and argv[0] not in TOOLS:
        return f"{argv[0][:40]} is not allowed. Use one of: python, {', '.join(TOOLS)}"
    if operator := next(filter(_SHELL_SYNTAX.fullmatch, argv), None):
        return f"There is no shell, so {operator} does not work. Run one plain command"
    if is_python(argv[0]) and len(argv) == 1:
        return "python needs a script, or -m and a module"
    if is_python(argv[0]) and _module(argv[1:]) in _INSTALLERS:
        return NO_INSTALLING
    return "; ".join(map(str, check(" ".join(argv)))) or None


def runs_tests(argv: Sequence[str]) -> bool:
    """Whether it runs tests and does nothing else, such as rewriting their snapshots."""
    if (line := shell_line(argv)) is not None:
        found = _AROUND_TESTS.fullmatch(line)
        argv = re.sub(r"^\S*/bin/", "", found["command"]).split() if found else []
    if not argv or any(map(_REWRITING_OPTION.match, argv)):
        return False
    return (_module(argv[1:]) if is_python(argv[0]) else argv[0]) in ("pytest", "unittest")


def _module(arguments: Sequence[str]) -> str:
    """The top-level package that Python's -m option names, however the options are spelt."""
    found = re.match(r"(?:-[A-Za-z]*[WX] ?\S+ |-[^\Wcm]+ )*+-[^\Wcm]*m ?(\w+)", " ".join(arguments))
    return found[1] if found else ""
