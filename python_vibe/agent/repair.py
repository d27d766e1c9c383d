"""Setting an untuned model on a failing test: its output, the function behind it, and other ways to ask."""

import ast
import re
from contextlib import suppress
from typing import NamedTuple

from python_vibe.agent import hints
from python_vibe.agent.test_runs import without_parameters
from python_vibe.formats import results
from python_vibe.formats.protocol import fenced
from python_vibe.project import symbols
from python_vibe.project.attach import fitting, show_span
from python_vibe.project.search import Definition
from python_vibe.project.text import lines_of
from python_vibe.project.workspace import Refused, Workspace

# Marks for a line that is left out, each with its request. A model that only copies one mark may take the other.
MARKS = {
    "???": "One line is missing, at ???. Write it, and reply with the completed function in one code block.",
    "<FILL IN>": "Reply with the whole function in one code block, with the right line in place of <FILL IN>.",
}
# The characters of a function that are shown.
MAX_FUNCTION = 4000
MAX_SUSPECTS = 4
MAX_BLANKS = 12
# A line that holds no choice which could be wrong.
_PLAIN_LINE = re.compile(r"\s*(?:(?:async )?def .*|(?:else|try|finally):|pass|yield|[)\]},:]*)\s*(?:#.*)?")


class Lead(NamedTuple):
    """A function to put before the model, perhaps with one line left for it to fill in."""

    function: Definition
    blank: int = 0
    mark: str = ""


class Repair:
    """The failing tests that a request is about, and the leads to their cause, in the order to try them.

    A small model that does not see a bug copies it. With the faulty line left out, it often writes the right one.
    """

    def __init__(self, workspace: Workspace, request: str, tests: list[str], output: str) -> None:
        self.tests = tests
        self._workspace, self._output = workspace, output
        self._suspects = hints.suspects(workspace, request, tests[0], output)[:MAX_SUSPECTS]
        self.leads: list[Lead] = []
        for function in self._suspects:
            with suppress(Refused):
                lines = self._lines_to_blank(function)
                blanks = [Lead(function, line, mark) for mark in MARKS for line in lines if not self.leads]
                self.leads += [Lead(function), *blanks]

    def failure(self) -> str:
        others = len(set(map(without_parameters, self.tests))) - 1
        heading = f"The output of {self.tests[0][: results.MAX_LINE]}" + f", which fails with {others} more" * bool(
            others
        )
        return f"{heading}:\n{fenced(hints.shortened(self._output))}"

    def code(self, lead: Lead) -> str:
        """The function of a lead as it is, under its place."""
        path, symbol = lead.function
        return show_span(self._workspace, path, symbol.first, symbol.last, MAX_FUNCTION)

    def prompt(self, lead: Lead) -> str:
        place, *lines = self.code(lead).split("\n")
        symbol = lead.function.symbol
        if lead.blank:
            line = lines[at := lead.blank - symbol.first]
            lines[at] = line.removesuffix(line.lstrip()) + lead.mark
            advice = MARKS[lead.mark]
        else:
            advice = f"The bug is likely in {symbol.name}. Reply with the whole corrected function in one code block."
        others = [f"{other.name} ({path}:{other.first})" for path, other in self._suspects if other != symbol]
        also = [f"It may also involve {', '.join(others)}."] if others and not lead.blank else []
        code = fenced("\n".join(lines))
        return "\n\n".join([*also, f"The failure leads to this code, at\n{place}\n{code}", advice])

    def _lines_to_blank(self, function: Definition) -> list[int]:
        """The lines of a function's code, with those of the traceback first. None if it is too long to show."""
        path, symbol = function
        text = self._workspace.read(path, glance=True)
        lines = lines_of(text)
        whole = lines[symbol.first - 1 : symbol.last]
        if len(fitting(whole, MAX_FUNCTION)) < len(whole):
            return []
        nodes = [node for node in ast.walk(symbols.parsed(text) or ast.Pass()) if isinstance(node, ast.stmt | ast.expr)]
        nodes = [node for node in nodes if symbol.first <= node.lineno <= symbol.last]
        docstrings = {n.lineno for n in nodes if isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant)}
        body = next(
            (node.body[0].lineno for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)), 0
        )
        code = sorted({node.lineno for node in nodes if node.lineno >= body} - docstrings)
        blamed = [line for place, line in hints.frames(self._output) if place == path and line in code]
        ordered = dict.fromkeys([*reversed(blamed), *code])
        return [line for line in ordered if not _PLAIN_LINE.fullmatch(lines[line - 1])][:MAX_BLANKS]
