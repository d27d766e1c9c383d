"""What a command may see and change, worked out once for every mechanism."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from python_vibe.safety.interpreter import installation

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
    # The scratch copy, which is writable. A mechanism that can mount shows it at `root`.
    view: Path
    temporary: Path
    readable: list[Path]
    # Folders that lie inside readable ones, as a project in /usr/src does.
    hidden: list[Path]


def policy_for(root: Path, view: Path, temporary: Path, python: Path, lent: Sequence[Path] = ()) -> Policy:
    system = [*map(Path, _SYSTEM), *(Path("/etc", name) for name in _ETC)]
    needed = installation(python, root)
    outside = [path for path in dict.fromkeys([*system, *needed]) if path.exists()]
    private = {Path.home().resolve(), root} - {view}
    hidden = [path for path in private if path.exists() and any(folder in path.parents for folder in outside)]
    covered = [path for path in needed if any(folder in path.parents for folder in system)]
    covered = [path for path in covered if not any(map(path.is_relative_to, hidden))]
    return Policy(root, view, temporary, [*(path for path in outside if path not in covered), *lent], sorted(hidden))
