"""Functions of real source that need nothing but their arguments, with guesses at what to call them with."""

import ast
import textwrap
from random import Random

from python_vibe.project import symbols
from training.synth.exercises.exercise import Exercise, calls_of
from training.synth.modules import Statement

MAX_LINES = 10
MODULES = ("math", "re", "string", "operator", "itertools")
# With these a result could differ from run to run.
UNSTEADY = frozenset({"set", "frozenset", "hash", "id", "open", "input", "print", "eval", "exec", "globals", "vars"})
GUESSES = ("int", "count", "ints", "word", "text", "words", "path", "mapping")


def exercise(module: list[Statement], rng: Random) -> Exercise | None:
    """One of the module's functions that stands alone."""
    for node, text, uses in rng.sample(candidates := _candidates(module), len(candidates)):
        imports = tuple(f"import {name}" for name in MODULES if name in uses)
        if not symbols.undefined("\n".join([*imports, text])):
            arity = len(node.args.args)
            guesses = [[kind] * arity for kind in GUESSES] + [rng.choices(GUESSES, k=arity) for _ in range(arity * 2)]
            calls = dict.fromkeys(call for kinds in guesses for call in calls_of(kinds, rng, 4))
            return Exercise(node.name, text, imports, tuple(calls))
    return None


def _candidates(module: list[Statement]) -> list[tuple[ast.FunctionDef, str, frozenset[str]]]:
    found = []
    for statement in module:
        node = statement.node
        if not isinstance(node, ast.FunctionDef) or node.decorator_list or statement.uses & UNSTEADY:
            continue
        length = (node.end_lineno or 0) - node.lineno + 1
        if length <= MAX_LINES and 0 < len(node.args.args) <= 3 and not node.name.startswith(("__", "test")):
            text = textwrap.dedent("".join(statement.text.splitlines(keepends=True)[-length:]))
            found += [(node, text, statement.uses)] if text.startswith("def ") else []
    return found
