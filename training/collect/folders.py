"""The folders in which agents keep their files, on each system."""

import os
import sys
from pathlib import Path

# Each is a folder and a glob below it. The globs are narrow, so that settings and credentials are never opened.
Places = list[tuple[Path, str]]


def moved(variable: str, default: Path) -> Path:
    """The folder that an environment variable names, if it is set."""
    return Path(os.environ.get(variable) or default).expanduser()


def settings_folder(*, roaming: bool = True) -> Path:
    home = Path.home()
    windows = ("APPDATA", home / "AppData/Roaming") if roaming else ("LOCALAPPDATA", home / "AppData/Local")
    by_system = {"darwin": home / "Library/Application Support", "win32": moved(*windows)}
    return by_system.get(sys.platform, moved("XDG_CONFIG_HOME", home / ".config"))
