"""What suggests that a change is wrong, though no test shows it. Each doubt rests on a reading of the request."""

import re
from collections.abc import Iterator

from python_vibe.agent import scripts, stated
from python_vibe.agent.suite import Execute
from python_vibe.agent.unbound import Cures
from python_vibe.formats import results
from python_vibe.formats.results import Unbound
from python_vibe.project import symbols
from python_vibe.project.workspace import Workspace
from python_vibe.safety.sandbox import Completed

_ABOUT_NAMES = re.compile(r"NameError|F821|undefined|(?:not|n't) (?:defined|imported)|typo|missp", re.IGNORECASE)


class Doubts:
    def __init__(self, request: str, workspace: Workspace, try_out: Execute) -> None:
        """`try_out` runs a command whose changes are thrown away."""
        self._request = request
        self._workspace = workspace
        self._try_out = try_out
        self._of_command: tuple[object, str] = (None, "")
        self._of_files: tuple[object, str] = (None, "")
        self._voiced: object = None

    def after_command(self, argv: list[str], completed: Completed) -> None:
        flaws = (scripts.flaw(self._request, argv, completed, *change) for change in self._changes())
        self._of_command = self._workspace.edits, next(filter(None, flaws), "")

    def standing(self) -> str:
        """The first doubt about the files as they are, if any."""
        edits = self._workspace.edits
        if self._of_files[0] != edits:
            lingering = self.lingering()
            misses = (stated.broken(self._request, *change, self._try_out) for change in self._changes())
            self._of_files = edits, results.undefined(lingering) if lingering else next(filter(None, misses), "")
        return self._of_files[1] or (self._of_command[1] if self._of_command[0] == edits else "")

    def new(self) -> str:
        """The same, but only once for the same files."""
        if self._voiced == (edits := self._workspace.edits):
            return ""
        self._voiced = edits
        return self.standing()

    def lingering(self) -> list[Unbound]:
        """The undefined names that the request complains of, where a changed file still has them."""
        words = set(re.findall(r"\w+", self._request)) if _ABOUT_NAMES.search(self._request) else set()
        unbound, cures = [], Cures(self._workspace)
        for path, before, after in self._changes() if words else []:
            old = words & symbols.undefined(before).keys()
            unbound += cures.of(path, after, {name: at for name, at in symbols.undefined(after).items() if name in old})
        return unbound

    def _changes(self) -> Iterator[tuple[str, str, str]]:
        return ((path, *self._workspace.sources(path)) for path in self._workspace.changed)
