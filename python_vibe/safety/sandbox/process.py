"""Running a process within limits of time, output, memory and processes, and leaving none of its children behind."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from python_vibe.safety.sandbox.mirror import Changes

MAX_OUTPUT_BYTES = 16 << 20
KEPT_BYTES = 256 << 10
# Or half of the machine's memory, if that is less.
MAX_MEMORY_BYTES = 8 << 30
MAX_PROCESSES = 512
_CHECK_SECONDS = 0.1


@dataclass(frozen=True)
class Completed:
    status: int
    # Standard output and standard error together: the start and the end, if there was much.
    output: str
    timed_out: bool = False
    # What it did to the scratch copy. The project itself is as it was.
    changes: Changes = field(default_factory=Changes, compare=False)
    # The files that were asked for from its temporary folder, if it wrote them.
    outputs: dict[str, bytes] = field(default_factory=dict)
    # It was killed at a limit, so its files may be half written.
    stopped: bool = False


class _Output:
    def __init__(self) -> None:
        self.head = bytearray()
        self.tail = bytearray()
        self.size = 0

    def collect(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdout
        with process.stdout as stream:
            while self.size <= MAX_OUTPUT_BYTES and (chunk := stream.read(1 << 16)):
                self.size += len(chunk)
                (self.head if len(self.head) < KEPT_BYTES else self.tail).extend(chunk)
                del self.tail[:-KEPT_BYTES]
            if self.size > MAX_OUTPUT_BYTES:
                kill_tree(process)

    def text(self) -> str:
        gap = b"\n[...]\n" if self.size > len(self.head) + len(self.tail) else b""
        return (self.head + gap + self.tail).decode(errors="replace")


def run_limited(argv: list[str], folder: Path, environment: dict[str, str], timeout: float) -> Completed:
    process = subprocess.Popen(
        argv,
        bufsize=0,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    _limit_forks(process.pid)
    output = _Output()
    reader = threading.Thread(target=output.collect, args=(process,), daemon=True)
    # Popen.wait polls when it is given a timeout, which would add up to 50 ms to each command.
    waiter = threading.Thread(target=process.wait, daemon=True)
    deadline, excess = time.monotonic() + timeout, ""
    try:
        reader.start()
        waiter.start()
        while waiter.is_alive() and not excess and (left := deadline - time.monotonic()) > 0:
            waiter.join(min(left, _CHECK_SECONDS))
            excess = _excess(process.pid) if waiter.is_alive() else ""
        timed_out = waiter.is_alive() and not excess
    finally:
        kill_tree(process)
    status = process.wait()
    reader.join(2)
    if timed_out:
        return Completed(124, output.text(), True, stopped=True)
    if output.size > MAX_OUTPUT_BYTES:
        excess = f"{MAX_OUTPUT_BYTES >> 20} MB of output"
    if excess:
        return Completed(status or 1, f"{output.text()}\nStopped after {excess}", stopped=True)
    return Completed(status, output.text())


def _excess(leader: int) -> str:
    """The limit that a command and its children have passed together, if any.

    The kernel's own limits would not do: they count address space that is never used, and do not bind root.
    """
    import psutil

    family = set()
    with suppress(psutil.Error):
        family = {leader, *(child.pid for child in psutil.Process(leader).children(recursive=True))}
    for pid in psutil.pids() if os.name == "posix" else ():
        with suppress(OSError):
            if os.getsid(pid) == leader:
                family.add(pid)
    if len(family) > MAX_PROCESSES:
        return f"starting over {MAX_PROCESSES} processes"

    def memory(pid: int, *, exact: bool) -> int:
        with suppress(psutil.Error):
            size = psutil.Process(pid).memory_info().rss
            with suppress(psutil.AccessDenied):
                return getattr(psutil.Process(pid).memory_full_info(), "pss", size) if exact else size
            return size
        return 0

    # The quick measure counts a page once for each process that shares it.
    limit = min(MAX_MEMORY_BYTES, psutil.virtual_memory().total // 2)
    over = all(sum(memory(pid, exact=exact) for pid in family) > limit for exact in (False, True))
    return f"using over {limit >> 20} MB of memory" if over else ""


def _limit_forks(pid: int) -> None:
    """Keep a runaway from filling the process table between two checks. Linux counts all of a user's threads."""
    if sys.platform == "linux":
        import resource

        with suppress(OSError, ValueError):
            limit = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2]) + 16 * MAX_PROCESSES
            if not 0 <= resource.getrlimit(resource.RLIMIT_NPROC)[0] <= limit:
                resource.prlimit(pid, resource.RLIMIT_NPROC, (limit, limit))


def kill_tree(process: subprocess.Popen[bytes]) -> None:
    if process.returncode is None:
        kill_children(process)
        process.kill()
    if os.name == "posix":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def kill_children(process: subprocess.Popen[bytes]) -> None:
    import psutil

    with suppress(psutil.Error):
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
