"""Invented traces in other agents' tools, and the chat templates that TRL ships."""

import json
from importlib.util import find_spec
from pathlib import Path

from python_vibe.formats.trace import Message, ToolCall, Trace
from tests.support.real import need_module

ROOT = "/home/user/shop"


def call(tool, text="", /, *, failed=False, **arguments):
    """The messages of one call. A result of None was never recorded."""
    made = Message("assistant", tool_calls=[ToolCall.of("id", tool, arguments)])
    return [made] if text is None else [made, Message("tool", text, tool_call_id="id", failed=failed)]


def session(*calls, request="Fix the total.", answer="Fixed.", id="one", source="claude-code", project=ROOT, **more):
    messages = [Message("user", request), *(message for each in calls for message in each)]
    return Trace(id=id, source=source, project=project, messages=[*messages, Message("assistant", answer)], **more)


def numbered_session(number, **settings):
    """Unlike that of any other number."""
    calls = [
        call("Read", f"1\tRATE_{number} = {number}", file_path=f"part{number}.py"),
        call("Edit", "ok", file_path=f"part{number}.py", old_string=f"= {number}", new_string=f"= {number + 1}"),
    ]
    defaults = {"request": f"Raise RATE_{number}.", "id": f"trace{number}", "project": f"/home/user/project{number}"}
    return session(*calls, **defaults | settings)


def read_rows(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []


def trl_template(name):
    need_module("trl")
    return (Path(find_spec("trl").origin).parent / "chat_templates" / f"{name}.jinja").read_text()
