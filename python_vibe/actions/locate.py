"""locate: a symbol's definition, then the other lines that name it."""

import re
from itertools import islice

from python_vibe.actions.base import Fields, Tools
from python_vibe.formats import results
from python_vibe.project.attach import show_span
from python_vibe.project.rules import is_python
from python_vibe.project.search import Index, grep, word
from python_vibe.project.text import lines_of
from python_vibe.project.workspace import Refused

MAX_DEFINITION = 2000
_NAME = re.compile(r"(?:(?:async )?def |class )?([^\W\d]\w{0,200}(?:\.[^\W\d]\w{0,200}){0,20})")


def perform(tools: Tools, fields: Fields) -> str:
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
