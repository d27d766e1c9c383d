"""Claude Code: a tree of lines, with one block of a reply on each."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from training.collect.folders import Places, moved
from training.collect.log import Log
from training.collect.session import INJECTED, REWOUND, UNKNOWN, Session
from training.collect.tree import Link, live_branch, parents_first
from training.collect.values import Record, between, dig, output_of, string, texts, without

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


class _Block(msgspec.Struct, gc=False):
    type: Any = None
    text: str | None = None
    id: str | int | None = None
    name: Any = None
    input: Any = None
    tool_use_id: str | int | None = None
    content: Any = None
    is_error: Any = False


class _Message(msgspec.Struct, gc=False):
    id: str | None = None
    model: Any = None
    content: list[_Block | str | float | None] | _Block | str | None = None


class _Attachment(msgspec.Struct, gc=False):
    type: Any = None
    prompt: Any = None


class _Line(msgspec.Struct, rename="camel", gc=False):
    """Only the fields in use are decoded. The rest, such as `toolUseResult`, is half of a typical file."""

    type: Any = None
    uuid: str | None = None
    parent_uuid: str | None = ""
    logical_parent_uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    is_sidechain: Any = False
    is_meta: Any = False
    is_compact_summary: Any = False
    timestamp: Any = None
    cwd: Any = None
    message: _Message | list | str | float | None = None
    attachment: _Attachment | list | str | float | None = None


_LINE = msgspec.json.Decoder(_Line)
_SPOKEN = ("user", "assistant")


def places() -> Places:
    return [(moved("CLAUDE_CONFIG_DIR", Path.home() / ".claude"), "projects/**/*.jsonl")]


def recognises(record: Record) -> bool:
    has_ids = "parentUuid" in record or "sessionId" in record
    return has_ids and dig(record, "message", "content") is not None


def read(log: Log) -> Iterator[Session]:
    for agent, lines in _threads(log).items():
        # Lines copied from a resumed session can keep its id, so the last one counts.
        key = next((line.session_id for line in reversed(lines) if line.session_id), "")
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
    thread_of: dict[str | None, str] = {}
    subagent = ""
    lines = list(log.records(_LINE))
    for line in parents_first(lines, [(line.uuid or "", line.parent_uuid) for line in lines]):
        if line.type not in _SPOKEN and line.type not in _BOOKKEEPING:
            log.skip(UNKNOWN)
        if line.uuid in thread_of:
            log.skip("repeated record")
        elif line.uuid or line.type in _SPOKEN:
            if line.is_sidechain:
                inherited = line.parent_uuid and (thread_of.get(line.parent_uuid) or subagent)
                subagent = line.agent_id or inherited or line.uuid or ""
            thread = subagent if line.is_sidechain else ""
            threads.setdefault(thread, []).append(line)
            if line.uuid:
                thread_of[line.uuid] = thread
    return threads


def _live(log: Log, lines: list[_Line]) -> list[_Line]:
    """The branch written last, with the parallel calls and results that hang off it."""
    spoken = [position for position, line in enumerate(lines) if line.type in _SPOKEN]
    kept = set(live_branch(_links(lines), max(spoken, default=-1)))
    if aside := [position for position in spoken if position not in kept]:
        replies = {_message(lines[position]).id for position in kept} - {None}
        kept.update(position for position in aside if _message(lines[position]).id in replies)
        calls = {block.id for position in kept for block in _blocks(lines[position])} - {None}
        kept.update(at for at in aside if any(block.tool_use_id in calls for block in _blocks(lines[at])))
        log.skip(REWOUND, sum(position not in kept for position in aside))
    return [lines[position] for position in sorted(kept)]


def _links(lines: list[_Line]) -> list[Link]:
    """A line with no parent starts the session afresh only if it is a prompt that was answered in the same session."""
    parents = {line.parent_uuid for line in lines} - {None}
    links: list[Link] = []
    for line in lines:
        restarts = (
            line.parent_uuid is None
            and line.type == "user"
            and line.uuid in parents
            and line.session_id == lines[0].session_id
            and not line.is_compact_summary
        )
        links.append((line.uuid or "", None if restarts else line.parent_uuid or line.logical_parent_uuid or ""))
    return links


def _message(line: _Line) -> _Message:
    return line.message if isinstance(line.message, _Message) else _Message(content=string(line.message))


def _blocks(line: _Line) -> list[_Block]:
    content = _message(line).content
    items = content if isinstance(content, list) else [content]
    return [item if isinstance(item, _Block) else _Block("text", string(item)) for item in items]


def _fill(session: Session, lines: list[_Line]) -> None:
    command = ""  # A slash command is a prompt only if the model then answers it.
    for line in lines:
        session.origin = line.uuid or ""
        if line.type == "assistant":
            if _assistant(session, line, command):
                command = ""
        elif line.type == "user":
            said = _user(session, line)
            command = _slash_command(said) if said else command
        elif isinstance(line.attachment, _Attachment) and line.attachment.type == "queued_command":
            _prompt(session, texts(line.attachment.prompt))


def _assistant(session: Session, line: _Line, command: str) -> bool:
    """Add the line, after the command that it answers. Returns whether a model wrote it."""
    message = _message(line)
    if message.model == "<synthetic>":
        session.log.skip(INJECTED)
        return False
    if command:
        session.prompt(command)
    session.note(model=message.model)
    for block in _blocks(line):
        session.reply(block.text or "", id=message.id or session.origin)
        if block.type == "tool_use":
            session.call(block.id, block.name, block.input)
    return True


def _user(session: Session, line: _Line) -> str:
    """Add the line's results and prompt. Returns its text, unless the client marked that as its own."""
    pieces = []
    for block in _blocks(line):
        if block.type == "tool_result":
            output = _without_reminders(output_of(block.content))
            session.result(block.tool_use_id, output, failed=bool(block.is_error) or output.startswith(_REJECTED))
        elif block.text:
            pieces.append(block.text)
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
