"""Planting one-line bugs in copies of real repositories, and judging a repair by the repository's own tests."""

import ast
import os
import random
import re
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import msgspec

from benchmarks.measure import Argv
from python_vibe.errors import UserError

Function = ast.FunctionDef | ast.AsyncFunctionDef
# Small enough that an 8k context holds the file and a rewrite of it, which is how aider edits with a weak model.
MAX_FILE_BYTES = 4500
MAX_BODY_LINES = 20
MAX_OUTPUT_CHARACTERS = 1500
SUITE_SECONDS = 30
TRIES_PER_FUNCTION = 2
REQUESTS = (
    "{test} fails. Fix the bug that causes it.",
    "{test} fails. Fix the bug in {path}.",
    "{test} fails. Fix the bug in {function} in {path}.",
)
_NOT_SOURCE = re.compile(r"(^|/)(tests?|docs?|examples?|bench\w*)/|(^|/)(test_\w*|\w*_test|conftest|setup)\.py$")
_SYMBOLS = {
    "boundary": {"<": "<=", "<=": "<", ">": ">=", ">=": ">"},
    "comparison": {"==": "!=", "!=": "==", "<": ">", ">": "<", "<=": ">=", ">=": "<="},
    "membership": {"in": "not in", "not in": "in", "is": "is not", "is not": "is"},
    "arithmetic": {"+": "-", "-": "+", "*": "+", "/": "*", "//": "%", "%": "//", "+=": "-=", "-=": "+="},
    "and or": {"and": "or", "or": "and"},
}
_PAIRS = "min max, any all, map filter, lower upper, startswith endswith, lstrip rstrip, split rsplit, append extend"
_PAIRS += ", keys values, search match, find rfind, ljust rjust, isdigit isalpha, list tuple, getattr hasattr"
_OTHER_CALL = {one: other for pair in _PAIRS.split(", ") for one, other in (pair.split(), pair.split()[::-1])}


class Fault(NamedTuple):
    """`text` replaces the bytes from `start` to `end` of a line."""

    operator: str
    line: int
    start: int
    end: int
    text: str


class Bug(msgspec.Struct, frozen=True):
    name: str
    repo: str
    commit: str
    path: str
    function: str
    operator: str
    line: int
    right: str
    wrong: str
    # How many tests pass without the bug.
    passing: int
    request: str
    # What pytest prints for the test that the request names.
    output: str


class Tested(NamedTuple):
    green: bool
    passing: int
    # The first test that failed, without its parameters.
    test: str = ""
    output: str = ""


def functions(scope: ast.Module | ast.ClassDef, prefix: str = "") -> Iterator[tuple[str, Function]]:
    """Functions and methods, by their dotted names."""
    for node in scope.body:
        if isinstance(node, Function):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from functions(node, f"{prefix}{node.name}.")


def faults(function: Function, lines: Sequence[bytes]) -> Iterator[Fault]:
    """Every fault that the operators can make within one line of a function's body."""
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    variables = {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)} - {"self", "cls"}
    variables |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    # Python 3.11 does not always know where an f-string's parts are.
    formatted = {part for node in nodes if isinstance(node, ast.JoinedStr) for part in ast.walk(node)}
    for node in nodes:
        if node not in formatted:
            yield from _wrong_symbols(node, lines)
            for operator, part, text in _rewrites(node, sorted(variables), lines):
                if part.lineno == part.end_lineno and text != _text(part, lines):
                    yield Fault(operator, part.lineno, part.col_offset, part.end_col_offset or 0, text)


def _text(node: ast.expr, lines: Sequence[bytes]) -> str:
    return lines[node.lineno - 1][node.col_offset : node.end_col_offset].decode(errors="replace")


def _wrong_symbols(node: ast.AST, lines: Sequence[bytes]) -> Iterator[Fault]:
    match node:
        case ast.Compare():
            operands = [node.left, *node.comparators]
        case ast.BinOp():
            operands = [node.left, node.right]
        case ast.AugAssign():
            operands = [node.target, node.value]
        case ast.BoolOp():
            operands = node.values
        case _:
            return
    for left, right in pairwise(operands):
        if left.end_lineno == right.lineno:
            gap = lines[right.lineno - 1][left.end_col_offset : right.col_offset].decode()
            for operator, table in _SYMBOLS.items():
                if (symbol := gap.strip("() ")) in table:
                    text = gap.replace(symbol, table[symbol])
                    yield Fault(operator, right.lineno, left.end_col_offset or 0, right.col_offset, text)


def _rewrites(node: ast.AST, variables: list[str], lines: Sequence[bytes]) -> Iterator[tuple[str, ast.expr, str]]:
    """An operator, the expression that it replaces, and the replacement."""
    match node:
        case ast.Constant(value=bool(value)):
            yield "boolean", node, str(not value)
        case ast.Constant(value=int(value)):
            yield "constant", node, str(value + 1)
        case ast.BinOp(op=ast.Add() | ast.Sub(), right=ast.Constant(value=1)):
            yield "off by one", node, _text(node.left, lines)
        case ast.Slice(upper=ast.Name() as bound) | ast.Call(func=ast.Name(id="range"), args=[ast.Name() as bound]):
            yield "off by one", bound, f"{bound.id} - 1"
        case ast.UnaryOp(op=ast.Not()):
            yield "negation", node, _text(node, lines).removeprefix("not").lstrip()
        case ast.If(test=ast.Name() | ast.Call() | ast.Attribute()) | ast.IfExp(test=ast.Name() | ast.Call()):
            yield "negation", node.test, f"not {_text(node.test, lines)}"
        case ast.Name(ctx=ast.Load()) if node.id in variables:
            yield from (("wrong variable", node, other) for other in variables)
    if isinstance(node, ast.Call):
        if (name := getattr(node.func, "attr", getattr(node.func, "id", ""))) in _OTHER_CALL:
            yield "wrong call", node.func, _text(node.func, lines).removesuffix(name) + _OTHER_CALL[name]
        if len(node.args) == 2 and not node.keywords and not any(isinstance(arg, ast.Starred) for arg in node.args):
            first, second = (_text(arg, lines) for arg in node.args)
            yield "swapped arguments", node, f"{_text(node.func, lines)}({second}, {first})"
        if isinstance(node.func, ast.Attribute) and not node.args and not node.keywords:
            yield "missing call", node, _text(node.func.value, lines)


def run(argv: Argv, root: Path, env: Mapping[str, str], seconds: float) -> tuple[int | None, str]:
    """A command's status, or None if its time ran out, and all that it printed."""
    with tempfile.TemporaryFile() as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(argv, cwd=root, env=env, start_new_session=True, **streams)  # type: ignore[call-overload]
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        return status, output.read().decode(errors="replace")


def pytest_command(venv: Path) -> list[str]:
    """It stops at the first failure. No bytecode is kept, since a fault can leave a file's size and time the same."""
    return ["env", "PYTHONPATH=src", str(venv / "bin/python"), "-B", "-m", "pytest", "-qx", "--tb=short"]


def run_tests(root: Path, venv: Path) -> Tested:
    with tempfile.TemporaryDirectory() as home:
        report = Path(home, "report.xml")
        env = {"HOME": home, "PATH": os.defpath, "LANG": "C.UTF-8", "PYTHONHASHSEED": "0"}
        status, output = run([*pytest_command(venv), "-rf", f"--junitxml={report}"], root, env, SUITE_SECONDS)
        if status is None or not report.exists():
            return Tested(False, 0)
        results = ElementTree.parse(report)
    passing = sum(len(case) == 0 for case in results.iter("testcase"))
    if failed := re.search(r"^FAILED ([^\s\[]+)", output, re.MULTILINE):
        return Tested(False, passing, failed[1], results.findtext(".//failure", "")[-MAX_OUTPUT_CHARACTERS:])
    return Tested(status == 0, passing)


def git(folder: Path | str, *arguments: str) -> bytes:
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid", "-c", "commit.gpgsign=false"]
    done = subprocess.run(["git", "-C", folder, *identity, *arguments], capture_output=True, check=False)
    if done.returncode:
        raise UserError(f"git {arguments[0]} failed in {folder}: {' '.join(done.stderr.decode().split())}")
    return done.stdout


@contextmanager
def copy_of(repo: Path | str, commit: str) -> Iterator[Path]:
    """A commit's files in a temporary folder, without the history that would give a fix away."""
    with tempfile.TemporaryDirectory() as folder:
        (root := Path(folder, Path(repo).name)).mkdir()
        subprocess.run(["tar", "-x"], input=git(repo, "archive", commit), cwd=root, check=True)
        yield root


@contextmanager
def project_with(bug: Bug) -> Iterator[Path]:
    """A new repository whose only commit has the bug."""
    with copy_of(bug.repo, bug.commit) as root:
        lines = (root / bug.path).read_bytes().splitlines(keepends=True)
        lines[bug.line - 1] = bug.wrong.encode()
        (root / bug.path).write_bytes(b"".join(lines))
        for arguments in (["init", "-q"], ["add", "-Af"], ["commit", "-qm", "Start"]):
            git(root, *arguments)
        yield root


def sources(root: Path) -> list[str]:
    paths = (file.relative_to(root).as_posix() for file in root.rglob("*.py"))
    return sorted(path for path in paths if not _NOT_SOURCE.search(path))


def is_solved(bug: Bug, root: Path, venv: Path) -> bool:
    """Whether the source in `root` passes the original tests under the original settings, with none newly skipped."""
    with copy_of(bug.repo, bug.commit) as original:
        for path in sources(original):
            (original / path).unlink()
        for path in sources(root):
            (original / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(root / path, original / path)
        tested = run_tests(original, venv)
    return tested.green and tested.passing >= bug.passing


def plant(repos: Sequence[Path], venv: Path, seed: int, taken: Collection[Bug]) -> Iterator[Bug]:
    """Bugs from each repository in turn, one to a function, and none in a function that `taken` has."""
    operators: Counter[str] = Counter()
    streams = [_bugs_in(repo.resolve(), venv, random.Random(seed), taken, operators) for repo in repos]
    while streams:
        stream = streams.pop(0)
        if bug := next(stream, None):
            operators[bug.operator] += 1
            streams.append(stream)
            yield bug


def _bugs_in(repo: Path, venv: Path, rng: random.Random, taken: Collection[Bug], used: Counter[str]) -> Iterator[Bug]:
    commit = git(repo, "rev-parse", "HEAD").decode().strip()
    with copy_of(repo, commit) as root:
        before = run_tests(root, venv)
        if not before.green:
            raise UserError(f"the tests of {repo} do not pass in {venv}. Install what they need, or give --venv.")
        places = list(_short_functions(root))
        rng.shuffle(places)
        for path, name, function in places:
            if any((Path(bug.repo).name, bug.path, bug.function) == (repo.name, path, name) for bug in taken):
                continue
            lines = (root / path).read_bytes().splitlines(keepends=True)
            for fault in _rarest_first(list(faults(function, lines)), rng, used)[:TRIES_PER_FUNCTION]:
                right = lines[fault.line - 1]
                wrong = right[: fault.start] + fault.text.encode() + right[fault.end :]
                (root / path).write_bytes(b"".join([*lines[: fault.line - 1], wrong, *lines[fault.line :]]))
                after = run_tests(root, venv)
                (root / path).write_bytes(b"".join(lines))
                if after.test:
                    yield Bug(
                        name=f"{repo.name}-{Path(path).stem}-{name}",
                        repo=str(repo),
                        commit=commit,
                        path=path,
                        function=name,
                        operator=fault.operator,
                        line=fault.line,
                        right=right.decode(),
                        wrong=wrong.decode(),
                        passing=before.passing,
                        request=REQUESTS[used.total() % len(REQUESTS)].format(
                            test=after.test, path=path, function=name
                        ),
                        output=after.output.replace(f"{root}/", ""),
                    )
                    break


def _short_functions(root: Path) -> Iterator[tuple[str, str, Function]]:
    """Names that a file defines twice, as overloads and property setters do, are left out."""
    for path in sources(root):
        if len(source := (root / path).read_bytes()) <= MAX_FILE_BYTES:
            found = list(functions(ast.parse(source)))
            names = Counter(name for name, _ in found)
            for name, function in found:
                body = function.body[bool(ast.get_docstring(function)) :]
                if body and names[name] == 1 and (function.end_lineno or 0) - body[0].lineno < MAX_BODY_LINES:
                    yield path, name, function


def _rarest_first(found: list[Fault], rng: random.Random, used: Counter[str]) -> list[Fault]:
    """One fault of each operator, starting with the operator that has made the fewest bugs."""
    rng.shuffle(found)
    return sorted({fault.operator: fault for fault in found}.values(), key=lambda fault: used[fault.operator])
