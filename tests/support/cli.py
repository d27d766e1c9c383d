"""Driving `python-vibe` as a user would, with a scripted model behind a loopback server."""

import io
import json
import os
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from python_vibe.cli import main
from tests.support.engines import web_server
from tests.support.real import REPO, missing, need_module
from tests.support.scripted import act

MATHY = "def add(a, b):\n    return a - b\n"
FIXED = MATHY.replace("-", "+")
# Run by pytest and by unittest alike.
TESTS = (
    "import unittest\nfrom mathy import add\n\n\nclass Add(unittest.TestCase):\n"
    "    def test_add(self):\n        self.assertEqual(add(1, 2), 3)\n"
)
FIX = act("patch", Path="mathy.py", Find="    return a - b", Replace="    return a + b")
DONE = act("done", Summary="All fixed")
TOKEN = "ghp_" + "k3Jd9QzX7vLm2Rt8YbN4cWs6HpA1eGu5Ff0T"


class CutOff(str):
    """A reply that ran into the length limit."""


class Ran(NamedTuple):
    status: int
    out: str
    err: str
    # The messages of each request that the model got.
    prompts: list

    @property
    def json(self):
        return json.loads(self.out)


def need_sandbox():
    from python_vibe.safety import sandbox

    return sandbox.available() or missing("no sandbox works here")


@contextmanager
def scripted_model(*replies, card=None):
    """Yields the flags that choose it, and the prompts that it gets. After the last reply it answers with an error."""
    pending, prompts = list(replies), []

    def answer(path, body):
        if path.endswith("/models"):
            return 200, {"data": [{"id": "scripted", **(card or {})}]}
        prompts.append(body["messages"])
        if not pending:
            return 400, {"error": "the script has ended"}
        reply = pending.pop(0)
        reply = reply(body["messages"]) if callable(reply) else reply
        choice = {"delta": {"content": reply}, "finish_reason": "length" if isinstance(reply, CutOff) else "stop"}
        return 200, f"data: {json.dumps({'choices': [choice]})}\n\n".encode()

    with web_server(answer) as (url, _):
        yield ["--model", "openai:scripted", "--base-url", f"{url}/v1"], prompts


def vibe(root, command, *arguments, replies=(), typed="", card=None):
    """Run in this process, with no terminal."""
    out, err = io.StringIO(), io.StringIO()
    with (
        scripted_model(*replies, card=card) as (flags, prompts),
        redirect_stdout(out),
        redirect_stderr(err),
        patch.object(sys, "stdin", io.StringIO(typed)),
    ):
        status = main([command, *flags, "--root", str(root), *map(str, arguments)])
    return Ran(status, out.getvalue(), err.getvalue(), prompts)


@contextmanager
def terminal(root, *arguments, replies=()):
    """The real process in a pseudo-terminal. `logfile_read` holds all that it has shown."""
    need_module("pexpect")
    import pexpect

    environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "PYTHONPATH": str(REPO), "NO_COLOR": ""}
    with scripted_model(*replies) as (flags, _):
        argv = ["-m", "python_vibe", *arguments, *flags]
        with pexpect.spawn(sys.executable, argv, cwd=root, env=environment, encoding="utf-8", timeout=60) as child:
            child.logfile_read = io.StringIO()
            yield child


def finish(child):
    """Wait for the end of a process in a terminal, and give its status."""
    child.read()
    return child.wait()


def logged():
    from python_vibe.files import state_dir
    from python_vibe.formats.trace import read_traces

    return [trace for path in sorted(state_dir().glob("runs/*.jsonl")) for trace in read_traces(path)]
