"""grep: the lines that hold some text or match a regular expression."""

from collections.abc import Iterator
from itertools import islice

import re2

from python_vibe.actions.base import Fields, Tools
from python_vibe.formats import results
from python_vibe.project.search import grep, literal, matching_paths, pattern
from python_vibe.project.workspace import Refused

MAX_QUERY = 1000


def perform(tools: Tools, fields: Fields) -> str:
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
