"""What is past a limit is refused in one line, by a process whose memory could not have held it."""

import os
import subprocess
import sys
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import repeat

import pytest

from python_vibe.settings import config_path
from tests.support.engines import running
from tests.support.limited import run_limited

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")


def refusal(root, *arguments, answer=(), stdin=subprocess.DEVNULL):
    """The last line of a command that fails. Its model's server sends the pieces of `answer`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_response_only(200)
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.writelines(answer)

    with running(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as server:
        model = ["--model", "openai:default_model", "--base-url", f"http://127.0.0.1:{server.server_port}"]
        ran = run_limited("python_vibe", *arguments, *model, memory=200 << 20, cwd=root, stdin=stdin)
    assert ran.status == 1
    assert "Traceback" not in ran.err
    return ran.err.splitlines()[-1]


def huge(file):
    """Two gigabytes that take no room on the disk."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    os.truncate(file, 2 << 30)
    return file


def test_a_huge_source_file_or_gitignore(tmp_path):
    huge(tmp_path / "a.py")
    assert "a.py is over 4 MB" in refusal(tmp_path, "ask", "What is in [a.py]?")
    huge(tmp_path / ".gitignore")
    assert ".gitignore is over 1 MB" in refusal(tmp_path, "map")


def test_a_huge_or_deeply_nested_config_file(tmp_path):
    huge(config_path())
    assert "0.1 MB" in refusal(tmp_path, "ask", "Why?")
    config_path().write_text("model = " + "[" * 50_000)
    assert "nested too deeply" in refusal(tmp_path, "ask", "Why?")


def test_an_endless_line_piped_to_chat(tmp_path):
    with huge(tmp_path / "typed").open("rb") as typed:
        assert "over 1,000,000 characters" in refusal(tmp_path, "chat", stdin=typed)


@pytest.mark.parametrize(
    ("piece", "message"),
    [
        (b"x" * 2**16, "over 8 MiB"),
        (b": " + b"x" * 2**16 + b"\n", "over 64 MiB"),
        (
            b'data: {"choices": [{"delta": {"content": "%s"}}]}\n' % bytes(str([*range(9000)]), "ascii"),
            "past 1,000,000 characters",
        ),
    ],
    ids=["line", "comments", "text"],
)
def test_a_server_that_never_ends_its_reply(tmp_path, piece, message):
    assert message in refusal(tmp_path, "ask", "Why?", answer=repeat(piece))
