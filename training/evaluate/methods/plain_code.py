"""Problems in the HumanEval format: one chat message, one greedy reply, and the problem's tests."""

import ast
import codecs
import gzip
import re
import textwrap
import zlib
from pathlib import Path

import msgspec

from python_vibe.drafting import code_of
from python_vibe.engines.base import Engine
from python_vibe.errors import UserError
from python_vibe.formats.prompt import turn
from training.cases import Case, fresh_copy, passes
from training.evaluate.methods.chat import Chat
from training.evaluate.results import Result
from training.evaluate.suite import Suite
from training.evaluate.suite_file import refuse_repeats

MAX_BYTES = 50_000_000
CHECK_SECONDS = 10
_REPLY_TOKENS = 640
_REQUEST = "Complete this Python function. Reply with the whole function in one code block.\n\n```python\n{}\n```"
# After a function's return: the end of its block, or the first example of its use.
_END = re.compile(r"\n(?=```|print\(|assert |if __name__|# (?:Test|Example))")
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)


class Problem(msgspec.Struct):
    task_id: str
    prompt: str
    entry_point: str
    test: str


def read_problems(path: Path) -> Suite:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file ({error}). Download it again.") from None
    if len(data) > MAX_BYTES:
        raise UserError(f"{path} holds over {MAX_BYTES // 10**6} MB. Split the suite.")
    try:
        problems = msgspec.json.Decoder(Problem).decode_lines(data.removeprefix(codecs.BOM_UTF8))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not in the HumanEval format, as UTF-8 JSON Lines: {error}") from None
    if not problems:
        raise UserError(f"{path} holds no problem. Each line needs task_id, prompt, entry_point and test.")
    refuse_repeats(path, (problem.task_id for problem in problems))
    cases = [Case(p.task_id, "plain code", p.prompt, {}, check=f"{p.test}\ncheck({p.entry_point})") for p in problems]
    return Suite(path.name.partition(".")[0] or "problems", cases, 1, _REPLY_TOKENS, "code")


def solve(case: Case, engine: Engine, max_steps: int) -> Result:
    chat = Chat(engine)
    reply = chat.ask(
        [turn("user", _REQUEST.format(case.request.strip("\n")))], enough=lambda text: _code_part(text) != text
    )
    program = _program(case.request, code_of(_code_part(reply.text)))
    with fresh_copy({"solution.py": program}) as root:
        check = f"import solution\nglobals().update(vars(solution))\n{case.check}"
        solved = bool(program) and passes(check, root, [], CHECK_SECONDS)
    return chat.result(case, solved=solved, parsed=int(bool(program)), stop="cut off" if reply.cut_off else "done")


def _code_part(reply: str) -> str:
    end = _END.search(reply, reply.find("    return")) if "    return" in reply else None
    return reply[: end.start()] if end else reply


def _program(prompt: str, code: str) -> str:
    """The prompt, for its imports and helpers, and then the reply: a whole function, or a body that carries on.

    Calls and prints with which a reply shows off its function are left out. Empty if the reply is not Python.
    """
    if not re.search(r"(?m)^def ", code) or re.search(r"(?m)^return\b", code):
        code = textwrap.indent(code, "    ")
    try:
        body = ast.parse(f"{prompt.rstrip()}\n{code}").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ""
    defined = {statement.name for statement in body if isinstance(statement, ast.FunctionDef)}
    return "\n".join(
        ast.unparse(statement)
        for statement in body
        if isinstance(statement, _DEFINITIONS)
        or (isinstance(statement, ast.Assign | ast.AnnAssign) and not _calls(statement, defined))
    )


def _calls(statement: ast.stmt, names: set[str]) -> bool:
    return any(isinstance(node, ast.Call) and ast.unparse(node.func) in names for node in ast.walk(statement))
