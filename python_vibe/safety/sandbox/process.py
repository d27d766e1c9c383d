"""Running a process within limits of time and output, and leaving none of its children behind."""

import os
import signal
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

MAX_OUTPUT_BYTES = 16 << 20
KEPT_BYTES = 256 << 10


@dataclass(frozen=True)
class Completed:
    status: int
    # Standard output and standard error together: the start and the end, if there was much.
    output: str
    timed_out: bool = False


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
    output = _Output()
    reader = threading.Thread(target=output.collect, args=(process,), daemon=True)
    # Popen.wait polls when it is given a timeout, which would add up to 50 ms to each command.
    waiter = threading.Thread(target=process.wait, daemon=True)
    try:
        reader.start()
        waiter.start()
        waiter.join(timeout)
        timed_out = waiter.is_alive()
    finally:
        kill_tree(process)
    status = process.wait()
    reader.join(2)
    if timed_out:
        return Completed(124, output.text(), True)
    if output.size > MAX_OUTPUT_BYTES:
        return Completed(status or 1, f"{output.text()}\nStopped after {MAX_OUTPUT_BYTES >> 20} MB of output")
    return Completed(status, output.text())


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
