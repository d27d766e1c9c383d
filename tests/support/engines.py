"""Real engines on tiny models, and loopback servers for them to talk to."""

import json
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from python_vibe.formats import prompt
from python_vibe.formats.protocol import VERSION
from tests.support.real import need_module, need_program

# The first has an indented number and the last a character of several bytes, where tokenizers tend to differ.
CHAT = [
    prompt.turn("system", "You edit Python."),
    prompt.turn("user", "Task: read [\n    1, 2]"),
    prompt.turn("assistant", "Action: read\nPath: a.py"),
    prompt.turn("user", "def fields(lines): return 'café'"),
]


def export(base, folder, adapter=None, protocol=VERSION):
    """An F16 export of a model, with its Modelfile."""
    need_module("llama_cpp")
    from training.base_model import load_tokenizer
    from training.export.gguf_file import write_merged
    from training.export.modelfile import write_modelfile
    from training.export.weights import Weights

    folder.mkdir(exist_ok=True)
    write_merged(
        Weights(base, adapter), load_tokenizer(base), folder / "model.gguf", "f16", protocol if adapter else None
    )
    write_modelfile(folder / "model.gguf", load_tokenizer(base), "", 2048)
    return folder


def ollama_create(environment, name, folder):
    subprocess.run(
        [need_program("ollama"), "create", name], cwd=folder, env=environment, check=True, capture_output=True
    )
    return f"ollama:{name}"


def greedy_reply(model, base, turns, count):
    """What transformers' own `generate` replies."""
    from training.base_model import load_tokenizer

    tokenizer = load_tokenizer(base)
    inputs = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_tensors="pt", return_dict=True)
    output = model.generate(input_ids=inputs["input_ids"], max_new_tokens=count, do_sample=False)
    return tokenizer.decode(output[0, inputs["input_ids"].shape[1] :]).removesuffix(tokenizer.eos_token)


@contextmanager
def running(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
        thread.join()


def respond(handler, status, body, *headers):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    handler.send_response_only(status)
    for name, value in dict(*headers, **{"Content-Length": len(data)}).items():
        handler.send_header(name, str(value))
    handler.end_headers()
    if handler.command != "HEAD":
        handler.wfile.write(data)


@contextmanager
def web_server(answer):
    """Yields its URL and the requests seen. `answer(path, body)` gives a status, a body and optionally headers."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
            seen.append(self)
            respond(self, *answer(self.path, self.body))

        do_POST = do_HEAD = do_GET

    with running(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as server:
        yield f"http://127.0.0.1:{server.server_port}", seen
