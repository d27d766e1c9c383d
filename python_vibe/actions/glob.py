"""glob: the files whose paths match a pattern."""

from python_vibe.actions.base import Fields, Tools
from python_vibe.formats import results
from python_vibe.project.search import matching_paths


def perform(tools: Tools, fields: Fields) -> str:
    return results.listing(matching_paths(tools.workspace, fields["Pattern"]))
