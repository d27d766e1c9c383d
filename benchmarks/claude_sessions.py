"""Invented Claude Code sessions with the make-up of real ones: standard-library code, bookkeeping and a few secrets."""

import base64
import json
import random
import string
import sysconfig
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

Step = tuple[str, dict[str, Any], str, Any]  # tool, arguments, result, the client's own copy of the result
MEDIAN_SESSION_BYTES = 400_000


def write_sessions(projects: Path, megabytes: int, seed: int = 0) -> int:
    """Fill a `projects` folder and return its size in bytes."""
    rng = random.Random(seed)
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
    sources = {file.name: lines for file in files if len(lines := file.read_text("utf-8").split("\n")) > 100}
    total = 0
    while (left := megabytes * 10**6 - total) > 0:
        session = _Session(rng, sources)
        size = min(left, 8e6, MEDIAN_SESSION_BYTES * rng.lognormvariate(0, 1))
        while session.size < size:
            session.turn()
        folder = projects / session.cwd.replace("/", "-")
        folder.mkdir(parents=True, exist_ok=True)
        total += (folder / f"{session.id}.jsonl").write_bytes(b"".join(session.lines))
    return total


class _Session:
    def __init__(self, rng: random.Random, sources: dict[str, list[str]]) -> None:
        self.rng, self.sources = rng, sources
        self.id = self._uuid()
        self.cwd = f"/home/devuser/code/project{rng.randrange(12)}"
        self.lines: list[bytes] = []
        self.size = 0
        self._parent: str | None = None
        self._time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=rng.randrange(300_000))

    def turn(self) -> None:
        self._line("user", message={"role": "user", "content": self._prose(40)})
        for _ in range(self.rng.randint(2, 12)):
            make = self.rng.choices([self._read, self._grep, self._edit, self._test, self._env], [40, 18, 22, 19, 1])[0]
            name, arguments, result, copy = make()
            reply, call = f"msg_{self._token(24)}", f"toolu_{self._token(24)}"
            if self.rng.random() < 0.3:
                signature = base64.b64encode(self.rng.randbytes(600)).decode()
                self._block(reply, {"type": "thinking", "thinking": "", "signature": signature})
            if self.rng.random() < 0.6:
                self._block(reply, {"type": "text", "text": self._prose(25)})
            self._block(reply, {"type": "tool_use", "id": call, "name": name, "input": arguments})
            content = [{"tool_use_id": call, "type": "tool_result", "content": result}]
            self._line("user", message={"role": "user", "content": content}, toolUseResult=copy)
        self._block(f"msg_{self._token(24)}", {"type": "text", "text": self._prose(120)})
        self._line("system", subtype="turn_duration", durationMs=self.rng.randrange(10**5))

    def _read(self) -> Step:
        path, first, lines = self._excerpt(self.rng.randint(20, 250))
        numbered = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, first))
        copy = {"type": "text", "file": {"filePath": path, "content": "\n".join(lines), "startLine": first}}
        return "Read", {"file_path": path, "offset": first, "limit": len(lines)}, numbered, copy

    def _grep(self) -> Step:
        path, first, lines = self._excerpt(150)
        found = "\n".join(f"{path}:{number}:{line}" for number, line in enumerate(lines, first) if "def " in line)
        return "Grep", {"pattern": "def ", "path": self.cwd}, found, {"mode": "content", "content": found}

    def _edit(self) -> Step:
        path, _, lines = self._excerpt(100)
        old, new = "\n".join(lines[40:50]), "\n".join(lines[40:56])
        copy = {"filePath": path, "oldString": old, "newString": new, "originalFile": "\n".join(lines)}
        return "Edit", {"file_path": path, "old_string": old, "new_string": new}, f"The file {path} was updated.", copy

    def _test(self) -> Step:
        names = self.rng.choices(list(self.sources), k=self.rng.randint(3, 40))
        output = "\n".join(f"tests/test_{name}::test_case_{self.rng.randrange(99)} PASSED" for name in names)
        return "Bash", {"command": "python -m pytest -v"}, output, {"stdout": output, "stderr": ""}

    def _env(self) -> Step:
        output = (
            f"GITHUB_TOKEN=ghp_{self._token(36)}\nDATABASE_URL=postgres://app:{self._token(14)}@db:5432/app\n"
            f"ADMIN_EMAIL={self._token(8).lower()}@mail.test\nDEBUG=1"
        )
        return "Bash", {"command": "cat .env"}, output, {"stdout": output, "stderr": ""}

    def _excerpt(self, count: int) -> tuple[str, int, list[str]]:
        name = self.rng.choice(list(self.sources))
        start = self.rng.randrange(max(1, len(self.sources[name]) - count))
        return f"{self.cwd}/src/{name}", start + 1, self.sources[name][start : start + count]

    def _prose(self, words: int) -> str:
        from pydoc_data.topics import topics

        text = self.rng.choice(list(topics.values()))
        start = self.rng.randrange(max(1, len(text) - 8 * words))
        return " ".join(text[start : start + 8 * words].split())

    def _block(self, reply: str, block: dict[str, Any]) -> None:
        usage = {
            **{f"{kind}_tokens": self.rng.randrange(10**5) for kind in ("input", "output", "cache_read_input")},
            "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": self.rng.randrange(9999)},
            "service_tier": "standard",
        }
        message = {"model": "claude-sonnet-4-6", "id": reply, "role": "assistant", "content": [block], "usage": usage}
        self._line("assistant", message=message, requestId=f"req_{self._token(24)}")

    def _line(self, type: str, **fields: Any) -> None:
        self._time += timedelta(seconds=self.rng.randint(1, 20))
        line = {"parentUuid": self._parent, "isSidechain": False, "type": type, **fields, "uuid": self._uuid()}
        line |= {"timestamp": f"{self._time:%Y-%m-%dT%H:%M:%S}.000Z", "userType": "external", "entrypoint": "cli"}
        line |= {"cwd": self.cwd, "sessionId": self.id, "version": "2.1.98", "gitBranch": "main"}
        self._parent = line["uuid"]
        self.lines.append(json.dumps(line, ensure_ascii=False, separators=(",", ":")).encode() + b"\n")
        self.size += len(self.lines[-1])

    def _uuid(self) -> str:
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def _token(self, length: int) -> str:
        return "".join(self.rng.choices(string.ascii_letters + string.digits, k=length))
