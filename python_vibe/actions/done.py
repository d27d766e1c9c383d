"""done: end the run, if the work bears checking."""

from python_vibe.actions.base import Fields, Finish, Tools


def perform(tools: Tools, fields: Fields) -> Finish:
    tools.verify(fields["Summary"])
    return Finish("done", fields["Summary"])
