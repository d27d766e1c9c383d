"""What a command may see and change, worked out once for every mechanism."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from python_vibe.safety.interpreter import installation
from python_vibe.secrets import is_secret_file

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/sys/devices/system/cpu")
# The rest of /etc can hold passwords, such as a package index's in pip.conf.
_ETC = (
    *("alternatives", "fonts", "group", "hosts", "ld.so.cache", "localtime", "mime.types", "nsswitch.conf"),
    *("os-release", "passwd", "pki/ca-trust", "pki/tls/certs", "protocols", "services", "ssl/certs", "timezone"),
)


@dataclass(frozen=True)
class Policy:
    """Nothing else can be read. Where paths nest, the deepest one decides."""

    root: Path
    readable: list[Path]
    writable: list[Path]
    hidden: list[Path]


def policy_for(root: Path, writable: Path, scratch: Path, python: Path) -> Policy:
    system = [*map(Path, _SYSTEM), *(Path("/etc", name) for name in _ETC)]
    needed = [path for path in installation(python, root) if not any(map(path.is_relative_to, system))]
    readable = [path for path in dict.fromkeys([*system, *needed, root]) if path.exists()]
    home = Path.home().resolve()
    hidden = set(_private(root, home))
    if not home.is_relative_to(root) and any(map(home.is_relative_to, readable)) and home.exists():
        hidden.add(home)
    outermost = [path for path in hidden if hidden.isdisjoint(path.parents)]
    return Policy(root, readable, [writable, scratch], sorted(outermost))


def _private(root: Path, home: Path) -> Iterator[Path]:
    """Git folders, secret files and ways to reach other programs, and the home folder if the project contains it."""
    pending = [root]
    while pending:
        folder = pending.pop()
        try:
            entries = list(os.scandir(folder))
        except OSError:
            yield folder
            continue
        for entry in entries:
            path = Path(entry.path)
            is_folder = entry.is_dir(follow_symlinks=False)
            if is_folder and (entry.name == "node_modules" or (path / "pyvenv.cfg").exists()):
                continue
            personal = path == home or (folder == home and entry.name.startswith("."))
            if personal or entry.name.lower() == ".git" or _is_channel(entry) or _is_secret(path, root, is_folder):
                target = Path(os.path.realpath(path))
                if target.exists() and root in target.parents:
                    yield target
            elif is_folder:
                pending.append(path)


def _is_secret(path: Path, root: Path, is_folder: bool) -> bool:
    """A folder is secret if any file in it would be, as with `.ssh`."""
    return is_secret_file(path.relative_to(root) / "file" if is_folder else path.relative_to(root))


def _is_channel(entry: os.DirEntry[str]) -> bool:
    if entry.is_file() or entry.is_dir() or entry.is_symlink():
        return False
    mode = entry.stat().st_mode
    return stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode)
