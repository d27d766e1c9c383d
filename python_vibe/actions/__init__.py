"""The actions: for each in the protocol, a module whose `perform` gives a result, ends the run, or raises `Refused`."""

from collections.abc import Callable
from importlib import import_module

from python_vibe.actions.base import Fields, Finish, Tools
from python_vibe.formats.protocol import ACTIONS

PERFORM: dict[str, Callable[[Tools, Fields], str | Finish]] = {
    name: import_module(f"{__name__}.{name}").perform for name in ACTIONS
}
