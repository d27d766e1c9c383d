"""A map of a project within a token budget: the files that it imports most, each with its most used names."""

import math
import re
from collections import Counter

from python_vibe.formats import results
from python_vibe.project.rules import is_python, serves_tests
from python_vibe.project.workspace import Workspace

DEFAULT_BUDGET = 1000
# Paths and identifiers take more tokens than prose.
CHARACTERS_PER_TOKEN = 3

_FROM = re.compile(rb"\nfrom (\.*)([\w.]*) import (?:\(([^()]*)\)|([^\n]*))")
_IMPORT = re.compile(rb"\nimport ([\w.]+)")
_NAME = re.compile(rb"\w+")
# Strings are matched so that the code inside them is passed over.
_DEFINITION = re.compile(
    r'''""".*?(?:"""|\Z)|\'\'\'.*?(?:\'\'\'|\Z)|\n( {4}|\t|)(?:async )?(def|class) (\w+)|\n([A-Z][A-Z0-9_]+) ?[:=]''',
    re.DOTALL,
)


def outline(workspace: Workspace, path: str = "", budget: int = DEFAULT_BUDGET) -> str:
    """One line a file, the most important first."""
    paths = workspace.files(path)
    sources = {file: data.replace(b"\r", b"\n") for file, data in workspace.scan(filter(is_python, paths))}
    modules, names = _imports(sources)
    ranked = sorted(paths, key=lambda file: -_importance(file, sources.get(file), modules))
    room = budget * CHARACTERS_PER_TOKEN
    width = max(room // max(len(sources), 1), min(room // 4, 160))
    lines: list[str] = []
    for index, file in enumerate(ranked):
        line = _describe(file, sources.get(file, b""), names, min(width, room - 24))
        reserve = len(_rest(ranked, index + 1)) if len(line) + 200 > room else 0
        if len(line) + 1 + reserve > room:
            return "\n".join([*lines, _rest(ranked, index)])
        lines.append(line)
        room -= len(line) + 1
    return results.listing([]) if not lines else "\n".join(lines)


def _rest(ranked: list[str], start: int) -> str:
    return f"({len(ranked) - start} more files)" if start < len(ranked) else ""


def _imports(sources: dict[str, bytes]) -> tuple[Counter[str], Counter[str]]:
    """How many imports there are of each dotted module name, and of each name from a module."""
    statements: Counter[tuple[bytes, bytes]] = Counter()
    for path, data in sources.items():
        data = b"\n" + data.removeprefix(b"\xef\xbb\xbf")
        statements.update((module, b"") for module in _IMPORT.findall(data))
        for dots, module, wrapped, plain in _FROM.findall(data):
            if dots:
                module = b".".join([*path.encode().split(b"/")[: -len(dots)], module]).strip(b".")
            statements[module, wrapped or plain] += 1
    modules: Counter[str] = Counter()
    names: Counter[str] = Counter()
    for (module, imported), count in statements.items():
        modules[module.decode(errors="replace")] += count
        for name in map(bytes.decode, _NAME.findall(imported)):
            names[name] += count
            modules[f"{module.decode(errors='replace')}.{name}"] += count
    return modules, names


def _importance(path: str, source: bytes | None, modules: Counter[str]) -> float:
    depth = path.count("/")
    if source is None:
        return -depth - 1 - path.startswith(".")
    parts = path.rpartition(".")[0].removesuffix("/__init__").split("/")
    # The import root is unknown, but a bare last name such as `typing` counts only near the top.
    imported = sum(modules[".".join(parts[start:])] for start in range(max(len(parts) - 1, min(len(parts), 2))))
    weight = (1 + imported) * math.log2(2 + len(source) / 200) / (1 + depth / 4)
    return weight / 20 if serves_tests(path) or len(source) < 20 else weight


def _describe(path: str, source: bytes, uses: Counter[str], width: int) -> str:
    """Public and much imported names are the last to be cut. Methods follow in the room that is left."""
    members: dict[str, list[str]] = {}
    owner = ""
    for margin, kind, name, constant in _DEFINITION.findall("\n" + source.decode("utf-8-sig", errors="replace")):
        if constant or (name and not margin):
            owner = name if kind == "class" else ""
            members.setdefault(constant or (name if owner else f"{name}()"), [])
        elif name and owner and not name.startswith("_"):
            members[owner].append(name)
    room = width - len(path)
    shown: dict[str, str] = {}
    for name in sorted(
        members, key=lambda name: (name.startswith("_"), -uses[name.removesuffix("()")], name.isupper())
    ):
        if room < len(name) + 7:
            break
        shown[name], room = name, room - len(name) - 2
    for name in shown:
        methods = f" {{{' '.join(dict.fromkeys(members[name]))}}}"
        if members[name] and room >= len(methods) + 5:
            shown[name], room = name + methods, room - len(methods)
    items = [shown[name] for name in members if name in shown] + ["..."] * (0 < len(shown) < len(members))
    return f"{path}: {', '.join(items)}" if items else path
