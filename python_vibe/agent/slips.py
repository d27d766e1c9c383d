"""Slips that show in a write before it is made. A small model draws again better than it mends one."""

import ast
from collections import Counter
from contextlib import suppress
from difflib import get_close_matches

from python_vibe.actions import edit, patch
from python_vibe.agent import mentions, scripts
from python_vibe.formats.protocol import Action
from python_vibe.project import import_lines, symbols
from python_vibe.project.imports import is_module, names_in
from python_vibe.project.rules import is_python
from python_vibe.project.search import Index
from python_vibe.project.text import decode
from python_vibe.project.workspace import Blocked, Refused, Workspace

WRITES = {"patch": patch.proposal, "edit": edit.proposal}
LIKENESS = 0.8


def in_write(action: Action, workspace: Workspace, request: str) -> bool:
    """Whether it would not apply, or would go wrong at once. What the guard blocks is no slip, and must be told."""
    try:
        change = workspace.prepare(*WRITES[action.name](workspace, action.fields))
    except Refused as refusal:
        return not isinstance(refusal, Blocked)
    if not is_python(path := change.path):
        return False
    before, after = (decode(path, data or b"") for data in (change.before, change.after))
    return (
        _miscopies(request, before, after)
        or bool(_doubles(after) - _doubles(before))
        or (change.before is None and scripts.is_idle(request, path, after))
        or _misimports(workspace, path, before, after)
        or _invents(workspace, request, path, before, after)
    )


def relocated(action: Action, workspace: Workspace) -> Action | None:
    """A patch of a file that does not exist, moved to the one file seen so far that has its lines."""
    find = action.fields.get("Find", "").strip()
    with suppress(Refused):
        if find and not workspace.is_file(workspace.relative(action.fields["Path"])):
            homes = [path for path in workspace.seen if find in workspace.read(path, glance=True)]
            if len(homes) == 1:
                return Action(action.name, action.fields | {"Path": homes[0]})
    return None


def _miscopies(request: str, before: str, after: str) -> bool:
    """A new name that is nearly, but not quite, one which the request spells out and the file lacks."""
    wanted = {name.text for name in mentions.names(mentions.searched(request)) if name.evidence == "code"}
    old, new = names_in(before), names_in(after)
    fresh = [name for name in new - old - wanted if not name.lower().startswith("test")]
    return any(get_close_matches(name, fresh, n=1, cutoff=LIKENESS) for name in wanted - old - new)


def _doubles(text: str) -> set[str]:
    """The names that a module imports or defines twice. A decorator may mean one to be."""
    definitions = (node for node in _body(text) if isinstance(node, ast.FunctionDef | ast.ClassDef))
    names = Counter(node.name for node in definitions if not node.decorator_list)
    names.update({name for _, name in _taken(text)})
    return {name for name, count in names.items() if count > 1}


def _misimports(workspace: Workspace, path: str, before: str, after: str) -> bool:
    """A name of the project's, newly taken from a module that is not there."""
    unknown = [item for item in _taken(after) - _taken(before) if not is_module(workspace, item[0], path)]
    index = Index(workspace, workspace.files() if unknown else [])
    return any(
        import_lines.from_project(index, path, name) not in (None, f"from {module} import {name}")
        for module, name in unknown
    )


def _invents(workspace: Workspace, request: str, path: str, before: str, after: str) -> bool:
    """An undefined name that comes from neither the file nor the request, and that no import would supply."""
    names = [name for name in symbols.undefined(after).keys() - names_in(before) if name not in request]
    index = Index(workspace, workspace.files() if names else [])
    return not all(import_lines.supplying(index, path, name) for name in names)


def _taken(text: str) -> set[tuple[str, str]]:
    nodes = (node for node in _body(text) if isinstance(node, ast.ImportFrom) and not node.level)
    return {(node.module or "", alias.name) for node in nodes for alias in node.names if not alias.asname}


def _body(text: str) -> list[ast.stmt]:
    return tree.body if (tree := symbols.parsed(text)) else []
