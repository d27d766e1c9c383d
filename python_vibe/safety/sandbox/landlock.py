"""Landlock and seccomp, which need nothing installed. Run as a script, this confines itself and becomes the command.

Landlock does not cover sockets on every kernel, or a file's mode on any. So seccomp refuses sockets, and private mounts
show the scratch copy at the project's path and make the rest read-only. Where the system forbids private mounts, the
copy stays at its own path, and changes of mode are ignored.
"""

import ctypes
import json
import os
import struct
import sys

TYPE_CHECKING = False  # This script starts before every command, and importing typing would slow it.
if TYPE_CHECKING:
    from python_vibe.safety.sandbox.policy import Policy

# From linux/landlock.h. Version 3 is the first that stops truncation; version 6 can keep signals inside.
_EXECUTE, _WRITE, _READ, _LIST, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_ALL = (1 << 15) - 1
_READABLE = _EXECUTE | _READ | _LIST
_FOR_FILES = _EXECUTE | _WRITE | _READ | _TRUNCATE
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _MOUNT_SETATTR = 444, 445, 446, 442
_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")
_PROC = ("/proc/self", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat")

# For each processor: its audit number; socketpair; the calls refused (socket, setpgid and setsid, which would leave
# the group that gets killed, the key ring, io_uring); and those that set a mode, owner, time or attribute.
_CALLS = {
    "x86_64": (
        0xC000003E,
        53,
        (41, 109, 112, 248, 249, 250, 425),
        (90, 91, 92, 93, 94, 132, 188, 189, 190, 197, 198, 199, 235, 260, 261, 268, 280, 452, 463, 466, 469),
    ),
    "aarch64": (
        0xC00000B7,
        199,
        (198, 154, 157, 217, 218, 219, 425),
        (5, 6, 7, 14, 15, 16, 52, 53, 54, 55, 88, 452, 463, 466, 469),
    ),
}


def wrap(argv: list[str], policy: "Policy", *, mounts: bool = True) -> list[str]:
    return [sys.executable, "-IS", __file__, json.dumps(vars(policy) | {"mounts": mounts}, default=str), *argv]


def confine(root: str, view: str, temporary: str, readable: list[str], hidden: list[str], *, mounts: bool) -> None:
    writable = [root, temporary, "/dev/shm"] if mounts else [view, temporary]
    grants = [(path, _READABLE) for path in (*readable, *_PROC)] + [(path, _ALL) for path in (*writable, *_DEVICES)]
    if mounts:
        _mount_privately(root, view, temporary, readable, hidden)
    _call("prctl", 38, 1, 0, 0, 0)  # no new privileges
    _call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))
    _call("prctl", 1, 9, 0, 0, 0)  # die with the parent
    _restrict_files(grants, [] if mounts else hidden)
    _restrict_calls(ignore_modes=not mounts)


def _call(name: str, *arguments: int | bytes | None) -> int:
    function = getattr(ctypes.CDLL(None, use_errno=True), name)
    result = function(*(ctypes.c_long(value) if isinstance(value, int) else value for value in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def _mount_privately(root: str, view: str, temporary: str, readable: list[str], hidden: list[str]) -> None:
    bind, recursive, private, read_only = 0x1000, 0x4000, 0x40000, 1
    user, group = os.getuid(), os.getgid()
    _call("unshare", 0x10000000 | 0x08000000 | 0x20000)  # users, System V IPC, mounts
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    _call("syscall", _MOUNT_SETATTR, -100, b"/", 0x8000, struct.pack("4Q", read_only, 0, private, 0), 32)
    covers = [*hidden, "/dev/shm"]
    covered = tuple(os.path.join(path, "") for path in (root, *covers))
    sources = {path: path for path in readable if path.startswith(covered)} | {root: view, temporary: temporary}
    # Opened first, since each mount may cover the source of the next.
    opened = {path: f"/proc/self/fd/{os.open(source, os.O_PATH)}" for path, source in sources.items()}
    for path in sorted({*covers, *opened}, key=len):
        if path not in opened:
            _call("mount", b"none", os.fsencode(path), b"tmpfs", 0, b"size=1g")
            continue
        if not os.path.exists(path):
            os.makedirs(path if os.path.isdir(opened[path]) else os.path.dirname(path), exist_ok=True)
            if not os.path.exists(path):
                os.mknod(path)
        _call("mount", opened[path].encode(), os.fsencode(path), None, bind | recursive, None)
        if path in (root, temporary):
            _call("syscall", _MOUNT_SETATTR, -100, os.fsencode(path), 0, struct.pack("4Q", 0, read_only, 0, 0), 32)
    os.chdir(root)


def _restrict_files(grants: list[tuple[str, int]], hidden: list[str]) -> None:
    version = _call("syscall", _CREATE_RULESET, None, 0, 1)
    if version < 3:
        raise OSError("Landlock needs Linux 6.2 or later")
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("3Q", _ALL, 0, 3 if version >= 6 else 0), 24, 0)
    while grants:
        path, rights = grants.pop()
        if path in hidden or not os.path.exists(path):
            continue
        if any(secret.startswith(os.path.join(path, "")) for secret in hidden):
            grants += [(entry.path, rights) for entry in os.scandir(path) if not entry.is_symlink()]
            rights = _LIST
        target = os.open(path, os.O_PATH)
        rights &= _ALL if os.path.isdir(path) else _FOR_FILES
        _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, target), 0)
        os.close(target)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)


def _restrict_calls(*, ignore_modes: bool) -> None:
    processor, socketpair, refused, modes = _CALLS[os.uname().machine]
    load, mask, equal, at_least, answer = 0x20, 0x54, 0x15, 0x35, 0x06
    allow, refuse, ignore = ((answer, 0, 0, verdict) for verdict in (0x7FFF0000, 0x50001, 0x50000))
    program = [(load, 0, 0, 4), (equal, 1, 0, processor), refuse, (load, 0, 0, 0), (at_least, 0, 1, 1 << 30), refuse]
    for numbers, verdict in ((refused, refuse), (modes if ignore_modes else (), ignore)):
        for number in numbers:
            program += [(equal, 0, 1, number), verdict]
    # asyncio needs a pair of stream sockets. One of a datagram pair could send to any address.
    program += [(equal, 0, 4, socketpair), (load, 0, 0, 24), (mask, 0, 0, 0xF), (equal, 1, 0, 1), refuse, allow]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    _call("prctl", 22, 2, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)


if __name__ == "__main__":
    confine(**json.loads(sys.argv[1]))
    os.execv(sys.argv[2], sys.argv[2:])
