"""map: an outline of the project, or of one folder or file."""

from python_vibe.actions.base import Fields, Tools
from python_vibe.project.outline import outline


def perform(tools: Tools, fields: Fields) -> str:
    return outline(tools.workspace, fields.get("Path", ""))
