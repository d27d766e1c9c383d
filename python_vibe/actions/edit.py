"""edit: create a file, or write the whole of it again."""

from python_vibe.actions.base import Fields, Tools
from python_vibe.project.workspace import Workspace


def perform(tools: Tools, fields: Fields) -> str:
    return tools.write(*proposal(tools.workspace, fields))


def proposal(workspace: Workspace, fields: Fields) -> tuple[str, str]:
    content = fields["Content"].rstrip("\n")
    return fields["Path"], f"{content}\n" if content else ""
