"""Searching a project's text and finding its definitions.

There is no stored index to go stale: a scan of the bytes picks out a few files, and only those are parsed.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import re2

from python_vibe.formats.results import Hit
from python_vibe.project.notebooks import is_notebook
from python_vibe.project.rules import Refused, is_python, serves_tests
from python_vibe.project.symbols import Symbol, symbols
from python_vibe.project.text import decode
from python_vibe.project.workspace import Workspace

_MAX_PARSED = 8
_GLOB_PART = re.compile(r"\*\*/?|\{[^{}]*\}|\[[^\[\]]+\]|.")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class Definition(NamedTuple):
    path: str
    symbol: Symbol


def pattern(expression: str) -> Any:
    """A compiled RE2 expression over bytes. RE2 takes linear time, whatever a model writes."""
    options = re2.Options()
    options.log_errors = False
    return re2.compile(f"(?m){expression}".encode(errors="replace"), options)


def literal(text: str) -> str:
    return "".join(char if char.isalnum() else f"\\x{{{ord(char):x}}}" for char in text)


def word(name: str) -> str:
    """An expression for a whole identifier. RE2's own `\\b` knows only ASCII."""
    return rf"\b{name}\b" if name.isascii() else rf"(?:^|[^\pL\pN_\n]){name}(?:$|[^\pL\pN_])"


def grep(workspace: Workspace, expression: str, paths: Iterable[str]) -> Iterator[Hit]:
    """Matching lines, found only as they are asked for."""
    compiled = pattern(expression)
    for path, data in workspace.scan(paths):
        if b"\r" in data or not data.isascii() or is_notebook(path):
            try:
                data = decode(path, data).encode(errors="replace")
            except Refused:
                continue
        if compiled.search(data) and b"\0" not in data:
            yield from _matching_lines(path, data, compiled)


def _matching_lines(path: str, data: bytes, compiled: Any) -> Iterator[Hit]:
    at, number = 0, 1
    while at < len(data) and (match := compiled.search(data, at)) and match.start() < len(data):
        start = data.rfind(b"\n", 0, match.start()) + 1
        number += data.count(b"\n", at, start)
        at = data.find(b"\n", match.start()) + 1 or len(data)
        yield Hit(path, number, data[start:at].decode())
        number += 1


def matching_paths(workspace: Workspace, glob: str) -> list[str]:
    """As in .gitignore, a pattern with no slash matches at any depth, and a folder stands for what it holds."""
    glob = glob.strip().replace("\\", "/").removeprefix(f"{workspace.root.as_posix()}/").removeprefix("./").strip("/")
    body = _GLOB_PART.sub(_translate, glob[:1000])
    try:
        compiled = pattern(("^" if "/" in glob else "(?:^|/)") + body + "(?:$|/)")
    except re2.error:
        raise Refused(f"{glob[:80]} is not a glob pattern. Use one such as src/**/*.py") from None
    return [path for path in workspace.files() if compiled.search(path.encode())]


def _translate(match: re.Match[str]) -> str:
    part = match[0]
    if part.startswith("{") and len(part) > 1:
        return "(?:" + "|".join(_GLOB_PART.sub(_translate, option) for option in part[1:-1].split(",")) + ")"
    if part.startswith("[") and len(part) > 1:
        return part.replace("[!", "[^", 1)
    return _WILDCARDS.get(part) or literal(part)


class Index:
    """The project's Python files, read once for a few look-ups. Source comes before tests, and `first` before all."""

    def __init__(self, workspace: Workspace, paths: Iterable[str], first: Iterable[str] = ()) -> None:
        self._workspace = workspace
        self._first = set(first)
        ranked = sorted(filter(is_python, paths), key=lambda path: (*self._rank(path), path.count("/")))
        self._sources = dict(workspace.scan(ranked))

    def mentioning(self, name: str) -> Iterator[tuple[str, str]]:
        """The path and text of each file that has the word `name`."""
        return ((path, self._text(path)) for path in self._matching(self._likely(name), word(name)))

    def definitions(self, dotted: str) -> list[Definition]:
        """Where a name, perhaps with its class or module in front, is defined: the likeliest first."""
        *outer, name = dotted.split(".")
        qualifier = outer[-1] if outer else ""
        header = rf"(?:async +)?(?:def|class) +{name}[ (:\[]"
        value = rf"(?:\w+ *[,=] *)*{name}(?: *, *\w+)* *(?::|=[^=])"
        paths = self._likely(name, qualifier)
        found = [item for path in paths if path in self._first for item in self._defined(path, name)]
        # Most of what looks like an indented value is a local one, so that comes last.
        for expression in (rf"^\x{{FEFF}}?(?:{header}|{value})", rf"^[ \t]+{header}", rf"^[ \t]+{value}"):
            sure = (item for item in found if item.path in self._first or not serves_tests(item.path))
            if any(_belongs(item, qualifier) for item in sure):
                break
            fresh: list[Definition] = []
            for path in islice(self._matching(paths, expression), _MAX_PARSED):
                fresh += self._defined(path, name)
                if len(fresh) > 1:
                    break
            found = list(dict.fromkeys(found + fresh))
        return sorted([item for item in found if _belongs(item, qualifier)] or found, key=self.rank)

    def rank(self, definition: Definition) -> tuple[bool, ...]:
        return *self._rank(definition.path), bool(definition.symbol.owner)

    def _likely(self, name: str, qualifier: str = "") -> list[str]:
        needle, owner = name.encode(), f"class {qualifier}".encode()
        paths = [path for path, data in self._sources.items() if needle in data]
        if qualifier:
            paths.sort(key=lambda path: qualifier not in _module(path) and owner not in self._sources[path])
        return paths

    def _matching(self, paths: list[str], expression: str) -> Iterator[str]:
        if paths:
            compiled = pattern(expression)
            yield from (path for path in paths if compiled.search(self._sources[path]))

    def _defined(self, path: str, name: str) -> list[Definition]:
        return [Definition(path, symbol) for symbol in symbols(self._text(path)) if symbol.name == name]

    def _text(self, path: str) -> str:
        try:
            return decode(path, self._sources[path])
        except Refused:
            return ""

    def _rank(self, path: str) -> tuple[bool, bool]:
        return path not in self._first, serves_tests(path)


def _belongs(item: Definition, qualifier: str) -> bool:
    return not qualifier or qualifier in (item.symbol.owner, *_module(item.path))


def _module(path: str) -> list[str]:
    return path.rpartition(".")[0].split("/")
