"""Bubblewrap: new namespaces that hold only what the policy names, with a loopback interface of their own."""

import shutil

from python_vibe.safety.sandbox.policy import Policy


def wrap(argv: list[str], policy: Policy) -> list[str]:
    mounts = [(path, ["--ro-bind", path, path]) for path in policy.readable if path not in policy.writable]
    mounts += [(path, ["--bind", path, path]) for path in policy.writable]
    mounts += [
        (path, ["--tmpfs", path] if path.is_dir() else ["--ro-bind", "/dev/null", path]) for path in policy.hidden
    ]
    mounts.sort(key=lambda mount: len(mount[0].parts))
    sealed = [
        word for path in [*filter(lambda path: path.is_dir(), policy.hidden), "/"] for word in ("--remount-ro", path)
    ]
    options = [
        *("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
        *("--dev", "/dev", "--proc", "/proc", "--remount-ro", "/proc"),
        *(word for _, words in mounts for word in words),
        *sealed,
        *("--chdir", policy.root),
    ]
    return [shutil.which("bwrap") or "bwrap", *map(str, options), "--", *argv]
