"""The programs and variables that a command meets, in which `python` and its tools are the project's own."""

import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from python_vibe.safety.allowlist import LAUNCHERS, NO_INSTALLING, TOOLS, VALUE_OPTIONS, is_python

_PASSED_ON = ("LANG", "LC_ALL", "LC_CTYPE", "TZ", "SYSTEMROOT", "PATHEXT")
_REFUSE = f"echo {shlex.quote(NO_INSTALLING)} >&2; exit 1"
_LAUNCHER = f"""\
[ "$1" = run ] || {{ {_REFUSE}; }}
shift
while [ $# -gt 1 ]; do
  case $1 in
    {"|".join(VALUE_OPTIONS)}) shift 2;;
    -m) set -- python "$@";;
    -*) shift;;
    *) break;;
  esac
done
case $1 in *.py) set -- python "$@";; esac
exec "$@"
"""


def resolved(argv: Sequence[str], python: Path) -> list[str]:
    program, *arguments = argv
    if is_python(program):
        return [str(python), *arguments]
    if program in TOOLS:
        return [str(python), "-m", *argv]
    return [shutil.which(program, path=search_path(python)) or program, *arguments]


def search_path(python: Path) -> str:
    return os.pathsep.join([str(python.parent), os.defpath, *["/usr/local/bin"] * (os.name == "posix")])


def write_programs(folder: Path, python: Path) -> None:
    """Fill a folder for the front of a shell's PATH, so that a name means there what it means to `resolved`."""
    start = f"exec {shlex.quote(str(python))}"
    scripts = {
        **dict.fromkeys(("python", "python3"), f'{start} "$@"'),
        **{tool: f'{start} -m {tool} "$@"' for tool in TOOLS},
        **dict.fromkeys(("pip", "pip3"), f'case $1 in list|show|freeze|check) {start} -m pip "$@";; esac; {_REFUSE}'),
        **dict.fromkeys(LAUNCHERS, _LAUNCHER),
    }
    folder.mkdir(exist_ok=True)
    for name, script in scripts.items():
        (folder / name).write_bytes(os.fsencode(f"#!/bin/sh\n{script}\n"))
        (folder / name).chmod(0o755)


def needs_sources(root: Path, python: Path) -> bool:
    """Whether `src` must be put on the path: an interpreter from outside has it not installed, or from another copy."""
    src = root / "src"
    return not python.is_relative_to(root) and any(src.glob("*/__init__.py")) and not any(src.glob("*.py"))


def variables(python: Path, temporary: Path) -> dict[str, str]:
    return {
        **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
        **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"), str(temporary)),
        "PATH": search_path(python),
        "NO_COLOR": "1",
        "GIT_CONFIG_NOSYSTEM": "1",
        "PYTHONUTF8": "1",
        "PYTHONUNBUFFERED": "1",
        "PYTHONUSERBASE": str(Path.home() / ".local"),
        # A cache in the copy would only be thrown away.
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTEST_ADDOPTS": "-o cache_dir=$TMPDIR/pytest-cache",
        "RUFF_NO_CACHE": "true",
        "MYPY_CACHE_DIR": str(temporary / "mypy-cache"),
    }
