"""The commands that a model may ask to run.

Python can do anything, so this list only turns away what cannot be meant or cannot work. The sandbox is the limit.
"""

import re
from collections.abc import Sequence

from python_vibe.safety.guard import check

TOOLS = ("pytest", "ruff", "mypy", "pyflakes", "flake8", "pylint", "coverage")
_INSTALLERS = frozenset({"pip", "ensurepip", "venv", "virtualenv", "uv", "pipx", "poetry", "conda"})
_SHELL_SYNTAX = re.compile(r"\|\|?|&&?|;|<<?|[12&]?>>?(?:&[12]|/\S*)?")


def is_python(program: str) -> bool:
    return re.fullmatch(r"python(?:3(?:\.\d+)?)?", program) is not None


def refusal(argv: Sequence[str]) -> str | None:
    """Why `argv` may not run, as advice for whoever asked, or None if it may."""
    if not argv:
        return "The command is empty"
    if not is_python(argv[0]) and argv[0] not in TOOLS:
        return f"{argv[0][:40]} is not allowed. Use one of: python, {', '.join(TOOLS)}"
    if operator := next(filter(_SHELL_SYNTAX.fullmatch, argv), None):
        return f"There is no shell, so {operator} does not work. Run one plain command"
    if is_python(argv[0]) and len(argv) == 1:
        return "python needs a script, or -m and a module"
    if is_python(argv[0]) and _module(argv[1:]) in _INSTALLERS:
        return "Installing packages is not allowed. Ask the user to install them"
    return "; ".join(map(str, check(" ".join(argv)))) or None


def runs_tests(argv: Sequence[str]) -> bool:
    return (_module(argv[1:]) if is_python(argv[0]) else argv[0]) in ("pytest", "unittest")


def _module(arguments: Sequence[str]) -> str:
    """The top-level package that Python's -m option names, however the options are spelt."""
    found = re.match(r"(?:-[A-Za-z]*[WX] ?\S+ |-[^\Wcm]+ )*+-[^\Wcm]*m ?(\w+)", " ".join(arguments))
    return found[1] if found else ""
