"""edit: create a file, or write the whole of it again."""

from python_vibe.actions.base import Fields, Tools


def perform(tools: Tools, fields: Fields) -> str:
    content = fields["Content"].rstrip("\n")
    return tools.write(fields["Path"], f"{content}\n" if content else "")
