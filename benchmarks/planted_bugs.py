"""How many planted one-line bugs a model repairs: through the runner, from one bare prompt, and through aider.

Model-written code runs in this benchmark's test runs and in aider's with no sandbox.
"""

import ast
import fcntl
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import textwrap
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from benchmarks.measure import environment, print_table
from benchmarks.peers import peer
from benchmarks.planted_bugs_set import Bug, functions, git, is_solved, plant, project_with, pytest_command, run
from python_vibe.console import Parser, exit_status, positive, say
from python_vibe.engines import open_engine
from python_vibe.engines.base import Request
from python_vibe.errors import UserError
from python_vibe.files import write_atomic
from python_vibe.formats.prompt import turn
from training.evaluate.uncertainty import share

Record = TypeVar("Record")
REPLY_TOKENS = 2048
PYTHON_VIBE = [sys.executable, "-P", "-m", "python_vibe"]
BARE_PROMPT = """{request}

This function in {path} has a bug in one line:

```python
{code}```

The test's output:

```
{output}
```

Reply with the whole corrected function in one code block."""
AIDER_OPTIONS = """--model openai/local --yes-always --auto-test --no-pretty --no-fancy-input --no-check-update
--no-analytics --no-detect-urls --no-show-model-warnings --no-show-release-notes --no-suggest-shell-commands
--max-chat-history-tokens 100000 --map-tokens 0 --no-auto-commits --no-gitignore"""


class Attempt(NamedTuple):
    transcript: str
    # The limit that was reached: "time", "reply" or none.
    cap: str = ""
    # Whether the method said that it had succeeded. Only the runner says.
    claimed: bool | None = None


class Stopped(Exception):
    """Ends a reply early. Its text names the limit."""


class Result(msgspec.Struct):
    bug: str
    solved: bool
    claimed: bool | None
    cap: str
    seconds: float


Method = Callable[[Bug, Path], Attempt]


@contextmanager
def runner(args: Namespace) -> Iterator[Method]:
    def attempt(bug: Bug, root: Path) -> Attempt:
        with tempfile.TemporaryDirectory() as home:
            env = environment(Path(home)) | {"VIRTUAL_ENV": str(args.venv), "PYTHON_VIBE_STATE": f"{home}/state"}
            command = [*PYTHON_VIBE, "run", "--yes", "--json", "--model", args.model, bug.request]
            status, output = run(command, root, env, args.seconds)
            logs = [log.read_text() for log in Path(home).glob("state/runs/*.jsonl")]
        if status is not None and not logs:
            raise UserError(f"the runner did not start its task: {output[-1000:]}")
        messages = [message for log in logs for message in json.loads(log)["messages"]]
        conversation = "".join(
            f"\n--- {message['role']}\n{message.get('content') or ''}{message.get('tool_calls') or ''}\n"
            for message in messages
        )
        return Attempt(output + conversation, "time" if status is None else "", status == 0)

    yield attempt


@contextmanager
def bare(args: Namespace) -> Iterator[Method]:
    def attempt(bug: Bug, root: Path) -> Attempt:
        source = (root / bug.path).read_text()
        function = dict(functions(ast.parse(source)))[bug.function]
        first = min(node.lineno for node in [function, *function.decorator_list])
        code = textwrap.dedent("".join(source.splitlines(keepends=True)[first - 1 : function.end_lineno]))
        prompt = BARE_PROMPT.format(request=bug.request, path=bug.path, code=code, output=bug.output)
        pieces: list[str] = []
        deadline = time.monotonic() + args.seconds

        def collect(piece: str) -> None:
            pieces.append(piece)
            if time.monotonic() > deadline:
                raise Stopped("time")
            # A greedy reply that has said the same thing four times goes on doing so until it is cut off.
            if (text := "".join(pieces)) and text.count(text[-200:]) >= 4:
                raise Stopped("reply")

        try:
            request = Request([turn("user", prompt)], max_tokens=REPLY_TOKENS)
            cap = "reply" if engine.generate(request, collect).cut_off else ""
        except Stopped as stopped:
            cap = str(stopped)
        reply = "".join(pieces)
        (root / bug.path).write_text(with_reply(source, bug.function, reply))
        return Attempt(f"--- user\n{prompt}\n\n--- assistant\n{reply}\n", cap)

    with closing(open_engine(args.model)) as engine:
        yield attempt


def with_reply(source: str, name: str, reply: str) -> str:
    """`source` with the reply's first changed version of a function in its place. The decorators stay as they were."""
    old = dict(functions(ast.parse(source)))[name]
    lines = source.splitlines(keepends=True)
    for block in re.findall(r"```[^\n]*\n(.*?)(?:```|\Z)", reply, re.DOTALL) or [reply]:
        with suppress(SyntaxError):
            code = textwrap.dedent(block)
            for _, new in functions(ast.parse(code)):
                if new.name == old.name and list(map(ast.dump, new.body)) != list(map(ast.dump, old.body)):
                    text = textwrap.dedent("\n".join(code.splitlines()[new.lineno - 1 : new.end_lineno]) + "\n")
                    placed = textwrap.indent(text, lines[old.lineno - 1][: old.col_offset])
                    return "".join([*lines[: old.lineno - 1], placed, *lines[old.end_lineno :]])
    return source


@contextmanager
def aider(args: Namespace) -> Iterator[Method]:
    def attempt(bug: Bug, root: Path) -> Attempt:
        message = f"{bug.request}\n\nThe test's output:\n\n```\n{bug.output}\n```\n\n"
        message += f"The bug is in one line of {bug.path}. Change only that file."
        tests = shlex.join(pytest_command(args.venv))
        options = ["--edit-format", args.edit_format, "--test-cmd", tests, "--chat-history-file", os.devnull]
        # Otherwise aider adds each file that a traceback names, which fills the context.
        write_atomic(ignored := Path(home, "ignored"), f"*\n!/{bug.path}\n")
        options += ["--input-history-file", os.devnull, "--aiderignore", str(ignored), "--message", message]
        status, output = run([program, *AIDER_OPTIONS.split(), *options, bug.path], root, env, args.seconds)
        cap = "time" if status is None else "reply" if "has hit a token limit" in output else ""
        return Attempt(f"--- user\n{message}\n\n--- aider\n{output}", cap)

    program = peer("aider")
    with tempfile.TemporaryDirectory() as home, served(args.model, Path(home)) as url:
        env = _aider_environment(Path(home), url)
        yield attempt


def _aider_environment(home: Path, url: str) -> dict[str, str]:
    """With the model described in its own settings and in its cache, aider looks nothing up on the network."""
    limits = {"max_input_tokens": 8192, "max_output_tokens": REPLY_TOKENS, "litellm_provider": "openai", "mode": "chat"}
    for name in (".aider.model.metadata.json", ".aider/caches/model_prices_and_context_window.json"):
        write_atomic(home / name, json.dumps({"openai/local": limits}))
    settings = [{"name": "openai/local", "extra_params": {"max_tokens": REPLY_TOKENS}}]
    write_atomic(home / ".aider.model.settings.yml", json.dumps(settings))
    offline = {
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "BROWSER": "true",
        "OPENAI_API_BASE": url,
        "OPENAI_API_KEY": "none",
    }
    return offline | {
        "HOME": str(home),
        "PATH": os.defpath,
        "LANG": "C.UTF-8",
        "PYTHONUNBUFFERED": "1",
    }


@contextmanager
def served(model: str, home: Path) -> Iterator[str]:
    """The address of a `python-vibe serve` on loopback."""
    command = [*PYTHON_VIBE, "serve", "--model", model, "--port", "0"]
    log = home / "serve.log"
    with log.open("w") as messages, subprocess.Popen(command, env=environment(home), stderr=messages) as server:
        try:
            while not (found := re.search(r"http://\S+/v1", log.read_text())):
                if server.poll() is not None:
                    raise UserError(f"the server did not start: {log.read_text().strip()}")
                time.sleep(0.1)
            yield found[0]
        finally:
            server.kill()


METHODS = {"runner": runner, "bare": bare, "aider": aider}


def read_records(file: Path, shape: type[Record]) -> list[Record]:
    return msgspec.json.Decoder(shape).decode_lines(file.read_bytes()) if file.exists() else []


def plant_set(args: Namespace) -> None:
    if args.set.exists():
        raise UserError(f"{args.set} exists, and results may depend on it. Name a new file.")
    taken = [bug for other in args.apart_from for bug in read_records(other, Bug)]
    bugs = []
    for bug in islice(plant(args.repos, args.venv, args.seed, taken), args.count):
        say(f"{bug.name}: {bug.operator}")
        bugs.append(bug)
    write_atomic(args.set, msgspec.json.Encoder().encode_lines(bugs))
    print(f"Planted {len(bugs)} of {args.count} bugs in {args.set}")


def run_set(args: Namespace) -> None:
    if not (bugs := read_records(args.set, Bug)):
        raise UserError(f"{args.set} holds no bugs. Make it with `plant`.")
    results = args.out / "results.jsonl"
    done = {result.bug for result in read_records(results, Result)}
    waiting = [bug for bug in bugs if bug.name not in done and args.only in bug.name][: args.limit]
    if os.path.exists(args.model):
        args.model = os.path.abspath(args.model)
    if waiting:
        with METHODS[args.method](args) as method:
            for bug in waiting:
                with open(args.lock or args.set) as lock:
                    fcntl.flock(lock, fcntl.LOCK_SH)
                    result = _try(bug, method, args)
                with results.open("ab") as file:
                    file.write(msgspec.json.encode(result) + b"\n")
                say(f"{bug.name}: {'solved' if result.solved else 'not solved'} in {result.seconds} s")
    report([args.out])


def _try(bug: Bug, method: Method, args: Namespace) -> Result:
    with project_with(bug) as root:
        started = time.perf_counter()
        attempt = method(bug, root)
        seconds = round(time.perf_counter() - started, 1)
        result = Result(bug.name, is_solved(bug, root, args.venv), attempt.claimed, attempt.cap, seconds)
        git(root, "add", "--intent-to-add", ".")
        diff = git(root, "diff", "HEAD").decode(errors="replace")
    planted = f"{bug.path}:{bug.line}, {bug.operator}\nright: {bug.right}wrong: {bug.wrong}"
    write_atomic(args.out / f"{bug.name}.txt", f"{result}\n{planted}\n{attempt.transcript}\n--- changes\n{diff}")
    return result


def report(folders: list[Path]) -> None:
    def row(folder: Path) -> list[object]:
        if not (results := read_records(folder / "results.jsonl", Result)):
            raise UserError(f"{folder} holds no results.")
        claims = [result for result in results if result.claimed is not None]
        false = sum(bool(result.claimed) and not result.solved for result in claims) if claims else "-"
        caps = [sum(result.cap == cap for result in results) for cap in ("time", "reply")]
        seconds = statistics.median(result.seconds for result in results)
        return [folder.name, share(result.solved for result in results), false, f"{seconds:.0f}", *caps]

    header = ["Run", "Solved (95% interval)", "False successes", "Median seconds", "Out of time", "Reply cut off"]
    print_table(header, list(map(row, folders)))


def main(argv: list[str] | None = None) -> int:
    prog = "python -m benchmarks.planted_bugs"
    parser = Parser(prog=prog, description=__doc__, example=f"{prog} run bugs.jsonl bare --model m.gguf --out bare")
    commands = parser.add_subparsers(required=True)

    def command(name: str, action: Callable[[Namespace], None], about: str, example: str) -> Parser:
        added = commands.add_parser(name, help=about, description=about, example=f"{prog} {name} {example}")
        added.set_defaults(action=action)
        return added

    planting = command("plant", plant_set, "make a set of bugs", "bugs.jsonl ../sqlparse ../funcy")
    running = command("run", run_set, "try a set's bugs, or resume", "bugs.jsonl bare --model m.gguf --out bare")
    reporting = command("report", lambda args: report(args.folders), "compare runs", "runner bare aider")
    for each in (planting, running):
        each.add_argument("set", type=Path, help="the file of bugs")
        each.add_argument("--venv", type=lambda text: Path(text).absolute(), default=sys.prefix, help="runs the tests")
    planting.add_argument("repos", type=Path, nargs="+", help="git repositories, which are only read")
    planting.add_argument("--count", type=positive, default=32)
    planting.add_argument("--seed", type=int, default=0)
    planting.add_argument("--apart-from", type=Path, nargs="+", default=[], metavar="SET", help="avoid its functions")
    running.add_argument("method", choices=METHODS)
    running.add_argument("--model", required=True)
    running.add_argument("--out", type=Path, required=True, help="a folder for this run's results and transcripts")
    running.add_argument("--only", default="", metavar="TEXT", help="only bugs with this in their name")
    running.add_argument("--limit", type=positive, help="stop after this many more bugs")
    running.add_argument("--seconds", type=positive, default=300, help="for one bug (default: 300)")
    running.add_argument("--edit-format", default="whole", help="aider's (default: whole)")
    running.add_argument("--lock", type=Path, metavar="FILE", help="hold a shared flock on this during each bug")
    reporting.add_argument("folders", type=Path, nargs="+")
    args = parser.parse_args(argv)
    args.action(args)
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
