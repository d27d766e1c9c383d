"""Gemini CLI: one document, or a log of updates to one."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from training.collect.folders import Places, moved
from training.collect.log import Log
from training.collect.session import INJECTED, REPEATED, REWOUND, UNKNOWN, Session
from training.collect.values import Record, blocks, dig, objects, output_of, string, text_of, texts

NAME = "gemini-cli"
_SETUP = ("<session_context>", "This is the Gemini CLI.")
_NOTICES = (*_SETUP, "System: Please", "System: Potential loop", "[System: ", "Here is the user's editor context")
_THANKS = ("Got it. Thanks for the additional context!", "Got it. Thanks for the context!")
_MASKED = "<tool_output_masked>"
_ATTACHED_FILES = "--- Content from referenced files ---"
_WORKSPACE = re.compile(r"\*\*Workspace Directories:\*\*\n +- (.+)|working in the directory: (.+)")
_EXIT_CODE = re.compile(r"^Exit Code: -?[1-9]", re.MULTILINE)


def places() -> Places:
    return [(moved("GEMINI_CLI_HOME", Path.home()), ".gemini/tmp/*/chats/**/*.json*")]


def recognises(record: Record) -> bool:
    is_message = record.get("type") == "gemini" and "content" in record
    return record.keys() >= {"sessionId", "projectHash"} or is_message


def read(log: Log) -> Iterator[Session]:
    path = log.path.absolute()
    # Early Qwen Code wrote the same format.
    session = Session(log, "qwen-code" if ".qwen" in path.parts else NAME, project=_registered_project(log))
    if path.parent.parent.name == "chats":
        session.parent = session.caller = path.parent.name
    messages = _replay(session)
    embedded = {
        string(call, "id") for message in messages for call in objects(message, "toolCalls") if call.get("result")
    }
    for message in messages:
        if message.get("type") == "summary":
            session.system(text_of(message.get("content")))
        elif message.get("type") == "user":
            add_responses(session, [part for part in blocks(message.get("content")) if _id(part) not in embedded])
            add_prompt(session, message.get("content"))
        elif message.get("type") in ("gemini", "qwen"):
            _reply(session, message)
        elif message.get("type") not in ("info", "error", "warning"):
            log.skip(UNKNOWN)
    yield session


def _replay(session: Session) -> list[Record]:
    history = _History(session.log)
    for number, record in enumerate(session.log.records()):
        update = record["$set"] if isinstance(record.get("$set"), dict) else record
        session.key = session.key or string(update, "sessionId")
        session.note(time=update.get("startTime"))
        if "messages" in update:
            restated = objects(update, "messages")
            for message in restated:
                _note_workspace(session, message)
            history.restate([(string(item, "id") or f"{number}.{n}", item) for n, item in enumerate(restated)])
        elif "$rewindTo" in record:
            history.rewind(string(record, "$rewindTo"))
        elif "type" in record:
            _note_workspace(session, record)
            history.put(string(record, "id") or str(number), record)
        elif not record.keys() & {"$set", "sessionId"}:
            session.log.skip(UNKNOWN)
    return list(history.messages.values())


class _History:
    """Every message as it was when it happened. Only a rewind removes any.

    The client restates its list when it resumes, masks old results or compresses. After a compression the list is a
    summary, a made-up answer to that, and copies of the latest messages under new ids.
    """

    def __init__(self, log: Log) -> None:
        self.messages: dict[str, Record] = {}
        self._log = log
        self._originals: dict[str, str] = {}  # under the ids of their copies

    def put(self, id: str, message: Record) -> None:
        id = self._originals.get(id, id)
        self.messages[id] = _with_first_results(message, self.messages.get(id, {}))

    def rewind(self, id: str) -> None:
        id = self._originals.get(id, id)
        while id in self.messages:
            self.messages.popitem()
            self._log.skip(REWOUND)

    def restate(self, restated: list[tuple[str, Record]]) -> None:
        restated = list(self._with_summaries_marked(restated))
        self._find_originals(restated)
        known = [self._originals.get(id, id) in self.messages for id, _ in restated]
        last_known = max((position for position, is_known in enumerate(known) if is_known), default=-1)
        for position, (id, message) in enumerate(restated):
            if first := self.messages.get(id):
                self.put(id, {**first, **message, "content": first.get("content") or message.get("content")})
            elif position > last_known:
                self.put(id, message)
            elif not known[position]:
                self._log.skip(INJECTED if message.get("type") == "summary" else REPEATED)

    def _with_summaries_marked(self, restated: list[tuple[str, Record]]) -> Iterator[tuple[str, Record]]:
        said = [text_of(message.get("content")).strip() for _, message in restated]
        follows_summary = False
        for (id, message), text, answer in zip(restated, said, [*said[1:], ""], strict=False):
            is_snapshot = text.endswith("</state_snapshot>") or answer == _THANKS[0]
            is_summary = is_snapshot and message.get("type") == "user" and id not in self.messages
            is_answer = follows_summary and message.get("type") != "user" and not _call_ids(message)
            if is_summary:
                yield f"summary/{id}", {**message, "type": "summary"}
            elif not (is_answer or text in _THANKS):
                yield id, message
            follows_summary = is_summary

    def _find_originals(self, restated: list[tuple[str, Record]]) -> None:
        """Match each message under a new id with the latest one that says the same and is not restated itself."""
        ids = {self._originals.get(id, id) for id, _ in restated}
        if ids <= self.messages.keys():
            return
        alike: dict[tuple[str, ...], list[str]] = {}
        for id, message in self.messages.items():
            if id not in ids:
                alike.setdefault(_gist(message), []).append(id)
        for id, message in reversed(restated):
            if self._originals.get(id, id) not in self.messages and (originals := alike.get(_gist(message))):
                self._originals[id] = originals.pop()


def _gist(message: Record) -> tuple[str, ...]:
    """What a copy shares with its original, whose results it may have masked."""
    calls = _call_ids(message)
    return string(message, "type"), *(calls or ["".join("".join(texts(message.get("content"))).split())])


def _call_ids(message: Record) -> list[str]:
    """The id, or else the name, of each call that the message makes or answers."""
    parts = objects(message, "content")
    inline = [part.get("functionCall") or part.get("functionResponse") for part in parts]
    calls = objects(message, "toolCalls") or objects(inline)
    return [string(call, "id") or string(call, "name") for call in calls]


def _with_first_results(message: Record, earlier: Record) -> Record:
    """The message, with the earlier result of each call whose result has since been masked or removed."""
    results = {string(call, "id"): call.get("result") for call in objects(earlier, "toolCalls") if string(call, "id")}
    if not results:
        return message
    calls = [
        call
        if call.get("result") and _MASKED not in output_of(call["result"])
        else {**call, "result": results.get(string(call, "id")) or call.get("result")}
        for call in objects(message, "toolCalls") or objects(earlier, "toolCalls")
    ]
    return {**message, "toolCalls": calls}


def _note_workspace(session: Session, message: Record) -> None:
    text = "" if session.project else text_of(message.get("content"))
    if text.startswith(_SETUP) and (found := _WORKSPACE.search(text)):
        session.note(project=found[1] or found[2])


def _registered_project(log: Log) -> str:
    for chats in log.path.absolute().parents[:2]:
        if chats.name == "chats":
            folder = chats.parent
            if (folder / ".project_root").is_file():
                return Log(folder / ".project_root").text().strip()
            names = log.beside(folder.parent.parent / "projects.json").get("projects")
            if isinstance(names, dict):
                return next((path for path, name in names.items() if name == folder.name), "")
    return ""


def _reply(session: Session, message: Record) -> None:
    session.note(time=message.get("timestamp"), model=message.get("model"))
    session.reply(text_of(message.get("content")))
    calls = objects(message, "toolCalls")
    if not calls:
        add_calls(session, message.get("content"))
    for call in calls:
        id, failed = string(call, "id"), call.get("status") in ("error", "cancelled")
        # The client can store the results of all the calls of a turn with each of them.
        parts = [part for part in blocks(call.get("result")) if "functionResponse" in part]
        own = [part for part in parts if _id(part) == id] or (parts if len(parts) == 1 else [])
        if own:
            text, has_error = _response(own[0]["functionResponse"])
            session.answered_call(id, call.get("name"), call.get("args"), text, failed=failed or has_error)
        elif (call.get("result") and not parts) or failed:
            session.answered_call(id, call.get("name"), call.get("args"), text_of(call.get("result")), failed=failed)
        else:
            session.call(id, call.get("name"), call.get("args"))


def _id(part: Record) -> str:
    return string(part, "functionResponse", "id")


def add_prompt(session: Session, parts: Any) -> None:
    pieces = []
    for text in texts(parts):
        typed, attached, _ = text.partition(_ATTACHED_FILES)
        pieces.append(typed.rstrip() if attached else typed)
        if attached:
            break
    session.prompt(*pieces, notices=_NOTICES)


def add_calls(session: Session, parts: Any) -> None:
    for part in blocks(parts):
        if call := part.get("functionCall"):
            session.call(dig(call, "id"), dig(call, "name"), dig(call, "args"))


def add_responses(session: Session, parts: Any, failed: bool = False) -> None:
    for part in blocks(parts):
        if "functionResponse" in part:
            text, has_error = _response(part["functionResponse"])
            session.result(_id(part), text, failed=failed or has_error)


def _response(answer: Any) -> tuple[str, bool]:
    """The text of a result, and whether it tells of a failure."""
    response = dig(answer, "response")
    error, output = dig(response, "error"), dig(response, "output")
    text = output_of(error or (response if output is None else output))
    # A command that fails is still reported as a success.
    exited = dig(answer, "name") == "run_shell_command" and _EXIT_CODE.search(text[-400:])
    return text, bool(error or exited)
