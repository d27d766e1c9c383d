"""Real session logs laid out for a benchmark: as they are, with secrets planted in them, or copied many times."""

import hashlib
import json
import re
import shutil
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.measure import REPO
from benchmarks.redaction_cases import Case, disguised, in_context, private_key, vendor_token
from python_vibe.console import Parser
from python_vibe.errors import UserError

# One message in this many, on average, gets a secret.
MESSAGES_PER_SECRET = 4
_KINDS = {vendor_token: 40, in_context: 45, disguised: 10, private_key: 5}
# Sessions and records have UUIDs. Messages, requests and calls have a prefix.
_ID = re.compile(rb"[0-9a-f]{8}-(?:[0-9a-f]{4}-){3}([0-9a-f]{12})|(?:msg|req|toolu|call)_(\w{12,})")
_MODEL = re.compile(rb'"model": ?"([^"]*)"')


@dataclass(frozen=True)
class Logs:
    """`projects` is laid out as Claude Code's own folder. `others` has the files of every other format."""

    projects: Path
    others: Path

    @property
    def claude_code(self) -> list[Path]:
        return sorted(self.projects.rglob("*.jsonl"))


def size_of(*folders: Path) -> int:
    return sum(path.stat().st_size for folder in folders for path in folder.rglob("*") if path.is_file())


def add_logs_argument(parser: Parser) -> None:
    parser.add_argument(
        "logs",
        nargs="?",
        type=Path,
        default=REPO.parent / "shared/python-sessions",
        metavar="LOGS",
        help="a folder of Claude Code logs, or of .tar.xz archives of logs (default: ../shared/python-sessions)",
    )


def lay_out(source: Path, folder: Path) -> Logs:
    """Copy the logs in or below `source`, unpacking `.tar.xz` archives."""
    if not source.exists():
        raise UserError(f"{source} does not exist. Name a folder of Claude Code logs, or of .tar.xz archives of logs.")
    logs = Logs(folder / "projects", folder / "others")
    for number, path in enumerate(_files(source, folder / "unpacked")):
        if not (record := _first_message(path)):
            target = logs.others / str(number) / path.name
        else:
            project = logs.projects / re.sub(r"\W", "-", str(record.get("cwd") or "project"))
            session = re.sub(r"\W", "-", record["sessionId"])
            if path.parent.name == "subagents":
                target = project / session / "subagents" / path.name
            elif (target := project / f"{session}.jsonl").exists():
                target = project / f"{session}-{number}.jsonl"
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(_with_a_model(path.read_bytes()) if record else path.read_bytes())
    shutil.rmtree(folder / "unpacked", ignore_errors=True)
    if not logs.claude_code:
        raise UserError(f"{source} holds no Claude Code log. Name a folder of them, or of .tar.xz archives of them.")
    return logs


def _with_a_model(log: bytes) -> bytes:
    """dataclaw drops a session whose first reply is the client's own notice, so that reply gets a model's name."""
    first = _MODEL.search(log)
    return log[: first.start(1)] + b"claude" + log[first.end(1) :] if first and first[1] == b"<synthetic>" else log


def _files(source: Path, unpacked: Path) -> Iterator[Path]:
    """Where there are archives, what lies beside them is taken for notes on them."""
    found = sorted(filter(Path.is_file, [source, *source.rglob("*")]))
    archives = [path for path in found if path.name.endswith(".tar.xz")]
    if not archives:
        yield from found
    for number, path in enumerate(archives):
        try:
            with tarfile.open(path) as archive:
                for index, member in enumerate(archive):
                    if member.isfile() and (content := archive.extractfile(member)):
                        name = Path(member.name)
                        target = unpacked / f"{number}-{index}" / name.parent.name.strip(".") / name.name
                        target.parent.mkdir(parents=True)
                        target.write_bytes(content.read())
                        yield target
        except (tarfile.TarError, EOFError):
            raise UserError(f"{path} is not a whole .tar.xz archive. Replace it, or move it away.") from None


def _first_message(path: Path) -> dict[str, Any] | None:
    if path.suffix != ".jsonl":
        return None
    with path.open("rb") as file:
        # Qwen Code's records differ in having `parts`, not `content`.
        return next((record for record in map(_record, file) if _content(record) is not None), None)


def _record(line: bytes) -> Any:
    try:
        return json.loads(line)
    except ValueError:
        return None


def _content(record: Any) -> Any:
    match record:
        case {"type": "user" | "assistant", "sessionId": str(), "message": {"content": str() | list() as content}}:
            return content
    return None


def plant_secrets(logs: Logs, projects: Path, seed: int) -> list[Case]:
    """Copy the Claude Code logs, ending every few prompts, replies and results with a new secret in some context."""
    random, planted = Random(seed), []
    for path in logs.claude_code:
        target = projects / path.relative_to(logs.projects)
        target.parent.mkdir(parents=True, exist_ok=True)
        with path.open("rb") as lines, target.open("wb") as file:
            for line in lines:
                record = _record(line)
                if (place := _text_in(record)) and random.randrange(MESSAGES_PER_SECRET) == 0:
                    holder, key = place
                    planted.append(random.choices(list(_KINDS), list(_KINDS.values()))[0](random))
                    holder[key] += f"\n{planted[-1].text}\n"
                    text = json.dumps(record, ensure_ascii=False, separators=(",", ":"))
                    file.write(text.encode(errors="backslashreplace") + b"\n")
                else:
                    file.write(line)
    return planted


def _text_in(record: Any) -> tuple[dict[str, Any], str] | None:
    """The object and key of a message's text or result."""
    match _content(record):
        case str():
            return record["message"], "content"
        case [{"type": "text", "text": str()} as block, *_]:
            return block, "text"
        case [{"type": "tool_result", "content": str()} as block, *_]:
            return block, "content"
    return None


def multiply(logs: Logs, projects: Path, megabytes: int) -> None:
    """Copy the Claude Code logs under new ids, round after round, until there are so many megabytes."""
    paths, size = logs.claude_code, 0
    for number, path in enumerate(cycle(paths)):
        if size >= megabytes * 10**6:
            return
        salt = str(number // len(paths))
        target = projects / with_new_ids(bytes(path.relative_to(logs.projects)), salt).decode()
        if target.exists():
            target = target.with_stem(f"{target.stem}-{salt}")
        target.parent.mkdir(parents=True, exist_ok=True)
        size += target.write_bytes(with_new_ids(path.read_bytes(), salt))


def with_new_ids(data: bytes, salt: str) -> bytes:
    """One id becomes one new id of the same length wherever it stands, so records still refer to each other."""

    def renewed(found: re.Match[bytes]) -> bytes:
        tail = found[1] or found[2]
        digest = hashlib.shake_128(salt.encode() + found[0]).hexdigest(len(tail))
        return found[0][: -len(tail)] + digest[: len(tail)].encode()

    return _ID.sub(renewed, data)


def add_turn(log: Path, number: int) -> None:
    """Append a prompt and a reply to a Claude Code log."""
    data = log.read_bytes()
    last = next(record for record in map(_record, reversed(data.splitlines())) if _content(record) is not None)
    shared = {key: last[key] for key in ("sessionId", "cwd", "timestamp", "version", "isSidechain") if key in last}
    parent, lines = last.get("uuid"), [] if data.endswith(b"\n") else [""]
    for role, text in (("user", f"Is step {number} done?"), ("assistant", f"Step {number} is done.")):
        name = f"{role}-{number}"
        message = {"role": role, "id": name, "content": [{"type": "text", "text": text}]}
        lines.append(json.dumps({"parentUuid": parent, "type": role, "message": message, "uuid": name, **shared}))
        parent = name
    with log.open("a", encoding="utf-8") as file:
        file.write("\n".join(lines) + "\n")
