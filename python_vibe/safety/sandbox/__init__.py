"""Running a command without a shell, inside the best sandbox that works on this machine."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Protocol

from python_vibe.safety.allowlist import TOOLS, is_python
from python_vibe.safety.interpreter import project_python
from python_vibe.safety.sandbox import bubblewrap, landlock, seatbelt
from python_vibe.safety.sandbox.policy import Policy, policy_for
from python_vibe.safety.sandbox.process import Completed, run_limited

__all__ = ["TIMEOUT_SECONDS", "Completed", "Run", "available", "mechanism", "run", "run_script", "start"]

TIMEOUT_SECONDS = 120
Wrap = Callable[[list[str], Policy], list[str]]
MECHANISMS: dict[str, tuple[str, Wrap]] = {
    "bubblewrap": ("linux", bubblewrap.wrap),
    "Landlock": ("linux", landlock.wrap),
    "sandbox-exec": ("darwin", seatbelt.wrap),
}
_PASSED_ON = ("LANG", "LC_ALL", "LC_CTYPE", "TZ", "SYSTEMROOT", "PATHEXT")


class Run(Protocol):
    """`run`, or something in its place."""

    def __call__(
        self, argv: Sequence[str], root: Path, *, timeout: float = ..., writable: Path | None = ...
    ) -> Completed: ...


@cache
def mechanism() -> str | None:
    """The first mechanism that really starts Python here and keeps it from a file outside the project."""
    with _scratch() as root, _scratch() as scratch, _scratch() as outside:
        (outside / "file").touch()
        code = "import sys\ntry: open(sys.argv[1])\nexcept OSError: print('kept out')"
        for label, (platform, _) in MECHANISMS.items():
            if sys.platform == platform:
                result = _run(label, ["python", "-ISc", code, str(outside / "file")], root, scratch)
                if result.status == 0 and "kept out" in result.output:
                    return label
    return None


def available() -> bool:
    return mechanism() is not None


def run(
    argv: Sequence[str], root: Path, *, timeout: float = TIMEOUT_SECONDS, writable: Path | None = None
) -> Completed:
    """Run in `root`, writing only under `writable` (all of `root` by default). `python` is the project's own.

    With no sandbox the command still runs, with a cleared environment: ask `available` first.
    """
    root = root.resolve()
    with _scratch() as scratch:
        return _run(mechanism(), argv, root, scratch, timeout=timeout, writable=writable)


def run_script(code: str, root: Path, *, writable: Path | None = None) -> Completed:
    """Run Python source as if it were a file in `root`, without putting one there."""
    root = root.resolve()
    with _scratch() as scratch:
        (script := scratch / "draft.py").write_text(code, encoding="utf-8")
        result = _run(mechanism(), ["python", str(script)], root, scratch, writable=writable, PYTHONPATH=str(root))
    return replace(result, output=result.output.replace(str(script), script.name))


def start(argv: Sequence[str], folder: Path) -> subprocess.Popen[bytes]:
    """A process to talk to through pipes, which has only the empty `folder`. The caller sets its limits and ends it."""
    folder = folder.resolve()
    command, environment = _confined(mechanism(), argv, folder, folder, None)
    pipe, nothing = subprocess.PIPE, subprocess.DEVNULL
    return subprocess.Popen(
        command, cwd=folder, env=environment, stdin=pipe, stdout=pipe, stderr=nothing, start_new_session=True
    )


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="python-vibe-", ignore_cleanup_errors=True) as name:
        yield Path(name).resolve()


def _run(
    label: str | None,
    argv: Sequence[str],
    root: Path,
    scratch: Path,
    *,
    timeout: float = TIMEOUT_SECONDS,
    writable: Path | None = None,
    **variables: str,
) -> Completed:
    command, environment = _confined(label, argv, root, scratch, writable)
    had_git = os.path.lexists(root / ".git")
    try:
        return run_limited(command, root, environment | variables, timeout)
    except OSError as error:
        return Completed(127, f"{command[0]}: {error.strerror}")
    finally:
        # A folder that does not exist cannot be protected, and git would run what its settings name.
        if not had_git and os.path.lexists(root / ".git"):
            (root / ".git").rename(root / f".git-refused-{scratch.name[-8:]}")


def _confined(
    label: str | None, argv: Sequence[str], root: Path, scratch: Path, writable: Path | None
) -> tuple[list[str], dict[str, str]]:
    """The command to start, and its environment."""
    python = project_python(root)
    command = _resolved(argv, python)
    if label:
        policy = policy_for(root, (root / (writable or root)).resolve(), scratch, python)
        command = MECHANISMS[label][1](command, policy)
    return command, _environment(python, scratch) | _sources(root, python)


def _resolved(argv: Sequence[str], python: Path) -> list[str]:
    program, *arguments = argv
    if is_python(program):
        return [str(python), *arguments]
    if program in TOOLS:
        return [str(python), "-m", *argv]
    return [shutil.which(program, path=_search_path(python)) or program, *arguments]


def _search_path(python: Path) -> str:
    return os.pathsep.join([str(python.parent), os.defpath])


def _sources(root: Path, python: Path) -> dict[str, str]:
    """An interpreter from outside the project has its `src` layout not installed, or installed from another copy."""
    src = root / "src"
    packages_only = any(src.glob("*/__init__.py")) and not any(src.glob("*.py"))
    return {"PYTHONPATH": str(src)} if packages_only and not python.is_relative_to(root) else {}


def _environment(python: Path, scratch: Path) -> dict[str, str]:
    return {
        **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
        **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"), str(scratch)),
        "PATH": _search_path(python),
        "NO_COLOR": "1",
        "PYTHONUTF8": "1",
        "PYTHONUNBUFFERED": "1",
        "PYTHONUSERBASE": str(Path.home() / ".local"),
        # No caches in the project: bytecode can outlive an edit that keeps a file's size within one second.
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTEST_ADDOPTS": "-o cache_dir=$TMPDIR/pytest-cache",
        "RUFF_NO_CACHE": "true",
        "MYPY_CACHE_DIR": str(scratch / "mypy-cache"),
    }
