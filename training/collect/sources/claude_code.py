"""Claude Code: a tree of lines, with one block of a reply on each."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from training.collect.folders import Places, moved
from training.collect.log import Log
from training.collect.markup import without_injected
from training.collect.session import INJECTED, REPEATED, REWOUND, UNKNOWN, UNKNOWN_BLOCK, Session
from training.collect.sources.blocks import PLAIN
from training.collect.tree import Link, live_branch, parents_first
from training.collect.values import Record, between, dig, output_of, string, texts

NAME = "claude-code"
_SPOKEN = ("user", "assistant")
_KNOWN = frozenset(
    {*_SPOKEN, "system", "attachment", "progress", "summary", "file-history-snapshot", "file-history-delta", "mode"}
    | {"queue-operation", "permission-mode", "ai-title", "custom-title", "last-prompt", "worktree-state", "tag"}
    | {"agent-name", "pr-link", "atis-latch", "bridge-session"}
)
# Whole blocks that the client wrote. It follows some tags with advice of its own.
_NOTICES = (
    *("<task-notification>", "<cross-session-message", "<teammate-message", "<channel source=", "<tick>"),
    *("[Request interrupted by user", "Caveat: The messages below", "Another Claude session sent a message"),
    *("Stop hook feedback:", "[SYSTEM NOTIFICATION"),
)
_COMMAND = ("<command-", "<local-command-caveat>", "<bash-input>")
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
    origin: Any = None


class _Line(msgspec.Struct, rename="camel", gc=False):
    """Only the fields in use are decoded. The rest, such as `toolUseResult`, is half of a typical file."""

    type: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = ""
    logical_parent_uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    is_sidechain: Any = False
    is_meta: Any = False
    is_compact_summary: Any = False
    origin: Any = None
    forked_from: Any = None
    timestamp: Any = None
    cwd: Any = None
    message: _Message | list | str | float | None = None
    attachment: _Attachment | list | str | float | None = None


_LINE = msgspec.json.Decoder(_Line)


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
        session.caller = key if agent else ""
        for line in lines:
            session.note(time=line.timestamp, project=line.cwd)
            if session.started and session.project:
                break
        _fill(session, lines if agent else _live(log, lines))
        yield session


def _threads(log: Log) -> dict[str, list[_Line]]:
    """The main conversation under "", and each subagent's under its id or that of its first line."""
    threads: dict[str, list[_Line]] = {}
    thread_of: dict[str | None, str] = {}
    subagent = ""
    lines = list(log.records(_LINE))
    for line in parents_first(lines, [(line.uuid or "", line.parent_uuid) for line in lines]):
        if line.type not in _KNOWN:
            log.skip(UNKNOWN)
        if line.uuid in thread_of:
            log.skip(REPEATED)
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
    """The lines that no rewind undid.

    A rewind puts a new prompt in the place of an earlier one. Any other line with an old parent undoes nothing:
    parallel calls, hooks and API errors all have them, and the lines that follow build on those.
    """
    returns = [
        position
        for position, line in enumerate(lines[1:], 1)
        if line.type == "user" and line.parent_uuid != lines[position - 1].uuid and _is_typed(line)
    ]
    if not returns:
        return lines
    replaced = _prompts_after(lines)
    parents = {line.parent_uuid for line in lines}
    links: list[Link] = [(line.uuid or "", "") for line in lines]
    for position in returns:
        line, id = lines[position], links[position][0]
        if line.parent_uuid is None:
            if id in parents and line.session_id == lines[0].session_id:
                links[position] = (id, None)
        elif line.parent_uuid and (first := replaced[line.parent_uuid]) < position:
            links[position] = (id, links[first - 1][0] if first else None)
    kept = [lines[position] for position in live_branch(links, len(lines) - 1)]
    log.skip(REWOUND, sum(line.type in _SPOKEN for line in lines) - sum(line.type in _SPOKEN for line in kept))
    return kept


def _prompts_after(lines: list[_Line]) -> dict[str | None, int]:
    """For the id of a line, the position of the first prompt that is its child or follows with no reply in between."""
    prompts: dict[str | None, int] = {}
    prompt = None
    for position in reversed(range(len(lines))):
        line = lines[position]
        if prompt is not None:
            prompts[line.uuid] = prompt
        if line.type == "assistant" and _message(line).model != "<synthetic>":
            prompt = None
        elif line.type == "user" and _is_typed(line):
            prompt = prompts[line.parent_uuid] = position
    return prompts


def _is_typed(line: _Line) -> bool:
    """Whether the line is a prompt or a command of the user's."""
    pieces = [block.text for block in _blocks(line) if block.text]
    if not pieces or line.is_compact_summary or _is_automatic(line.origin):
        return False
    return pieces[0].startswith(_COMMAND) or (
        not line.is_meta and any(without_injected(piece) and not piece.startswith(_NOTICES) for piece in pieces)
    )


def _is_automatic(origin: Any) -> bool:
    """Recent versions say who sent a message. A subagent's prompts come from its coordinator."""
    return string(origin, "kind") not in ("", "human", "coordinator")


def _message(line: _Line) -> _Message:
    return line.message if isinstance(line.message, _Message) else _Message(content=string(line.message))


def _blocks(line: _Line) -> list[_Block]:
    content = line.message.content if isinstance(line.message, _Message) else string(line.message)
    if type(content) is list and len(content) == 1 and type(content[0]) is _Block:
        return content  # type: ignore[return-value]
    items = content if isinstance(content, list) else [content]
    return [item if isinstance(item, _Block) else _Block("text", string(item)) for item in items]


def _fill(session: Session, lines: list[_Line]) -> None:
    command = ""  # A slash command is a prompt only if the model then answers it.
    for line in lines:
        # A fork gives its copies new ids, and names the old ones.
        session.origin = (line.forked_from and string(line.forked_from, "messageUuid")) or line.uuid or ""
        if line.type == "assistant":
            if _assistant(session, line, command):
                command = ""
        elif line.type == "user":
            said = _user(session, line)
            command = _slash_command(said) if said else command
        elif isinstance(line.attachment, _Attachment) and line.attachment.type == "queued_command":
            _prompt(session, texts(line.attachment.prompt), line.attachment.origin)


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
        elif block.text is None and string(block.type) not in PLAIN:
            session.log.skip(UNKNOWN_BLOCK)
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
        elif string(block.type) not in PLAIN:
            session.log.skip(UNKNOWN_BLOCK)
    if line.is_compact_summary:
        session.system("\n".join(pieces))
    elif line.is_meta:
        session.log.skip(INJECTED)
    elif pieces:
        _prompt(session, pieces, line.origin)
        return pieces[-1]
    return ""


def _prompt(session: Session, pieces: list[str], origin: Any) -> None:
    if _is_automatic(origin):
        session.log.skip(INJECTED)
    else:
        session.prompt(*pieces, notices=_NOTICES)


def _slash_command(text: str) -> str:
    if not text.startswith("<command-"):
        return ""
    name, arguments = (between(text, f"<command-{tag}>", f"</command-{tag}>") for tag in ("name", "args"))
    return f"{name} {arguments}".strip()


def _without_reminders(output: str) -> str:
    """Drop the reminders that follow a result. One inside the text of a file stays."""
    if "</system-reminder>" not in output[-40:]:
        return output
    end = len(output)
    while output[max(end - 40, 0) : end].rstrip().endswith("</system-reminder>"):
        start = output.rfind("\n<system-reminder>", 0, end)
        if start < 0:
            break
        end = start
    return output if end == len(output) else output[:end].rstrip("\n")
