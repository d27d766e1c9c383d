"""The actions. Each is a module whose `perform` returns the result text, ends the run, or raises `Refused`."""

from collections.abc import Callable

from python_vibe.actions import ask, done, edit, glob, grep, locate, map, patch, plan, read, run, skill
from python_vibe.actions.base import Fields, Finish, Tools

PERFORM: dict[str, Callable[[Tools, Fields], str | Finish]] = {
    "map": map.perform,
    "glob": glob.perform,
    "grep": grep.perform,
    "locate": locate.perform,
    "read": read.perform,
    "patch": patch.perform,
    "edit": edit.perform,
    "run": run.perform,
    "skill": skill.perform,
    "plan": plan.perform,
    "ask": ask.perform,
    "done": done.perform,
}
