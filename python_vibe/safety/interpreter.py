"""Finding the project's own Python, and the folders it needs, without running anything that the project holds."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_PROGRAMS = ("bin/python", "Scripts/python.exe", "python.exe")
# Only these parts of an installation are exposed: its prefix may be a folder such as ~/.local.
_PARTS = ("bin", "lib", "lib64", "include", "share/zoneinfo", "pyvenv.cfg")
_MAX_LINKS = 10


def project_python(root: Path) -> Path:
    """The project's environment, else the active one, else the user's usual Python."""
    active = filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    for folder in (root / ".venv", root / "venv", root / "env", *map(Path, active)):
        for program in _PROGRAMS:
            if (folder / program).is_file():
                return folder.resolve() / program
    return _usual_python()


@cache
def _usual_python() -> Path:
    """Ours, unless pipx or uv keeps it apart from the user's packages. One on PATH may be a shim, so it is asked."""
    apart = any(Path(sys.prefix, name).exists() for name in ("pipx_metadata.json", "uv-receipt.toml"))
    if apart and (program := shutil.which("python3")):
        asked = subprocess.run([program, "-Ic", "import sys; print(sys.executable)"], capture_output=True, text=True)
        if asked.returncode == 0:
            return Path(asked.stdout.strip())
    return Path(sys.executable)


def installation(python: Path, root: Path) -> list[Path]:
    """What `python` reads outside the project. Paths that the project can redirect with a link are left out."""
    folders = []
    for program in _programs_behind(python):
        prefix = program.parent.parent
        is_python = program.parent.name == "bin" and program.name.startswith(("python", "pypy")) and program.exists()
        if is_python and not prefix.resolve().is_relative_to(root):
            spellings = {prefix, prefix.resolve()}
            folders += [folder / part for folder in spellings if not folder.is_relative_to(root) for part in _PARTS]
    if not (python.parent.parent / "pyvenv.cfg").exists():
        folders += Path.home().glob(".local/lib/python3*/site-packages")
    return folders


def _programs_behind(python: Path) -> Iterator[Path]:
    """Each link on the way to the real program, and the base of an environment that was made with copies."""
    settings = python.parent.parent / "pyvenv.cfg"
    for line in settings.read_text("utf-8", "replace").splitlines() if settings.is_file() else []:
        key, _, value = line.partition("=")
        if key.strip() == "home" and os.path.isabs(value.strip()):
            yield Path(os.path.normpath(value.strip()), "python3")
    for _ in range(_MAX_LINKS):
        yield python
        if not python.is_symlink():
            return
        python = Path(os.path.normpath(python.parent / python.readlink()))
