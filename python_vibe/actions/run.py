"""run: one command line."""

from python_vibe.actions.base import Fields, Tools
from python_vibe.project.workspace import Refused

MAX_COMMAND = 10_000


def perform(tools: Tools, fields: Fields) -> str:
    line = fields["Argv"].strip().removeprefix("$ ")
    if not 0 < len(line) <= MAX_COMMAND or "\0" in line:
        raise Refused(f"Argv must be text of 1 to {MAX_COMMAND} characters")
    return tools.run(line)
