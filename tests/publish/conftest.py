import shutil
import socket
import time
from contextlib import contextmanager

import pytest

from python_vibe.engines.limits import PROTOCOL_KEY
from python_vibe.formats.protocol import VERSION
from tests.support.cli import vibe
from tests.support.hub import TOKEN, loopback_hub
from tests.support.publishing import BASE_MODEL, BROKEN, LOCATE, PATCH, REQUEST, SUMMARY, judge
from tests.support.real import need_module
from tests.support.runs import Run, chat, write_rows
from tests.support.scripted import act
from training.export.folder import export
from training.publish.snippets import TASK

RECIPE = f"""
name = "python-vibe-tiny"
base_model = "{BASE_MODEL}"
lora = {{rank = 16, alpha = 32}}
train = {{epochs = 90, batch_size = 2, learning_rate = 0.01}}
"""


@contextmanager
def connected_hub(scratch):
    from huggingface_hub import close_session

    def only_loopback(address, *arguments, connect=socket.create_connection, **options):
        assert address[0] == "127.0.0.1"
        return connect(address, *arguments, **options)

    close_session()
    with loopback_hub() as hub, pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "create_connection", only_loopback)
        hub.connect(patch, scratch, TOKEN)
        yield hub


def add_base(hub, folder):
    card = {"README.md": b"---\nlicense: bsd-3-clause\n---\n"}
    hub.add(BASE_MODEL, {path.name: path.read_bytes() for path in folder.iterdir()} | card)


@pytest.fixture(autouse=True)
def hub(tmp_path):
    """No test here can reach another Hub."""
    with connected_hub(tmp_path / "hf") as hub:
        yield hub


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(time, "sleep", taken.append)
    return taken


@pytest.fixture
def dataset(tmp_path):
    folder = tmp_path / "rows"
    write_rows(folder / "train.jsonl", [chat(n) | {"source": "codex" if n else "synthetic"} for n in range(3)])
    write_rows(folder / "valid.jsonl", [chat(3) | {"source": "codex"}])
    return folder


@pytest.fixture(scope="session")
def trained(tmp_path_factory, tiny_qwen):
    """Really trained, on a session of the runner and the card's question, and exported. Its verdict is made up."""
    need_module("llama_cpp")
    folder = tmp_path_factory.mktemp("published")
    (folder / "project").mkdir()
    (folder / "project" / "stats.py").write_text(BROKEN)
    run, done = Run(folder, tiny_qwen), act("done", Summary=SUMMARY)
    with connected_hub(folder / "hf") as hub, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHON_VIBE_STATE", str(folder / "state"))
        patch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
        add_base(hub, tiny_qwen)
        session = vibe(folder / "project", "run", REQUEST, "--yes", replies=[PATCH, done], card={PROTOCOL_KEY: VERSION})
        assert session.status == 0, session.err
        messages = [*session.prompts[-1], {"role": "assistant", "content": done}]
        asked = [messages[0], {"role": "user", "content": TASK}, {"role": "assistant", "content": LOCATE}]
        rows = [{"messages": messages, "source": "claude-code"}, {"messages": asked, "source": "synthetic"}]
        write_rows(run.data / "train.jsonl", rows)
        (run.data / "valid.jsonl").unlink()
        run.recipe.write_text(RECIPE)
        assert run() == 0
        export(run.out, run.out / "export")
    judge(run.out, base=1, tuned=15)
    return run.out


@pytest.fixture
def run(trained, tiny_qwen, hub, tmp_path):
    add_base(hub, tiny_qwen)
    return shutil.copytree(trained, tmp_path / "adapters" / "tiny")
