"""The formats that can be read, and how each is told by its content."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

from python_vibe.formats.trace import Trace
from training.collect.folders import Places
from training.collect.log import Log
from training.collect.session import Session
from training.collect.sources import (
    aider,
    amp,
    atif,
    claude_code,
    cline,
    codex,
    copilot_cli,
    cursor,
    gemini_cli,
    mini_swe_agent,
    openai_chat,
    opencode,
    openhands,
    pi,
    qwen_code,
    runner,
    sharegpt,
    swe_agent,
)

# A log can open with a long run of bookkeeping.
RECORDS_TO_RECOGNISE = 1000
Evidence = Literal["record", "text", "tables", "folder"]


class Format(NamedTuple):
    source: str
    evidence: Evidence
    recognises: Callable[[Any], bool]
    read: Callable[[Log], Iterator[Session] | Iterator[Trace]]
    # Where the agent keeps its logs. One entry of each agent has it.
    places: Callable[[], Places] = list
    many_sessions: bool = False


# The first match wins, so the loosest signs come last.
FORMATS = (
    Format(cursor.NAME, "tables", cursor.recognises_database, cursor.read_database, many_sessions=True),
    Format(opencode.NAME, "tables", opencode.recognises_database, opencode.read_database, many_sessions=True),
    Format(opencode.NAME, "folder", opencode.recognises_folder, opencode.read_folder),
    Format(openhands.NAME, "folder", openhands.recognises_folder, openhands.read_folder),
    Format(runner.NAME, "record", runner.recognises, runner.read, runner.places, many_sessions=True),
    Format(atif.NAME, "record", atif.recognises, atif.read),
    Format(swe_agent.NAME, "record", swe_agent.recognises, swe_agent.read),
    Format(mini_swe_agent.NAME, "record", mini_swe_agent.recognises, mini_swe_agent.read, mini_swe_agent.places),
    Format(gemini_cli.NAME, "record", gemini_cli.recognises, gemini_cli.read, gemini_cli.places),
    Format(opencode.NAME, "record", opencode.recognises, opencode.read, opencode.places),
    Format(amp.NAME, "record", amp.recognises, amp.read, amp.places),
    Format(copilot_cli.NAME, "record", copilot_cli.recognises, copilot_cli.read, copilot_cli.places),
    Format(cline.NAME, "record", cline.recognises, cline.read, cline.places),
    Format(openhands.NAME, "record", openhands.recognises, openhands.read, openhands.places),
    Format(codex.NAME, "record", codex.recognises, codex.read, codex.places),
    Format(pi.NAME, "record", pi.recognises, pi.read, pi.places),
    Format(qwen_code.NAME, "record", qwen_code.recognises, qwen_code.read, qwen_code.places),
    Format(claude_code.NAME, "record", claude_code.recognises, claude_code.read, claude_code.places),
    Format(cursor.NAME, "record", cursor.recognises, cursor.read, cursor.places),
    Format(openai_chat.NAME, "record", openai_chat.recognises, openai_chat.read, many_sessions=True),
    Format(sharegpt.NAME, "record", sharegpt.recognises, sharegpt.read, many_sessions=True),
    Format(aider.NAME, "text", aider.recognises_text, aider.read_text, aider.places),
    Format(cursor.NAME, "text", cursor.recognises_text, cursor.read_text),
)
SOURCES = sorted({format.source for format in FORMATS} | {cline.ROO})


def recognise(log: Log) -> Format | None:
    """The log's format. What is skipped on the way is not counted, since reading will meet it again."""
    counted, log.skipped = log.skipped, log.skipped.copy()
    try:
        return next(filter(None, (_match(kind, evidence) for kind, evidence in _evidence(log))), None)
    finally:
        log.skipped = counted


def is_session_folder(folder: Path) -> bool:
    return _match("folder", folder) is not None


def _match(kind: Evidence, evidence: Any) -> Format | None:
    return next((format for format in FORMATS if format.evidence == kind and format.recognises(evidence)), None)


def _evidence(log: Log) -> Iterator[tuple[Evidence, Any]]:
    if log.path.is_dir():
        yield "folder", log.path
    elif log.head.startswith(b"SQLite format 3\0"):
        with log.database() as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        yield "tables", tables
    else:
        if not log.head.lstrip().startswith((b"{", b"[")):
            yield "text", log.head.decode(errors="replace")
        if re.search(rb"^[ \t]*[{\[]", log.head, re.MULTILINE):
            for record in islice(log.records(), RECORDS_TO_RECOGNISE):
                yield "record", record
