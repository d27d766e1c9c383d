"""ask: put a question to the user. With nobody to answer, the run ends."""

from python_vibe.actions.base import Fields, Finish, Tools


def perform(tools: Tools, fields: Fields) -> str | Finish:
    return tools.answer(fields["Summary"]) or Finish("asked", fields["Summary"])
