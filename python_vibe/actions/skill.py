"""skill: the instructions of a skill, by name."""

from python_vibe.actions.base import Fields, Tools
from python_vibe.project.workspace import Refused
from python_vibe.skills import load_skills


def perform(tools: Tools, fields: Fields) -> str:
    skills = load_skills(tools.workspace.root)
    if skill := skills.get(fields["Name"].strip().lower()):
        return skill.body
    raise Refused(f"No such skill. There are: {', '.join(skills)}")
