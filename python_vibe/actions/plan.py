"""plan: think aloud, with no effect."""

from python_vibe.actions.base import Fields, Tools
from python_vibe.formats import results


def perform(tools: Tools, fields: Fields) -> str:
    return results.PLANNED
