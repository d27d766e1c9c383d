"""Slips that show in a write before it is made. A small model draws again better than it mends one."""

import ast
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches

from python_vibe.actions import WRITES
from python_vibe.agent import mentions
from python_vibe.agent.conversation import Conversation, parsed
from python_vibe.agent.repetition import Repetition
from python_vibe.agent.tools import SupervisedTools
from python_vibe.engines.base import Reply
from python_vibe.formats.prompt import neutralise
from python_vibe.formats.protocol import Action, ProtocolError, render
from python_vibe.project import import_lines, symbols
from python_vibe.project.imports import foreign, names_in
from python_vibe.project.rules import Mistake, is_python
from python_vibe.project.search import Index
from python_vibe.project.text import decode
from python_vibe.project.workspace import Refused, Workspace

LIKENESS = 0.8
_NEW_FILE = re.compile(r"\b(?:create|copy|clone|duplicate|another|second|like|new (?:\w+ )?(?:file|module))\b", re.I)


# A model that cannot see a bug copies the line unchanged. Wild draws are worth trying while tests can judge them.
WILD = (0.9, 1.0, 1.1, 1.2, 1.3, 1.4)
MILD = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
# No further draw is begun once those of a step have taken this many tokens.
MAX_TOKENS = 400


class Resampler:
    """Lasts for one attempt."""

    def __init__(self, chat: Conversation, tools: SupervisedTools, repetition: Repetition) -> None:
        self._chat, self._tools, self._repetition = chat, tools, repetition
        # A model whose every draw has had a slip is lost, and more draws would only cost time.
        self._lost = False

    def best(self, reply: Reply, seed: int) -> Reply:
        """The first reply stands unless a better one is found."""
        try:
            first = parsed(reply)
        except ProtocolError:
            return reply
        tools = self._tools
        if tools.failing_tests() and self._repetition.is_futile(first):
            return self._draw(WILD, seed, lambda action: self._is_new_patch(action, first)) or reply
        # Other models are mostly larger: slower to ask again, and better at learning from an error.
        if self._lost or tools.task.question or not self._slips(first):
            return reply
        if (moved := relocated(first, tools.workspace, tools.task.request)) and self._slips(moved) is False:
            return replace(reply, text=neutralise(render(moved)))
        drawn = self._draw(MILD, seed, lambda action: self._slips(action) is False)
        self._lost = drawn is None
        return drawn or reply

    def _slips(self, action: Action) -> bool | None:
        tools = self._tools
        return in_write(action, tools.workspace, tools.task.request) if action.name in WRITES else None

    def _is_new_patch(self, action: Action, old: Action) -> bool:
        same_lines = all(action.fields.get(label) == old.fields[label] for label in ("Path", "Find"))
        return same_lines and not self._repetition.is_futile(action)

    def _draw(self, temperatures: tuple[float, ...], seed: int, will_do: Callable[[Action], bool]) -> Reply | None:
        limit = self._chat.tokens + MAX_TOKENS
        for number, temperature in enumerate(temperatures, 1):
            if self._chat.tokens >= limit:
                break
            with suppress(ProtocolError):
                if will_do(parsed(reply := self._chat.ask_again(temperature, seed + number * 10**6))):
                    return reply
        return None


def in_write(action: Action, workspace: Workspace, request: str) -> bool | None:
    """Whether it would not apply, or would go wrong at once. None if a rule forbids it, which the model must hear."""
    try:
        change = workspace.prepare(*WRITES[action.name](workspace, action.fields))
    except Mistake:
        return True
    except Refused:
        return None
    if not is_python(path := change.path):
        return False
    before, after = (decode(path, data or b"") for data in (change.before, change.after))
    return (
        _miscopies(request, before, after)
        or _overwrites(request, before, after)
        or bool(_doubles(after) - _doubles(before))
        or _misimports(workspace, path, before, after)
        or _invents(workspace, request, path, before, after)
    )


def relocated(action: Action, workspace: Workspace, request: str) -> Action | None:
    """A patch of a file that does not exist, moved to the one file seen so far that has its lines.

    Not if the request may be for a new file: that one would be modelled on the old, which must stay as it is.
    """
    path, find = action.fields["Path"], action.fields.get("Find", "").strip()
    with suppress(Refused):
        if find and not _NEW_FILE.search(request) and not workspace.is_file(workspace.relative(path)):
            homes = [home for home in workspace.seen if find in workspace.read(home, glance=True)]
            if len(homes) == 1 and not (_stems(path) - _stems(homes[0])) & _stems(request):
                return Action(action.name, action.fields | {"Path": homes[0]})
    return None


def _stems(text: str) -> set[str]:
    return {word[:4] for word in re.findall(r"[^\W_]+", text.lower())}


def _miscopies(request: str, before: str, after: str) -> bool:
    """A new name that is nearly, but not quite, one which the request spells out and the file lacks."""
    wanted = {name.text for name in mentions.names(mentions.searched(request)) if name.evidence == "code"}
    lacking = wanted.difference(re.findall(r"\w+", f"{before}\n{after}"))
    fresh = [name for name in names_in(after) - names_in(before) - wanted if not name.lower().startswith("test")]
    # In a rename, it may also come with a piece of the old name.
    renames = bool(_defined(before) - _defined(after))
    return any(
        get_close_matches(name, fresh, n=1, cutoff=LIKENESS) or (renames and any(name in new for new in fresh))
        for name in filter(str.isidentifier, lacking)
    )


def _defined(text: str) -> set[str]:
    return {symbol.name for symbol in symbols.symbols(text)}


def _overwrites(request: str, before: str, after: str) -> bool:
    """A new `def` line put on the body of a function that the request does not name, which breaks that body."""
    old, new = ({item.name for item in symbols.symbols(text) if item.kind == "def"} for text in (before, after))
    broken = symbols.undefined(after).keys() - symbols.undefined(before).keys() - old
    return bool(broken) and any(name not in request for name in old - new)


def _doubles(text: str) -> set[str]:
    """The names that a module imports or defines twice. A decorator may mean one to be."""
    definitions = (node for node in _body(text) if isinstance(node, ast.FunctionDef | ast.ClassDef))
    names = Counter(node.name for node in definitions if not node.decorator_list)
    names.update({name for _, name in _taken(text)})
    return {name for name, count in names.items() if count > 1}


def _misimports(workspace: Workspace, path: str, before: str, after: str) -> bool:
    """A name of the project's, newly taken from a module that is a near miss of its own, or is the name itself."""
    taken = _taken(after) - _taken(before)
    if not (taken and (unknown := foreign(workspace, {module for module, _ in taken}, path))):
        return False
    index = Index(workspace, workspace.files())
    for module, name in taken:
        for home, symbol in index.definitions(name)[:1] if module in unknown else []:
            near = get_close_matches(module, [import_lines.dotted(home)], cutoff=LIKENESS)
            if not symbol.owner and (near or module == name):
                return True
    return False


def _invents(workspace: Workspace, request: str, path: str, before: str, after: str) -> bool:
    """An undefined name that is in neither the file nor the request, and that no import is likely to supply."""
    new = symbols.undefined(after).keys() - names_in(before)
    names = [name for name in new if name not in request and f"{name}." not in after]
    index = Index(workspace, workspace.files() if names else [])
    return not all(import_lines.supplying(index, path, name) for name in names)


def _taken(text: str) -> set[tuple[str, str]]:
    nodes = (node for node in _body(text) if isinstance(node, ast.ImportFrom) and not node.level)
    return {(node.module or "", alias.name) for node in nodes for alias in node.names if not alias.asname}


def _body(text: str) -> list[ast.stmt]:
    return tree.body if (tree := symbols.parsed(text)) else []
