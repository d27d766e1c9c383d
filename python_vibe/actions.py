"""What each action does: it gives a result, ends the run, or raises `Refused`."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Literal, NamedTuple, Protocol

import re2

from python_vibe.formats import results
from python_vibe.project import patching
from python_vibe.project.attach import show, show_span
from python_vibe.project.import_lines import hoist
from python_vibe.project.outline import outline
from python_vibe.project.rules import is_python
from python_vibe.project.search import Index, grep, literal, matching_paths, pattern, word
from python_vibe.project.text import lines_of
from python_vibe.project.workspace import Refused, Workspace
from python_vibe.skills import load_skills

Fields = dict[str, str]
MAX_QUERY = 1000
MAX_DEFINITION = 2000
_NAME = re.compile(r"(?:(?:async )?def |class )?([^\W\d]\w{0,200}(?:\.[^\W\d]\w{0,200}){0,20})")
# How far to read around a single line number.
AROUND = 10
_SUFFIX = re.compile(r":(\d+(?:-\d+)?)$")
MAX_COMMAND = 10_000


class Finish(NamedTuple):
    stop: Literal["done", "no change", "asked"]
    summary: str


class Tools(Protocol):
    """Reading is free. Whatever has an effect is approved first, and raises `Refused` if it may not happen."""

    workspace: Workspace

    def write(self, path: str, text: str) -> str: ...

    def run(self, line: str) -> str: ...

    def answer(self, question: str) -> str | None: ...

    def finish(self, summary: str) -> Finish:
        """End the run, or refuse if the work is not fit to be called done."""


def perform_map(tools: Tools, fields: Fields) -> str:
    """An outline of the project, or of one folder or file."""
    return outline(tools.workspace, fields.get("Path", ""))


def perform_glob(tools: Tools, fields: Fields) -> str:
    """The files whose paths match a pattern."""
    return results.listing(matching_paths(tools.workspace, fields["Pattern"]))


def perform_grep(tools: Tools, fields: Fields) -> str:
    """The lines that hold some text or match a regular expression."""
    query, where = fields["Query"], fields.get("Path", "")
    if not 0 < len(query.strip()) <= MAX_QUERY:
        raise Refused(f"Query must have 1 to {MAX_QUERY} characters")
    paths = matching_paths(tools.workspace, where) if "*" in where else tools.workspace.files(where)
    for expression in _readings(query):
        if found := list(islice(grep(tools.workspace, expression, paths), results.MAX_ITEMS + 1)):
            return results.hits(found)
    return results.hits([])


def _readings(query: str) -> Iterator[str]:
    """The query as written, then without its quotes and in any letter case."""
    yield _either(query)
    quoted = len(query) > 2 and query[0] == query[-1] and query[0] in "\"'"
    yield f"(?i){_either(query[1:-1] if quoted else query)}"


def _either(query: str) -> str:
    """Models write both `add(a, b)` and `def (add|sub)`, so a line may match as text or as an expression."""
    both = f"{literal(query)}|(?:" + query.replace(r"\|", "|") + ")"
    try:
        return literal(query) if pattern(both).search(b"") else both
    except re2.error:
        return literal(query)


def perform_locate(tools: Tools, fields: Fields) -> str:
    """A symbol's definition, then the other lines that name it."""
    if (name := _NAME.match(fields["Name"].strip())) is None:
        raise Refused("Name must be a Python name. For other text, use grep")
    workspace = tools.workspace
    paths = list(filter(is_python, workspace.files()))
    definitions = Index(workspace, paths).definitions(name[1])
    shown, covered = [], range(0)
    if definitions:
        path, symbol = definitions[0]
        shown.append(show_span(workspace, path, symbol.first, symbol.last, MAX_DEFINITION))
        covered = range(symbol.first, symbol.first + len(lines_of(shown[0])) - 1)
        # Files with other definitions come first, so that a long list of uses does not hide them.
        paths = list(dict.fromkeys([*(other.path for other in definitions), *paths]))
    hits = grep(workspace, word(name[1].rpartition(".")[2]), paths)
    elsewhere = (hit for hit in hits if hit.path != paths[0] or hit.line not in covered)
    uses = list(islice(elsewhere, results.MAX_ITEMS + 1))
    return "\n\n".join([*shown, results.hits(uses)] if uses or not shown else shown)


def perform_read(tools: Tools, fields: Fields) -> str:
    """A file, or some of its lines."""
    path, lines = fields["Path"], fields.get("Lines", "").strip()
    if suffix := _SUFFIX.search(path[-20:]):
        path, lines = path.removesuffix(suffix[0]), lines or suffix[1]
    numbers = [int(number) for number in re.findall(r"\d{1,9}", lines[:100])]
    if lines.isdecimal():
        numbers = [numbers[0] - AROUND, numbers[0] + AROUND]
    first, last = (min(numbers), max(numbers)) if len(numbers) > 1 else ([*numbers, 1][0], None)
    return show(tools.workspace, path, first, last, results.MAX_EXCERPT)


def perform_patch(tools: Tools, fields: Fields) -> str:
    """Replace some lines of a file, or add to its end."""
    path = tools.workspace.relative(fields["Path"])
    text = tools.workspace.reread(path)
    appends = "Append" in fields
    if "Replace" in fields and (not appends or fields.get("Find", "").strip()):
        text = patching.replace(path, text, fields["Find"], fields["Replace"])
        appends = appends and bool(fields["Append"].strip())
    return tools.write(path, appended(path, text, fields["Append"]) if appends else text)


def appended(path: str, text: str, addition: str) -> str:
    text, rest = hoist(text, addition) if is_python(path) else (text, addition)
    return patching.append(path, text, rest) if rest.strip() or rest == addition else text


def perform_edit(tools: Tools, fields: Fields) -> str:
    """Create a file, or write the whole of it again."""
    content = fields["Content"].rstrip("\n")
    return tools.write(fields["Path"], f"{content}\n" if content else "")


def perform_run(tools: Tools, fields: Fields) -> str:
    """One command line."""
    line = fields["Argv"].strip().removeprefix("$ ")
    if not 0 < len(line) <= MAX_COMMAND or "\0" in line:
        raise Refused(f"Argv must be text of 1 to {MAX_COMMAND} characters")
    return tools.run(line)


def perform_skill(tools: Tools, fields: Fields) -> str:
    """The instructions of a skill, by name."""
    skills = load_skills(tools.workspace.root)
    if skill := skills.get(fields["Name"].strip().lower()):
        return skill.body
    raise Refused(f"No such skill. There are: {', '.join(skills)}")


def perform_plan(tools: Tools, fields: Fields) -> str:
    """Think aloud, with no effect."""
    return results.PLANNED


def perform_ask(tools: Tools, fields: Fields) -> str | Finish:
    """Put a question to the user. With nobody to answer, the run ends."""
    return tools.answer(fields["Summary"]) or Finish("asked", fields["Summary"])


def perform_done(tools: Tools, fields: Fields) -> Finish:
    """End the run, if the work bears checking."""
    return tools.finish(fields["Summary"])


WRITES = ("patch", "edit")
PERFORM: dict[str, Callable[[Tools, Fields], str | Finish]] = {
    "map": perform_map,
    "glob": perform_glob,
    "grep": perform_grep,
    "locate": perform_locate,
    "read": perform_read,
    "patch": perform_patch,
    "edit": perform_edit,
    "run": perform_run,
    "skill": perform_skill,
    "plan": perform_plan,
    "ask": perform_ask,
    "done": perform_done,
}
