"""run: one command, split as a shell would split it and run without one."""

import shlex

from python_vibe.actions.base import Fields, Tools
from python_vibe.project.workspace import Refused

MAX_COMMAND = 10_000


def perform(tools: Tools, fields: Fields) -> str:
    command = fields["Argv"].strip().removeprefix("$ ")
    if not 0 < len(command) <= MAX_COMMAND or "\0" in command:
        raise Refused(f"Argv must be text of 1 to {MAX_COMMAND} characters")
    try:
        argv = shlex.split(command)
    except ValueError as error:
        raise Refused(f"Argv cannot be split: {error}") from None
    return tools.run(argv)
