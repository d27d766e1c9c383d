"""What a model needs to see after a failed test run: the code under test, or the value that its own test missed."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress

from python_vibe.formats import results
from python_vibe.project import symbols
from python_vibe.project.attach import PIECE, show_span
from python_vibe.project.rules import serves_tests
from python_vibe.project.search import Index
from python_vibe.project.text import lines_of
from python_vibe.project.workspace import Refused, Workspace

MAX_CALLS = 8
_PLACE = re.compile(r'(?m)^(?:  File ")?([^\n:"]{1,300}\.py)(?::|", line )(\d{1,9})')
_COMPARED = re.compile(r"(?m)^E +(?:AssertionError: )?assert (.{1,300})$")
_CALLED = re.compile(r"\b([^\W\d]\w*)\(")


def aid(workspace: Workspace, request: str, output: str) -> str:
    """For the first failure. Empty if the output shows no line of the project's tests."""
    with suppress(Refused):
        if place := next((place for place in _PLACE.finditer(output) if serves_tests(place[1])), None):
            path, number = workspace.relative(place[1]), int(place[2])
            text = workspace.read(path, glance=True)
            if line := "".join(lines_of(text)[number - 1 : number]).strip():
                guessed = path in workspace.edits and line.encode() not in (workspace.edits[path][0] or b"")
                return (_actual(line, request, output) if guessed else "") or _tested(workspace, text, number)
    return ""


def _actual(line: str, request: str, output: str) -> str:
    """Nothing for a call that the request speaks of: there the expectation is the user's."""
    compared = _COMPARED.search(output)
    call, value = _left_side(line), _left_side(f"assert {compared[1]}" if compared else "")
    if not (call and value) or "..." in value or _plain(call) in _plain(request):
        return ""
    return "" if symbols.literal(value) is symbols.NO_LITERAL else results.gives(call, value)


def _left_side(assertion: str) -> str | None:
    match symbols.parsed(assertion):
        case ast.Module(body=[ast.Assert(test=ast.Compare(left=left, ops=[ast.Eq() | ast.Is()]))]):
            return ast.get_source_segment(assertion, left)
    return None


def _plain(code: str) -> str:
    return re.sub(r"""[\s'"]""", "", code)


def _tested(workspace: Workspace, test: str, number: int) -> str:
    """The project's function that the test calls last, up to its failing line."""
    index = Index(workspace, [path for path in workspace.files() if not serves_tests(path)])
    for name in list(dict.fromkeys(_calls(test, number)))[:MAX_CALLS]:
        for path, symbol in index.definitions(name)[:1]:
            return show_span(workspace, path, symbol.first, symbol.last, PIECE)
    return ""


def _calls(test: str, number: int) -> Iterator[str]:
    around = symbols.enclosing(test, number)
    for line in reversed(lines_of(test)[around.first if around else number - 1 : number]):
        yield from _CALLED.findall(line)
