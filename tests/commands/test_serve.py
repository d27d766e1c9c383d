import re

from openai import OpenAI

from tests.support.cli import finish, terminal, vibe


def test_serve_answers_an_openai_client_until_interrupted(tmp_path):
    with terminal(tmp_path, "serve", "--port", "0", replies=["Hello"]) as child:
        child.expect(re.compile(r"(http://127\.0\.0\.1:\d+)\D"))
        with OpenAI(base_url=f"{child.match[1]}/v1", api_key="unused") as client:
            reply = client.chat.completions.create(
                model="openai:scripted", messages=[{"role": "user", "content": "Hi"}]
            )
        assert reply.choices[0].message.content == "Hello"
        child.sendintr()
        assert finish(child) in (0, 130)


def test_serving_beyond_loopback_needs_a_key(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHON_VIBE_SERVE_KEY", raising=False)
    monkeypatch.setattr("python_vibe.commands.serve.serve", lambda *_: None)
    ran = vibe(tmp_path, "serve", "--host", "0.0.0.0")
    assert ran.status != 0 and "PYTHON_VIBE_SERVE_KEY" in ran.err
