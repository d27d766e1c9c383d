"""Invented logs in the layouts of Claude Code and Codex, and collecting them as a user would."""

import json
from pathlib import Path

from python_vibe.formats.trace import read_traces
from training.collect.__main__ import main

TIME = "2026-03-01T10:00:00.000Z"


def save(path, records):
    """Write JSON Lines. A record given as bytes is written as it is."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        b"".join((item if isinstance(item, bytes) else json.dumps(item).encode()) + b"\n" for item in records)
    )
    return path


class Collector:
    """Runs the command on one output file, and keeps its last summary."""

    def __init__(self, out, capsys):
        self.out, self.capsys, self.summary = out, capsys, {}

    def __call__(self, *arguments):
        assert main([*map(str, arguments), "--out", str(self.out), "--json"]) == 0
        self.summary = json.loads(self.capsys.readouterr().out)
        return list(read_traces(self.out))


def story(trace):
    """A line for each message: its role, "!" if it failed, its text and the names of its calls."""
    return [
        " ".join(filter(None, [f"{m.role}{'!' * m.failed}:", m.content, *(f"{c.name}()" for c in m.tool_calls)]))
        for m in trace.messages
    ]


def calls(trace):
    return [call for message in trace.messages for call in message.tool_calls]


class ClaudeLog:
    """Each line is the child of the one before, unless `parentUuid` says otherwise."""

    def __init__(self, session="s1", lines=(), model="claude-x", **fields):
        self.session, self.model = session, model
        self.fields = {"sessionId": session, "cwd": "/srv/shop", "timestamp": TIME, "isSidechain": False, **fields}
        self.lines = [{**line, "sessionId": session} for line in lines]

    @property
    def tip(self):
        return self.lines[-1]["uuid"] if self.lines else None

    def line(self, type, **fields):
        uuid = f"{self.session}-{self.fields.get('agentId', '')}{len(self.lines)}"
        self.lines.append({"parentUuid": self.tip, "type": type, "uuid": uuid, **self.fields, **fields})
        return self

    def user(self, content, **fields):
        return self.line("user", message={"role": "user", "content": content}, **fields)

    def block(self, block, reply=None, **fields):
        message = {
            "id": reply or f"{self.session}-m{len(self.lines)}",
            "role": "assistant",
            "model": self.model,
            "content": [block],
        }
        return self.line("assistant", message=message, **fields)

    def say(self, text, **fields):
        return self.block({"type": "text", "text": text}, **fields)

    def call(self, id, name, input, **fields):
        return self.block({"type": "tool_use", "id": id, "name": name, "input": input}, **fields)

    def result(self, id, content, error=False, **fields):
        return self.user([{"type": "tool_result", "tool_use_id": id, "content": content, "is_error": error}], **fields)

    def turn(self, word, **fields):
        """A prompt, a call, its result and an answer."""
        self.user(f"ask {word}", **fields).call(f"call-{word}", "Read", {"file_path": f"{word}.py"})
        return self.result(f"call-{word}", f"text of {word}").say(f"answer {word}")

    def save(self, path):
        return save(path, self.lines)


def chat(*texts):
    return {"messages": [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]}


def prompts(trace):
    return [message.content for message in trace.messages if message.role == "user"]


def codex_line(kind, /, **payload):
    return {"timestamp": TIME, "type": kind, "payload": payload}


def codex_item(type, **fields):
    return codex_line("response_item", type=type, **fields)


def codex_message(role, text):
    return codex_item("message", role=role, content=[{"type": "input_text", "text": text}])


def codex_turn(word):
    return [
        codex_line("turn_context", turn_id=f"turn-{word}", cwd="/srv/shop", model="gpt-x"),
        codex_message("user", f"ask {word}"),
        codex_line("event_msg", type="user_message", message=f"ask {word}"),
        codex_item("function_call", name="exec_command", call_id=f"call-{word}", arguments='{"cmd": "ls"}'),
        codex_item("function_call_output", call_id=f"call-{word}", output="a.py"),
        codex_message("assistant", f"answer {word}"),
    ]
