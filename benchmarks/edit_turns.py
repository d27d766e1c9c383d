"""Edit turns through our in-process engine and through plain Ollama chat, on the same GGUF.

Each turn of each conversation goes to both, one after the other. Both are warm and keep their own cache, and a
turn's time includes reading whatever is new in its prompt.
"""

import colorsys
import fnmatch
import inspect
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.jobs.inputs import Inputs
from benchmarks.measure import print_table
from python_vibe.console import Parser, exit_status, positive
from python_vibe.engines import open_engine
from python_vibe.engines.base import Engine, OnText, Reply, Request
from python_vibe.engines.endpoint import Endpoint
from python_vibe.errors import UserError
from python_vibe.formats.prompt import SYSTEM, Turn, turn
from tests.support.ollama import ollama_server
from training.cases import attempt
from training.evaluate.engines import Capped
from training.evaluate.suites import load_suite

NAME = "edit-turns"
# A small model patches rather than rewrites, so for long copies it is shown one and asked for more.
EXAMPLE = shlex.join
COPIED = (colorsys.rgb_to_hsv, shlex.quote, colorsys.rgb_to_hls, fnmatch.filter)
# The threads of the side that has just finished spin for a moment.
PAUSE_SECONDS = 0.05


@dataclass(frozen=True)
class Timing:
    reply: Reply
    ours: float
    ollama: float
    ollama_tokens: int
    same: bool


class SideBySide:
    """An engine that also puts each request to Ollama. The conversation goes on from our reply."""

    def __init__(self, engine: Engine, ollama: Endpoint) -> None:
        self.name, self.context_size, self.count_tokens = engine.name, engine.context_size, engine.count_tokens
        self.tuned, self.resample, self.notes = engine.tuned, engine.resample, engine.notes
        self._engine, self._ollama = engine, ollama
        self.timings: list[Timing] = []

    def generate(self, request: Request, on_text: OnText | None = None) -> Reply:
        options = {"temperature": request.temperature, "num_predict": request.max_tokens}
        body = {"model": NAME, "messages": request.turns, "stream": False, "options": options}
        reply, our_seconds = timed(lambda: self._engine.generate(request, on_text))
        (theirs,), their_seconds = timed(lambda: list(self._ollama.events("/api/chat", body)))
        same = theirs["message"]["content"].strip() == reply.text.strip()
        self.timings.append(Timing(reply, our_seconds, their_seconds, theirs["eval_count"], same))
        return reply

    def close(self) -> None:
        self._engine.close()


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    time.sleep(PAUSE_SECONDS)
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def copying(function: Callable[..., object]) -> list[Turn]:
    """A request to write out the source of `function`, and the right reply."""
    code = f"```python\n{inspect.getsource(function)}```"
    return [turn("user", f"Repeat this code exactly:\n{code}"), turn("assistant", code)]


@contextmanager
def warm_pair(export: Path) -> Iterator[SideBySide]:
    if not (export / "Modelfile").is_file():
        raise UserError(f"{export} is not an export folder. Run `make demo`, or name one with --model.")
    with tempfile.TemporaryDirectory() as home, ollama_server(Path(home)) as environment:
        subprocess.run(["ollama", "create", NAME], cwd=export, env=environment, check=True, capture_output=True)
        ollama = Endpoint(f"http://{environment['OLLAMA_HOST']}", hint="")
        with closing(SideBySide(open_engine(str(export)), ollama)) as pair:
            pair.generate(Request([turn("system", SYSTEM), turn("user", "Hello")], max_tokens=4))
            pair.timings.clear()
            yield pair


def attempt_changes(engine: Engine, suite_name: str, count: int) -> None:
    suite = load_suite(suite_name)
    cases = [case for case in suite.cases if case.solution]
    for case in cases[:: max(1, len(cases) // count)][:count]:
        attempt(case, Capped(engine, suite.max_reply_tokens), suite.max_steps)


def row(label: str, timings: list[Timing]) -> list[object]:
    ours, ollama = sum(t.ours for t in timings), sum(t.ollama for t in timings)
    tokens = f"{sum(t.reply.output_tokens for t in timings)} / {sum(t.ollama_tokens for t in timings)}"
    same = f"{sum(t.same for t in timings)}/{len(timings)}"
    return [label, same, tokens, f"{ours:.2f}", f"{ollama:.2f}", f"{ollama / ours:.2f}x"]


def main(argv: list[str] | None = None) -> int:
    parser = Parser(description=__doc__, example="python -m benchmarks.edit_turns --model adapters/demo/export")
    parser.add_argument("--model", type=Path, help="an export folder (default: an untuned model, which only copies)")
    parser.add_argument("--suite", default="dev", help="whose change tasks make the conversations")
    parser.add_argument("--tasks", type=positive, default=12, help="how many, spread over the suite")
    args = parser.parse_args(argv)
    with (
        tempfile.TemporaryDirectory() as scratch,
        warm_pair(args.model or Inputs(Path(scratch)).untuned() / "export") as pair,
    ):
        if args.model:
            attempt_changes(pair, args.suite, args.tasks)
        turns, pair.timings = pair.timings, []
        for function in COPIED:
            pair.generate(Request([turn("system", "You repeat code."), *copying(EXAMPLE), copying(function)[0]], 300))
    edits = [t for t in turns if t.reply.text.startswith(("Action: patch", "Action: edit"))]
    groups = {
        "short edit turns": edits,
        "those with equal replies": [t for t in edits if t.same],
        "all turns of those tasks": turns,
        "copying a function": pair.timings,
        "copying, with equal replies": [t for t in pair.timings if t.same],
    }
    header = ["", "equal replies", "tokens, ours / Ollama", "ours, s", "Ollama, s", "speed-up"]
    print_table(header, [row(label, timings) for label, timings in groups.items() if timings])
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
