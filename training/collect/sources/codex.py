"""Codex CLI: Responses API items, bare or in an envelope. Its events only repeat them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from python_vibe.formats.trace import Message
from training.collect.folders import Places, moved
from training.collect.log import Log
from training.collect.session import INJECTED, UNKNOWN, Session, with_exit_code
from training.collect.sources.codex_history import thread_records
from training.collect.values import Record, between, dig, objects, output_of, parse, string, text_of, texts

NAME = "codex"
_ENVELOPES = ("session_meta", "turn_context", "response_item", "event_msg", "compacted", "world_state")
_BOOKKEEPING = ("reasoning", "ghost_snapshot", "compaction", "compaction_summary", "world_state")
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output")
_NOTICES = (
    *(
        "# AGENTS.md instructions",
        "<skill>",
        "<permissions instructions>",
        "Warning: apply_patch was requested",
    ),
    *("Warning: The maximum number of unified exec", "Another language model started to solve this problem"),
)
# An item's place in its turn is part of the ids in stored traces. Any other message takes a place, even if left out.
_UNNUMBERED = (
    *("<environment_context>", "<user_instructions>", "# AGENTS.md instructions", "<turn_aborted>", "<skill>"),
    *("<user_shell_command>", "<subagent_notification>", "<user_action>"),
)
_IMAGE_MARK = re.compile(r"</?image(?: name=[^>]{0,1000})?>")
_IDE_REQUEST = "## My request for Codex:\n"
_HEADERS = ("Exit code:", "Command:", "Chunk ID:", "Wall time", "Script ", "Process ")
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.MULTILINE)
_RUNNING = re.compile(r"^Process running with session ID (\d+)$", re.MULTILINE)
_FAILURE = re.compile(
    r"error:|failed |aborted|Script failed|execution error|unsupported |command timed out"
    r"|[\w ]{1,30} (?:failed|rejected)\b|rejected by user|approval policy"
)


def places() -> Places:
    folder = moved("CODEX_HOME", Path.home() / ".codex")
    return [(folder, "sessions/**/*.jsonl*"), (folder, "archived_sessions/**/*.jsonl*")]


def recognises(record: Record) -> bool:
    return (
        (record.get("type") in _ENVELOPES and "payload" in record)
        or record.keys() >= {"id", "timestamp", "instructions"}
        or record.get("record_type") == "state"
    )


def read(log: Log) -> Iterator[Session]:
    rollout = _Rollout(log)
    for record in thread_records(log):
        rollout.add(record)
    yield rollout.session


class _Rollout:
    def __init__(self, log: Log) -> None:
        self.session = Session(log, NAME)
        self._turn = ""  # Replayed lines get new times, but keep the id of their turn.
        self._turn_start = 0
        self._prompts: list[int] = []
        self._running: dict[str, Message] = {}
        self._polls: dict[str, str] = {}

    def add(self, record: Record) -> None:
        kind = record.get("type")
        payload = record["payload"] if isinstance(record.get("payload"), dict) else record
        if kind == "session_meta" or (kind is None and "instructions" in record):
            self._header(payload)
        elif kind in ("turn_context", "event_msg"):
            self._event(payload)
        elif kind == "compacted":
            self.session.system(string(payload, "message"))
        elif kind not in _BOOKKEEPING and "record_type" not in record:
            self.session.origin = self._turn and f"{self._turn}/{len(self.session) - self._turn_start}"
            self._item(payload)
        self.session.note(time=record.get("timestamp"))

    def _header(self, meta: Record) -> None:
        """A fork replays the header of its parent after its own."""
        forked_from = string(meta, "forked_from_id")
        self._turn = forked_from or string(meta, "id")
        if not self.session.key:
            self.session.key = string(meta, "id")
            spawned_by = string(meta, "source", "subagent", "thread_spawn", "parent_thread_id")
            self.session.parent = spawned_by or forked_from
            if dig(meta, "source", "subagent"):
                self.session.caller = spawned_by or string(meta, "parent_thread_id")
            self.session.note(time=meta.get("timestamp"), project=meta.get("cwd"))

    def _event(self, event: Record) -> None:
        kind, turn = event.get("type"), string(event, "turn_id")
        if kind is None:
            self.session.note(project=event.get("cwd"), model=event.get("model"))
        if kind in (None, "task_started") and turn and turn != self._turn:
            self._turn, self._turn_start = turn, len(self.session)
        count = event.get("num_turns")
        if kind == "thread_rolled_back" and isinstance(count, int) and count > 0 and self._prompts:
            self.session.rewind(self._prompts[-count:][0])
            del self._prompts[-count:]

    def _item(self, item: Record) -> None:
        kind, id = item.get("type"), item.get("call_id") or item.get("id")
        if kind == "message":
            self._message(item)
        elif kind == "function_call":
            self.session.call(id, item.get("name"), item.get("arguments"))
            if item.get("name") == "write_stdin":
                self._polls[string(id)] = str(dig(parse(item.get("arguments")), "session_id"))
        elif kind == "custom_tool_call":
            self.session.call(id, item.get("name"), {"input": item.get("input")})
        elif kind == "local_shell_call":
            self.session.call(id, "local_shell", item.get("action"))
        elif kind in _OUTPUTS:
            self._output(string(id), item.get("output"))
        elif kind == "web_search_call":
            self.session.log.skip("call run by the provider")
        elif kind not in _BOOKKEEPING:
            self.session.log.skip(UNKNOWN)

    def _message(self, item: Record) -> None:
        session = self.session
        if item.get("role") == "assistant":
            session.reply(text_of(item.get("content")))
        elif item.get("role") == "user":
            pieces, length = texts(item.get("content")), len(session)
            for piece in pieces:
                if piece.startswith("<environment_context>"):
                    session.note(project=between(piece, "<cwd>", "</cwd>"))
            said = [piece.split(_IDE_REQUEST, 1)[-1] for piece in pieces if not _IMAGE_MARK.fullmatch(piece)]
            session.prompt(*said, notices=_NOTICES)
            if len(session) > length:
                self._prompts.append(length)
            elif any(piece.strip() and not piece.lstrip().startswith(_UNNUMBERED) for piece in said):
                self._turn_start -= 1
        else:
            session.log.skip(INJECTED)

    def _output(self, id: str, output: Any) -> None:
        text, failed = _unwrap(output)
        result = self.session.result(id, text, failed=failed)
        process = self._polls.pop(id, "")
        if failed and process in self._running:
            self._running.pop(process).failed = True
        elif result and not process and (running := _RUNNING.match(text)):
            self._running[running[1]] = result


def _unwrap(output: Any) -> tuple[str, bool]:
    """The text of a result in any of its forms, and whether the call failed."""
    wrapper = parse(output) if string(output).startswith('{"') else output
    code = dig(wrapper, "metadata", "exit_code")
    if isinstance(code, int):
        return with_exit_code(code, string(wrapper, "output")), code != 0
    if isinstance(output, dict) and "content" in output:
        return output_of(output["content"]), output.get("success") is False
    text = "".join(texts(output)) or output_of(output) if objects(output) else output_of(output)
    header, found, body = text.partition("\nOutput:\n")
    if found and header.startswith(_HEADERS):
        if exited := _EXIT_CODE.search(header):
            return with_exit_code(int(exited[1]), body), int(exited[1]) != 0
        if running := _RUNNING.search(header):
            return f"{running[0]}\n{body}", False
        return body, header.startswith("Script failed")
    return text, bool(_FAILURE.match(text))
