"""Bubblewrap: new namespaces that hold only what the policy names, with a loopback interface of their own."""

import shutil

from python_vibe.safety.sandbox.policy import Policy


def wrap(argv: list[str], policy: Policy) -> list[str]:
    hidden = [path for path in policy.hidden if path != policy.root]
    mounts = [(path, ["--ro-bind", path, path]) for path in policy.readable]
    mounts += [(path, ["--tmpfs", path]) for path in hidden]
    mounts += [(policy.root, ["--bind", policy.view, policy.root])]
    mounts += [(policy.temporary, ["--bind", policy.temporary, policy.temporary])]
    mounts.sort(key=lambda mount: len(mount[0].parts))
    options = [
        *("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
        *("--dev", "/dev", "--proc", "/proc", "--remount-ro", "/proc"),
        *(word for _, words in mounts for word in words),
        *(word for path in [*hidden, "/"] for word in ("--remount-ro", path)),
        *("--chdir", policy.root),
    ]
    return [shutil.which("bwrap") or "bwrap", *map(str, options), "--", *argv]
