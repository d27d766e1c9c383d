"""Running commands in one lasting sandbox, where pytest is already imported. Starting it takes most of a test run.

The sandbox shares only a pipe with us, and works on copies. Its commands are not kept apart from each other, so it is
for the generator's code, and never for a model's. Python has started before it sees a project, so the project must put
any `src` on pytest's path itself, and name no module after a standard one.
"""

import json
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from python_vibe.files import scratch_dir
from python_vibe.safety import sandbox
from python_vibe.safety.sandbox.process import KEPT_BYTES, kill_tree

# `python -m MODULE`, or `python -c CODE` with any flags.
_FORKABLE = re.compile(r"python -(?:m|[A-Za-z]*c)")
# This process's server for each folder.
_servers: dict[Path, subprocess.Popen[bytes]] = {}


@dataclass(frozen=True)
class Warm:
    """Takes the place of `sandbox.run`, for commands that need not change the project. Workers each start a server."""

    folder: Path

    def __call__(
        self, argv: Sequence[str], root: Path, *, timeout: float = sandbox.TIMEOUT_SECONDS, outputs: Sequence[str] = ()
    ) -> sandbox.Completed:
        if _FORKABLE.fullmatch(" ".join(argv[:2])) and (completed := self._ask(argv, root.resolve(), timeout, outputs)):
            return completed
        return sandbox.run(argv, root, timeout=timeout, outputs=outputs)

    def stop(self) -> None:
        if server := _servers.pop(self.folder, None):
            with suppress(BrokenPipeError), server:
                kill_tree(server)

    def _ask(self, argv: Sequence[str], root: Path, timeout: float, outputs: Sequence[str]) -> sandbox.Completed | None:
        """None if the command overran a limit or brought the server down."""
        plain = (path for path in root.rglob("*") if path.is_file() and not path.is_symlink())
        files = {path.relative_to(root).as_posix(): path.read_bytes().hex() for path in plain}
        server = self._server()
        assert server.stdin and server.stdout
        timer = threading.Timer(timeout, kill_tree, [server])
        timer.start()
        try:
            server.stdin.write(json.dumps([argv[1:], str(root), files, outputs]).encode() + b"\n")
            server.stdin.flush()
            status, output, fetched = json.loads(server.stdout.readline(KEPT_BYTES))
            return sandbox.Completed(status, output, outputs={name: bytes.fromhex(fetched[name]) for name in fetched})
        except (BrokenPipeError, ValueError):
            self.stop()
            return None
        finally:
            timer.cancel()

    def _server(self) -> subprocess.Popen[bytes]:
        if self.folder not in _servers:
            program = Path(__file__).with_name("server.py").read_text(encoding="utf-8")
            _servers[self.folder] = sandbox.start(["python", "-Pc", program], Path(tempfile.mkdtemp(dir=self.folder)))
        return _servers[self.folder]


@contextmanager
def warm_sandbox() -> Iterator[Warm]:
    """A worker's server ends with that worker, so workers must end within this block."""
    with scratch_dir() as folder:
        warm = Warm(folder)
        try:
            yield warm
        finally:
            warm.stop()
