"""Running an exercise in the sandbox: what it returns, and which one-token changes break it."""

import ast
import io
import json
import tempfile
import tokenize
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from python_vibe.project.rules import syntax_error
from python_vibe.safety import sandbox
from training.synth.exercises.exercise import Exercise

MAX_RESULT = 40
MAX_MUTANTS = 16
SLIPS = {
    "+": "- *", "-": "+", "*": "+ /", "/": "*", "//": "%", "%": "//", "**": "*", "+=": "-= =", "*=": "+=",
    "<": "> <=", ">": "< >=", "<=": "< >=", ">=": "> <=", "==": "!=", "!=": "==", "and": "or", "or": "and",
    "True": "False", "False": "True", "min": "max", "max": "min", "any": "all", "all": "any", "sum": "max",
    "upper": "lower", "lower": "upper", "title": "upper", "strip": "rstrip", "startswith": "endswith",
    "endswith": "startswith", "isupper": "islower", "ceil": "floor", "keys": "values", "0": "1", "1": "0 2", "2": "3",
    "10": "100", "100": "10", "values": "keys", "sorted": "list", "len": "sum", "isdigit": "isalpha",
    "&": "|", "|": "&",
}  # fmt: skip
# The timer counts processor time, so a busy machine gives the same results.
_PROGRAM = """
import ast, json, signal
name, texts, calls = json.load(open("job.json"))
exec(texts[0].partition("def ")[0])
texts = [compile(text, "", "exec") for text in texts]
compiled = {call: compile(f"{name}({call})", "", "eval") for call in calls}
def late(*_): raise TimeoutError
signal.signal(signal.SIGVTALRM, late)
def result(text, call):
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
    try:
        exec(text, names := {})
        value = eval(compiled[call], names)
        return repr(value) if ast.literal_eval(repr(value)) == value and len(repr(value)) <= LONGEST else None
    except BaseException:
        return None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
calls = [call for call in calls if result(texts[0], call)]
print("\\n" + json.dumps([calls, [[result(text, call) for call in calls] for text in texts]]))
"""


class Example(NamedTuple):
    call: str
    result: str

    @property
    def arguments(self) -> list[str]:
        call = ast.parse(self.call, mode="eval").body
        assert isinstance(call, ast.Call)
        return [ast.get_source_segment(self.call, node) or "" for node in call.args]

    def __str__(self) -> str:
        verb = "is" if self.result in ("True", "False", "None") else "=="
        return f"{self.call} {verb} {self.result}"


class Bug(NamedTuple):
    code: str
    line: str
    right_line: str
    # The examples that it gets wrong, each with what it returns instead.
    wrong: dict[Example, str]


class Trial(NamedTuple):
    examples: list[Example]
    bugs: list[Bug]

    def check(self, module: str) -> str:
        """A program that passes only if the function in `module` gives every result."""
        name = self.examples[0].call.partition("(")[0]
        return "\n".join([f"from {module} import {name}", *(f"assert {e.call} == {e.result}" for e in self.examples)])


def try_out(exercise: Exercise, run: sandbox.Run) -> Trial | None:
    """None with no sandbox, or if the calls do not show the function giving different results."""
    mutants = list(_mutants(exercise.code))[:MAX_MUTANTS]
    texts = ["\n".join([*exercise.imports, code]) for code in (exercise.code, *(code for code, *_ in mutants))]
    if not (ran := _run([exercise.name, texts, exercise.calls], run)):
        return None
    calls, (right, *others) = ran
    examples = {
        at: Example(f"{exercise.name}({call})", right[at].replace("'", '"') if '"' not in right[at] else right[at])
        for at, call in _of_one_shape(calls)
    }
    if len({example.result for example in examples.values()}) < 2:
        return None
    bugs = [
        Bug(*mutant, {example: results[at] for at, example in examples.items() if results[at] != right[at]})
        for mutant, results in zip(mutants, others, strict=True)
    ]
    return Trial(list(examples.values()), [bug for bug in bugs if bug.wrong and all(bug.wrong.values())])


def _of_one_shape(calls: list[str]) -> list[tuple[int, str]]:
    """Of the guessed calls that work, those with the commonest type of first argument."""
    shapes = [call[0] if call[0] in '"[{' else "0" for call in calls]
    commonest = dict(Counter(shapes).most_common(1))
    return [(at, call) for at, call in enumerate(calls) if shapes[at] in commonest]


def _run(job: object, run: sandbox.Run) -> tuple[list[str], list[list[str]]] | None:
    if not sandbox.available():
        return None
    with tempfile.TemporaryDirectory(prefix="python-vibe-") as folder:
        Path(folder, "job.json").write_text(json.dumps(job), encoding="ascii")
        program = f"LONGEST = {MAX_RESULT}{_PROGRAM}"
        finished = run(["python", "-ISc", program], Path(folder), timeout=20)
    with suppress(ValueError):
        return None if finished.status else json.loads(finished.output.rstrip().rpartition("\n")[2])
    return None


def _mutants(code: str) -> Iterator[tuple[str, str, str]]:
    """The code with one token changed below the first line, and that line after and before."""
    lines = code.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        (row, start), end = token.start, token.end[1]
        for slip in SLIPS.get(token.string, "").split() if row > 1 else ():
            line = lines[row - 1][:start] + slip + lines[row - 1][end:]
            if not syntax_error("mutant.py", mutant := "\n".join([*lines[: row - 1], line, *lines[row:]])):
                yield mutant, line, lines[row - 1]
