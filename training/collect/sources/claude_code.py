"""Claude Code: a tree of lines, with one block of a reply on each."""

from collections.abc import Iterator
from typing import Any

import msgspec

from training.collect.log import Log
from training.collect.session import INJECTED, REWOUND, UNKNOWN, Session
from training.collect.tree import live_branch, parents_first
from training.collect.values import Record, between, blocks, dig, output_of, string, text_of, texts, without

NAME = "claude-code"
_BOOKKEEPING = (
    *("system", "attachment", "progress", "summary", "file-history-snapshot", "queue-operation", "permission-mode"),
    *("mode", "ai-title", "custom-title", "last-prompt", "worktree-state", "agent-name", "pr-link", "tag"),
)
_INJECTED = (
    *("<command-name>", "<command-message>", "<local-command-", "<task-notification>", "[Request interrupted by user"),
    *("<bash-input>", "<bash-stdout>", "<bash-stderr>", "<user-prompt-submit-hook>", "Caveat: The messages below"),
)
_CONTEXT_TAGS = ("system-reminder", "ide_opened_file", "ide_selection", "ide_diagnostics")
_REJECTED = ("The user doesn't want to", "<tool_use_error>", "[Request interrupted by user")


class _Attachment(msgspec.Struct, gc=False):
    type: Any = None
    prompt: Any = None


class _Line(msgspec.Struct, rename="camel", gc=False):
    """Only the fields in use are decoded. The rest, such as `toolUseResult`, is half of a typical file."""

    type: Any = None
    subtype: Any = None
    uuid: Any = None
    parent_uuid: Any = ""
    logical_parent_uuid: Any = None
    session_id: Any = None
    agent_id: Any = None
    is_sidechain: Any = False
    is_meta: Any = False
    is_compact_summary: Any = False
    timestamp: Any = None
    cwd: Any = None
    message: Any = None
    attachment: _Attachment | list | str | float | bool | None = None


_LINE = msgspec.json.Decoder(_Line)


def recognises(record: Record) -> bool:
    has_ids = "parentUuid" in record or "sessionId" in record
    return has_ids and dig(record, "message", "content") is not None


def read(log: Log) -> Iterator[Session]:
    for agent, lines in _threads(log).items():
        # Lines copied from a resumed session can keep its id, so the last one counts.
        key = next((line.session_id for line in reversed(lines) if string(line.session_id)), "")
        session = Session(log, NAME, f"{key}/{agent}" if agent else key, parent=key)
        for line in lines:
            session.note(time=line.timestamp, project=line.cwd)
            if session.started and session.project:
                break
        _fill(session, _live(log, lines))
        yield session


def _threads(log: Log) -> dict[str, list[_Line]]:
    """The main conversation under "", and each subagent's under its id or that of its first line."""
    threads: dict[str, list[_Line]] = {}
    thread_of: dict[str, str] = {}
    subagent = ""
    for line in parents_first(list(log.records(_LINE)), lambda line: (string(line.uuid), string(line.parent_uuid))):
        uuid = line.uuid = string(line.uuid)
        is_message = line.type in ("user", "assistant")
        if not is_message and line.type not in _BOOKKEEPING:
            log.skip(UNKNOWN)
        if uuid in thread_of:
            log.skip("repeated record")
        elif uuid or is_message:
            if line.is_sidechain:
                inherited = line.parent_uuid and (thread_of.get(string(line.parent_uuid)) or subagent)
                subagent = string(line.agent_id) or inherited or uuid
            thread = subagent if line.is_sidechain else ""
            threads.setdefault(thread, []).append(line)
            if uuid:
                thread_of[uuid] = thread
    return threads


def _live(log: Log, lines: list[_Line]) -> list[_Line]:
    """The branch written last, with the parallel calls and results that hang off it."""
    spoken = [position for position, line in enumerate(lines) if line.type in ("user", "assistant")]
    if not spoken:
        return []
    branch = set(live_branch(_links(lines), spoken[-1]))
    replies = {string(lines[position].message, "id") for position in branch} - {""}
    calls: set[str] = set()
    kept = []
    for position, line in enumerate(lines):
        if line.type == "assistant" and (position in branch or string(line.message, "id") in replies):
            calls.update(string(block.get("id")) for block in _blocks(line))
        elif position not in branch and not _answers(line, calls):
            log.skip(REWOUND, line.type in ("user", "assistant"))
            continue
        kept.append(line)
    return kept


def _links(lines: list[_Line]) -> list[tuple[str, str | None]]:
    """A line with no parent starts the session afresh only if it is a prompt that was answered in the same session."""
    parents = {string(line.parent_uuid) for line in lines}
    links: list[tuple[str, str | None]] = []
    for line in lines:
        restarts = (
            line.parent_uuid is None
            and line.type == "user"
            and line.uuid in parents
            and line.session_id == lines[0].session_id
            and not line.is_compact_summary
        )
        links.append((line.uuid, None if restarts else string(line.parent_uuid or line.logical_parent_uuid)))
    return links


def _blocks(line: _Line) -> list[Record]:
    return blocks(dig(line.message, "content"))


def _answers(line: _Line, calls: set[str]) -> bool:
    return any(id in calls for block in _blocks(line) if (id := string(block.get("tool_use_id"))))


def _fill(session: Session, lines: list[_Line]) -> None:
    command = ""  # A slash command is a prompt only if the model then answers it.
    for line in lines:
        session.origin = line.uuid
        if line.type == "assistant":
            if dig(line.message, "model") == "<synthetic>":
                session.log.skip(INJECTED)
                continue
            session.prompt(command)
            command = ""
            _assistant(session, line)
        elif line.type == "user":
            said = _user(session, line)
            command = _slash_command(said) if said else command
        elif isinstance(line.attachment, _Attachment) and line.attachment.type == "queued_command":
            _prompt(session, texts(line.attachment.prompt))


def _assistant(session: Session, line: _Line) -> None:
    content = _blocks(line)
    session.note(model=dig(line.message, "model"))
    session.reply(text_of(content), id=string(line.message, "id"))
    for block in content:
        if block.get("type") == "tool_use":
            session.call(block.get("id"), block.get("name"), block.get("input"))


def _user(session: Session, line: _Line) -> str:
    """Add the line's results and prompt. Returns its text, unless the client marked that as its own."""
    pieces = []
    for block in _blocks(line):
        if block.get("type") == "tool_result":
            output = _without_reminders(output_of(block.get("content")))
            failed = bool(block.get("is_error")) or output.startswith(_REJECTED)
            session.result(block.get("tool_use_id"), output, failed=failed)
        elif text := string(block.get("text")):
            pieces.append(text)
    if line.is_compact_summary:
        session.system("\n".join(pieces))
    elif line.is_meta:
        session.log.skip(INJECTED)
    elif pieces:
        _prompt(session, pieces)
        return pieces[-1]
    return ""


def _prompt(session: Session, pieces: list[str]) -> None:
    session.typed([without(piece, *_CONTEXT_TAGS) for piece in pieces], _INJECTED)


def _slash_command(text: str) -> str:
    if not text.startswith("<command-"):
        return ""
    name, arguments = (between(text, f"<command-{tag}>", f"</command-{tag}>") for tag in ("name", "args"))
    return f"{name} {arguments}".strip()


def _without_reminders(output: str) -> str:
    """Drop the reminders that follow a result. One inside the text of a file stays."""
    end = len(output)
    while output[max(end - 40, 0) : end].rstrip().endswith("</system-reminder>"):
        start = output.rfind("\n<system-reminder>", 0, end)
        if start < 0:
            break
        end = start
    return output if end == len(output) else output[:end].rstrip("\n")
