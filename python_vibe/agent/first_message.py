"""A task's first message: the request, the project's instructions, and the code that the request names."""

import builtins
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from python_vibe.agent import hints, mentions
from python_vibe.agent.task import Task
from python_vibe.formats import results
from python_vibe.formats.context import CountTokens, clip
from python_vibe.formats.prompt import opening
from python_vibe.project import symbols
from python_vibe.project.attach import ATTACHMENT, PIECE, attachments, fitting, show, show_span
from python_vibe.project.rules import is_python
from python_vibe.project.search import Index
from python_vibe.project.text import lines_of
from python_vibe.project.workspace import Refused, Workspace
from python_vibe.skills import choose, load_skills

MAX_PIECES = 4
MAX_NAMES = 12
INSTRUCTIONS = ("agents.md", "claude.md")
# A word that more files have is hardly a misspelling.
MAX_USERS = 3
# Lines shown on each side of one that a long definition would hide.
AROUND = 2
_HEADER = re.compile(r"\s+(?:async def|def|class) ")
# For a request about a fault, the code around an undefined name is worth showing.
_FAULT = re.compile(
    r"error|undefined|not defined|unknown|typo|spel|import|crash|fail|broke|bug|fix|F821", re.IGNORECASE
)


class Piece(NamedTuple):
    path: str
    first: int
    last: int
    # A line that must be shown.
    focus: int = 0


def first_message(
    task: Task, workspace: Workspace, room: int, count_tokens: CountTokens, failure: list[str], *, guided: bool
) -> str:
    """The request and its attachments always stay whole. The rest is added while `room` tokens last.

    `failure` holds a repair's test output and any code that it leads to, which replaces what the request names.
    """
    attached = attachments(workspace, task.request)
    parts = [opening(task.request, question=task.question)]
    room -= count_tokens("\n\n".join([*parts, *attached]))
    code = []
    pieces = failure if len(failure) > 1 else [*failure, *located(workspace, task.request, whole_files=guided)]
    for piece in pieces:
        if (cost := count_tokens(piece)) <= room and not any(
            (piece.partition("\n")[2] or piece) in whole for whole in attached
        ):
            code.append(piece)
            room -= cost
    for text in filter(None, [task.context, *_instructions(task, workspace, shown_failure=bool(failure))]):
        parts.append(clip(text, max(room * 2 // 3, 0), count_tokens))
        room -= count_tokens(parts[-1])
    return "\n\n".join([*parts, *attached, *code])


def _instructions(task: Task, workspace: Workspace, *, shown_failure: bool) -> Iterator[str]:
    """Each AGENTS.md and CLAUDE.md from the root down to the scope, then a skill if one matches."""
    whole = Workspace(workspace.root)
    # One of the two is often a copy of the other, a link to it, or only this line.
    seen = {"", "@AGENTS.md", "@CLAUDE.md"}
    for folder in reversed([workspace.scope, *workspace.scope.parents]):
        if folder.is_relative_to(workspace.root):
            for file in sorted(file for file in folder.glob("*.[Mm][Dd]") if file.name.lower() in INSTRUCTIONS):
                with suppress(Refused):
                    if (text := whole.read(file).strip()) not in seen:
                        seen.add(text)
                        yield f"{file.relative_to(workspace.root).as_posix()}:\n{text}"
    # That skill says to run the tests, which has been done.
    skills = [
        skill for skill in load_skills(workspace.root).values() if not (shown_failure and skill.name == "failing-tests")
    ]
    if not task.question and (skill := choose(skills, mentions.searched(task.request))):
        yield f"Skill {skill.name}:\n{skill.body}"


def located(workspace: Workspace, request: str, *, whole_files: bool = False) -> list[str]:
    """Excerpts for the lines, identifiers and files that a request names.

    With `whole_files`, a short file that it names is shown whole, so that an `edit` of it means all of it.
    """
    paths = workspace.files()
    request = mentions.searched(request)
    places = mentions.places(ATTACHMENT.sub("", request), paths)
    names = mentions.names(request)[:MAX_NAMES]
    pieces = [piece for path, line in places[:MAX_PIECES] if line and (piece := _around(workspace, path, line))]
    fault = bool(_FAULT.search(request))
    files = [path for path, _ in mentions.places(request, paths)]
    index = None
    if names:
        index = Index(workspace, paths, first=files)
        pieces += _named(workspace, index, names, guess=not pieces, fault=fault)
    if fault and not pieces:
        pieces = [piece for path in files[:MAX_PIECES] if (piece := _first_undefined(workspace, path))]
    short = [path for path, data in workspace.scan(files) if whole_files and len(data) <= PIECE]
    pieces = [_all_of(workspace, piece.path) if piece.path in short else piece for piece in pieces]
    shown = list(islice(_excerpts(workspace, pieces), MAX_PIECES))
    for path in dict.fromkeys(path for path, _ in places if path not in {piece.path for piece in pieces}):
        if len(shown) < MAX_PIECES:
            with suppress(Refused):
                shown.append(show(workspace, path, limit=PIECE))
    checked = [piece for piece in pieces[:MAX_PIECES] if is_python(piece.path)]
    suggestions = hints.Suggestions(workspace, index)
    unbound = dict.fromkeys(name for piece in checked for name in suggestions.within(*piece[:3]))
    return [*shown, results.undefined(list(unbound))] if unbound else shown


def _all_of(workspace: Workspace, path: str) -> Piece:
    return Piece(path, 1, len(lines_of(workspace.read(path))))


def _first_undefined(workspace: Workspace, path: str) -> Piece | None:
    with suppress(Refused):
        if is_python(path) and (lines := symbols.undefined(workspace.read(path)).values()):
            return _around(workspace, path, min(lines))
    return None


def _named(workspace: Workspace, index: Index, names: list[mentions.Name], *, guess: bool, fault: bool) -> list[Piece]:
    """A plain word is tried only when nothing surer was found, since many of them happen to be symbols."""
    pieces: list[Piece] = []
    for text, evidence in names:
        sure = evidence in ("code", "cue")
        if not sure and (pieces or not guess):
            break
        found = index.definitions(text) if evidence != "word" else []
        best = [item for item in found[:2] if index.rank(item) == index.rank(found[0])]
        pieces += [Piece(path, symbol.first, symbol.last) for path, symbol in best]
        if (fault or not found) and not hasattr(builtins, text):
            pieces += _users(workspace, index, text.rpartition(".")[2], any_use=sure and not pieces)
    return [piece._replace(focus=piece.focus or _mistake(workspace, piece, names, fault=fault)) for piece in pieces]


def _users(workspace: Workspace, index: Index, name: str, *, any_use: bool) -> list[Piece]:
    """The code where a name is undefined, else with `any_use` the code that first has it."""
    files = list(islice(index.mentioning(name), MAX_USERS + 1))
    if len(files) > MAX_USERS and not any_use:
        return []
    uses = [(path, symbols.undefined(text).get(name)) for path, text in files]
    if any_use and not any(line for _, line in uses):
        uses = [(path, symbols.first_use(text, name)) for path, text in files]
    return [piece for path, line in uses if line and (piece := _around(workspace, path, line))][:1]


def _mistake(workspace: Workspace, piece: Piece, names: list[mentions.Name], *, fault: bool) -> int:
    """Where a long definition uses an undefined word of the request, or for a fault any undefined name. Else 0."""
    text = workspace.read(piece.path)
    lines = lines_of(text)[piece.first - 1 : piece.last]
    if len(fitting(lines, PIECE)) == len(lines):
        return 0
    unbound = symbols.undefined(text)
    found = [unbound.get(name.text, 0) for name in names if name.evidence in ("bare", "word")]
    found += unbound.values() if fault else []
    return next((line for line in found if piece.first <= line <= piece.last), 0)


def _around(workspace: Workspace, path: str, line: int) -> Piece | None:
    try:
        text = workspace.read(path)
    except Refused:
        return None
    length = len(lines_of(text))
    if not 0 < line <= length:
        return None
    if is_python(path) and (symbol := symbols.enclosing(text, line)):
        # A definition inside a function starts a piece of its own.
        inner = _HEADER.match(lines_of(text)[line - 1])
        return Piece(path, line if inner else symbol.first, symbol.last, line)
    return Piece(path, max(1, line - AROUND), min(length, line + AROUND), line)


def _excerpts(workspace: Workspace, pieces: list[Piece]) -> Iterator[str]:
    """One excerpt for each definition, and a second for a line further down that the first does not reach."""
    seen: set[tuple[str, int]] = set()
    for path, first, last in dict.fromkeys(piece[:3] for piece in pieces):
        lines = lines_of(workspace.read(path))
        focus = max(piece.focus for piece in pieces if piece[:3] == (path, first, last))
        reach = first + len(fitting(lines[first - 1 : last], PIECE))
        if (path, focus or first) in seen and (focus or first == last):
            continue
        if focus < reach:
            seen.update((path, number) for number in range(first, reach))
            yield show_span(workspace, path, first, last, PIECE)
        else:
            start = max(first + 1, focus - AROUND)
            near = [line[: PIECE // 3] for line in lines[start - 1 : min(last, focus + AROUND)]]
            head = results.excerpt(path, first, fitting(lines[first - 1 : start - 1], PIECE // 3))
            yield f"{head}\n\n{results.excerpt(path, start, near)}"
