"""What the runner points out to a model: the code behind a failing test, and the cure for an undefined name."""

import ast
import builtins
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from difflib import SequenceMatcher, get_close_matches
from functools import cached_property

from python_vibe.agent import mentions
from python_vibe.formats import results
from python_vibe.formats.results import Hit, Unbound
from python_vibe.project import import_lines, symbols
from python_vibe.project.attach import PIECE, show_span
from python_vibe.project.imports import names_in, stranded
from python_vibe.project.rules import is_python, serves_tests
from python_vibe.project.search import Definition, Index
from python_vibe.project.text import lines_of
from python_vibe.project.workspace import Refused, Workspace

# One slip in a name of four letters scores 0.75.
LIKENESS = 0.74
# Each may take a search of the project.
MAX_SUGGESTIONS = 4
# The characters of one test's output that a model is shown.
MAX_FAILURE = 900
# Bounds on the search for the code behind a failure: how many calls deep it goes, and how many names it looks up.
MAX_DEPTH = 3
MAX_LOOK_UPS = 60
MAX_CALLS = 8
_PLACE = re.compile(r'(?m)^(?:  File ")?([^\n:"]{1,300}\.py)(?::|", line )(\d{1,9})')
_COMPARED = re.compile(r"(?m)^E +(?:AssertionError: )?assert (.{1,300})$")
_CALLED = re.compile(r"\b([^\W\d]\w*)\(")


def shortened(output: str) -> str:
    """A test's output as a model is shown it: the first frame, and as many of the last lines as fit."""
    lines = [line[: results.MAX_LINE] for line in output.split("\n") if line.strip(" ^~")]
    text = results.shortened("\n".join(lines))
    if len(text) <= MAX_FAILURE:
        return text
    head = "\n".join(text.split("\n")[:2])
    return f"{head}\n[...]\n" + text[len(head) - MAX_FAILURE :].partition("\n")[2]


def frames(output: str) -> list[tuple[str, int]]:
    """The files and lines of a traceback, the innermost last."""
    return [(place[1], int(place[2])) for place in _PLACE.finditer(output)]


def suspects(workspace: Workspace, request: str, test: str, output: str) -> list[Definition]:
    """The project's functions that a test's failure leads to, the likeliest culprit first.

    They are those of the traceback, those that the test calls, and those that these call in turn. Nearness to the
    failure counts, and so does a name or a file that the request or the test's own name has.
    """
    paths = workspace.files()
    index = Index(workspace, [path for path in paths if not serves_tests(path)])
    files = [path for path, _ in mentions.places(request, paths) if is_python(path) and not serves_tests(path)]
    nearness: dict[Definition, float] = {}
    frontier: list[list[str]] = []
    places = [frame for frame in frames(output) if frame[0] in paths]
    inner = [frame for frame in reversed(places) if not serves_tests(frame[0])]
    for distance, (path, line) in enumerate(inner):
        if symbol := symbols.enclosing(_text(workspace, path), line):
            nearness.setdefault(Definition(path, symbol), 3 / (1 + distance))
    for path, line in reversed(places):
        frontier.append(list(_calls(_text(workspace, path), line)))
    looked_up: set[str] = set()
    for depth in range(MAX_DEPTH):
        names = [name for name in dict.fromkeys(name for calls in frontier for name in calls) if name not in looked_up]
        frontier = []
        for order, name in enumerate(names[: MAX_LOOK_UPS - len(looked_up)]):
            looked_up.add(name)
            for found in index.definitions(name)[:2]:
                if found.symbol.kind == "def":
                    nearness.setdefault(found, (1 + 1 / (1 + order)) / (1 + 2 * depth))
                    frontier.append(list(_calls(_text(workspace, found.path), found.symbol.last)))
    asked = set(re.findall(r"\w+", re.sub(r"\S*(?:::|\.py)\S*", "", request)))
    subject = _words(test.rpartition("::")[2].partition("[")[0])
    module = test.partition("::")[0].rpartition("/")[2].removeprefix("test_")
    for path in dict.fromkeys([*files, *(path for path in paths if f"/{path}".endswith(f"/{module}"))]):
        for symbol in symbols.symbols(_text(workspace, path)) if not serves_tests(path) else []:
            if symbol.kind == "def" and (path in files or _words(symbol.name) & subject):
                nearness.setdefault(Definition(path, symbol), 0)

    def likelihood(found: Definition) -> float:
        name, owner = _words(found.symbol.name), _words(found.symbol.owner)
        likeness = 2 * len(name & subject) / max(len(name), 1) + len(owner & subject)
        return nearness[found] + likeness + 10 * (found.path in files) + 5 * (found.symbol.name in asked)

    # One that the failure does not lead to is worth naming only if it is the likeliest of all.
    ranked = sorted(nearness, key=likelihood, reverse=True)
    named = bool(ranked) and ranked[0].path in files and ranked[0].symbol.name in asked
    return ranked[:1] + [found for found in ranked[1:] if nearness[found] and not named]


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z\d]+|[A-Z]+(?![a-z])", name)} - {"test"}


def _text(workspace: Workspace, path: str) -> str:
    """A file's text, which does not count as shown to the model."""
    return "".join(data.decode("utf-8-sig", "replace").replace("\r\n", "\n") for _, data in workspace.scan([path]))


def after_failed_run(workspace: Workspace, request: str, output: str) -> str:
    """The function that the first failing test called or, if the model guessed the expected value, the actual one."""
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


def left_undefined(workspace: Workspace, request: str) -> list[Unbound]:
    """The names that a run has left undefined, in the files that it changed and in those that import from them.

    One that was undefined already counts only if the request has it.
    """
    asked = set(re.findall(r"\w+", request))
    suggestions, found = Suggestions(workspace), []
    for path in workspace.changed:
        before, after = workspace.sources(path)
        old = symbols.undefined(before).keys()
        names = {name: at for name, at in symbols.undefined(after).items() if name in asked or name not in old}
        lost = frozenset(names_in(before) - old) if names else frozenset()
        found += [*suggestions.of(path, after, names, lost), *stranded(workspace, path, before, after)]
    return found


class Suggestions:
    """For undefined names, the missing import or the name that was probably meant. Reads the project at most once."""

    def __init__(self, workspace: Workspace, index: Index | None = None) -> None:
        self._workspace = workspace
        self._given = index

    def within(self, path: str, first: int, last: int) -> list[Unbound]:
        """For the undefined names in a stretch of a file."""
        text = self._workspace.read(path)
        names = {name: line for name, line in symbols.undefined(text).items() if first <= line <= last}
        return self.of(path, text, names)

    def of(self, path: str, text: str, names: Mapping[str, int], lost: frozenset[str] = frozenset()) -> list[Unbound]:
        """A name that the file has just `lost` gets no suggestion: it is being renamed or removed."""
        lines = lines_of(text) if names else []
        return [
            Unbound(
                name if name in lost or at >= MAX_SUGGESTIONS else self._suggestion(path, text, name),
                Hit(path, line, lines[line - 1]),
            )
            for at, (name, line) in enumerate(names.items())
        ]

    def _suggestion(self, path: str, text: str, name: str) -> str:
        """A slip of the hand is likelier than an import, unless the name is used as a module or differs in case."""
        unbound = symbols.undefined(text)
        own = set(_visible(text, unbound[name]))
        close = get_close_matches(name, {*own, *dir(builtins)} - unbound.keys(), cutoff=LIKENESS)
        near = max(close, key=lambda word: (SequenceMatcher(None, word, name).ratio(), word in own), default=None)
        line = import_lines.supplying(self._index, path, name)
        if line and near and near != name.lower():
            use = f"{name}." if line.startswith("import ") else f"{name}("
            line = line if use in lines_of(text)[unbound[name] - 1] else None
        return results.lacking(name, line) if line else results.meant(name, near)

    @cached_property
    def _index(self) -> Index:
        return self._given or Index(self._workspace, self._workspace.files())


def _visible(text: str, line: int) -> Iterator[str]:
    """The module's own names, and those of the definition around a line."""
    yield from (symbol.name for symbol in symbols.symbols(text) if not symbol.owner)
    around = symbols.enclosing(text, line)
    first, last = (around.first, around.last) if around else (1, line)
    for node in ast.walk(symbols.parsed(text) or ast.Pass()):
        if isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, ast.Name | ast.arg) and first <= node.lineno <= last:
            yield node.id if isinstance(node, ast.Name) else node.arg
