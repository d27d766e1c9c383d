"""One turn of `chat` through each engine, from a cold start: load the model, read a prompt, write a short reply."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from benchmarks.jobs.inputs import Inputs
from benchmarks.jobs.job import Job, Row, hub_settings, python
from benchmarks.jobs.serving import served
from benchmarks.measure import environment, measure
from python_vibe.engines.endpoint import Endpoint
from tests.support.hub import loopback_hub
from tests.support.ollama import ollama_server

REPLY_TOKENS = 48
CONTEXT = 8192
NAME = "bench"


def _prompt(tokens: int, home: Path) -> Path:
    """Every tokenizer here makes one token of each digit."""
    digits = "".join(str(number**3) for number in range(tokens))[:tokens]
    (home / "prompt").write_text(f"Order {digits} is late. Write a long letter of apology.\n")
    return home / "prompt"


def _chat(model: object, tokens: int, home: Path, *options: str, env: Mapping[str, str] | None = None) -> Job:
    argv = python("benchmarks.jobs.capped", REPLY_TOKENS, "chat", "--model", model, "--context-size", CONTEXT, *options)
    return Job(argv, env or {}, piped=_prompt(tokens, home))


def gguf(inputs: Inputs, tokens: int, home: Path) -> Iterator[Job]:
    yield _chat(inputs.run() / "export", tokens, home)


def adapter(inputs: Inputs, tokens: int, home: Path) -> Iterator[Job]:
    yield _chat(inputs.run(), tokens, home)


def mlx(inputs: Inputs, tokens: int, home: Path) -> Iterator[Job]:
    yield _chat(inputs.mlx_model(), tokens, home)


def mlx_lm(inputs: Inputs, tokens: int, home: Path) -> Iterator[Job]:
    options = ("--model", inputs.mlx_model(), "--max-tokens", REPLY_TOKENS, "--prompt", "-")
    yield Job(python("mlx_lm", "generate", *options), piped=_prompt(tokens, home))


def hf(inputs: Inputs, tokens: int, home: Path) -> Iterator[Job]:
    with loopback_hub() as hub:
        hub.add(f"me/{NAME}", {file.name: file.read_bytes() for file in inputs.run().glob("export/*.gguf")})
        yield _chat(f"hf:me/{NAME}", tokens, home, env=hub_settings(hub, home))


def ollama(inputs: Inputs, tokens: int, home: Path) -> Iterator[Job]:
    with _in_ollama(inputs, home) as env:
        yield _chat(f"ollama:{NAME}", tokens, home, env=env)


def ollama_run(inputs: Inputs, tokens: int, home: Path) -> Iterator[Job]:
    with _in_ollama(inputs, home) as env:
        yield Job(["ollama", "run", NAME], env, piped=_prompt(tokens, home))


@contextmanager
def _in_ollama(inputs: Inputs, home: Path) -> Iterator[dict[str, str]]:
    export = inputs.run() / "export"
    limits = f"\nPARAMETER num_ctx {CONTEXT}\nPARAMETER num_predict {REPLY_TOKENS}\n"
    (home / "Modelfile").write_text((export / "Modelfile").read_text() + limits)
    for file in export.glob("*.gguf"):
        (home / file.name).symlink_to(file)
    with ollama_server(home) as env:
        measure(["ollama", "create", NAME], env, home)
        yield {"OLLAMA_HOST": env["OLLAMA_HOST"]}


def openai(inputs: Inputs, tokens: int, home: Path) -> Iterator[Job]:
    with served(["--model", str(inputs.run() / "export")], environment(home)) as url:
        name = Endpoint(url, hint="").ask("/models")["data"][0]["id"]
        yield _chat(f"openai:{name}", tokens, home, "--base-url", url)


ROWS = {
    "gguf": Row(gguf, 300, 3000, "prompt tokens"),
    "hf": Row(hf, 300, 3000, "prompt tokens"),
    "openai": Row(openai, 300, 3000, "prompt tokens"),
    "ollama": Row(ollama, 300, 3000, "prompt tokens"),
    "ollama-run": Row(ollama_run, 300, 3000, "prompt tokens", beside="ollama"),
    "torch": Row(adapter, 300, 3000, "prompt tokens"),
    "mlx": Row(mlx, 300, 3000, "prompt tokens"),
    "mlx-lm": Row(mlx_lm, 300, 3000, "prompt tokens", beside="mlx"),
}
