"""Running commands for a workspace: each on a scratch copy, with its changes brought back as checked writes."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from python_vibe.project.workspace import Change, Refused, Workspace
from python_vibe.safety import allowlist, sandbox
from python_vibe.safety.sandbox.mirror import digest

_NAMED = 5


@dataclass
class Proposal:
    """A command's changes, sorted by the write rules. Nothing has been written yet."""

    writes: list[Change] = field(default_factory=list)
    made_folders: list[str] = field(default_factory=list)
    removed_folders: list[str] = field(default_factory=list)
    # Why each of the other changes cannot be taken.
    dropped: dict[str, str] = field(default_factory=dict)
    # Those of them that a write rule refused.
    refused: list[str] = field(default_factory=list)

    def drop_all(self, reason: str) -> None:
        self.dropped |= dict.fromkeys((write.path for write in self.writes), reason)
        self.writes, self.made_folders, self.removed_folders = [], [], []

    def kept(self) -> str:
        """A line for what was written and a line for what was removed, where there is any."""
        written = [write.path for write in self.writes if write.after is not None]
        removed = [write.path for write in self.writes if write.after is None]
        return "\n".join(
            f"{verb} {names(paths)}" for verb, paths in (("Wrote", written), ("Removed", removed)) if paths
        )

    def not_kept(self) -> str:
        """A line for each reason why changes were dropped. It suits a user and a model alike."""
        by_reason = defaultdict(list)
        for path, reason in sorted(self.dropped.items()):
            by_reason[reason].append(path)
        lines = [f"Change not kept: {names(paths)} ({reason})" for reason, paths in by_reason.items()]
        return "\n".join([*lines[: 2 * _NAMED], *["(and more)"] * (len(lines) > 2 * _NAMED)])


# Asked once for all of a command's changes, as `approve(names, diff, shrinks=...)`.
Approve = Callable[..., bool]


class Commands:
    """`run` never changes the project. Only `take` does. Close it when done, to remove the scratch copy."""

    def __init__(self, workspace: Workspace, run: sandbox.Run | None = None) -> None:
        """`run` takes the place of the scratch copy, for commands that need no files passed in."""
        self._workspace = workspace
        self._run = run
        self._scratch: sandbox.Scratch | None = None

    def run(
        self,
        argv: Sequence[str],
        *,
        timeout: float = sandbox.TIMEOUT_SECONDS,
        inputs: Mapping[str, bytes] | None = None,
        outputs: Sequence[str] = (),
        replaced: Mapping[str, bytes | None] | None = None,
    ) -> sandbox.Completed:
        """See `Scratch.run`. Only a command that mentions git is given the history, which takes time to prepare."""
        root, git = self._workspace.root, allowlist.mentions_git(argv)
        if self._run and not (inputs or replaced or git):
            return self._run(argv, root, timeout=timeout, outputs=outputs)
        if self._scratch is None:
            self._scratch = sandbox.scratch_copy(root, "/".join(self._workspace.scope.relative_to(root).parts))
        return self._scratch.run(argv, timeout=timeout, inputs=inputs, outputs=outputs, replaced=replaced, git=git)

    def propose(self, changes: sandbox.Changes) -> Proposal:
        """Check a command's changes against the write rules, changing nothing."""
        proposal = Proposal(dropped=dict(changes.dropped))
        for path, change in sorted(changes.files.items()):
            try:
                before = self._workspace.contents(path)
                if digest(before) != change.before:
                    raise Refused("someone else changed it while the command ran")
                source = changes.files.get(changes.moved.get(path, ""))
                is_move = source is not None and source.before == digest(change.after)
                write = self._workspace.prepare_bytes(path, before, change.after, check_text=not is_move)
                proposal.writes.append(write.made_executable() if change.executable and before is None else write)
            except Refused as error:
                proposal.dropped[path] = str(error).removeprefix(f"{path} ").removeprefix("is ")
                proposal.refused.append(path)
        _keep_unmoved(proposal, changes, self._workspace.root)
        proposal.made_folders = list(filter(self._may_change, changes.made_folders))
        proposal.removed_folders = list(filter(self._may_change, changes.removed_folders))
        return proposal

    def take(self, proposal: Proposal, approve: Approve) -> None:
        """Ask for approval, then back up and write. Afterwards `proposal` holds what was really kept."""
        if writes := proposal.writes:
            shrunk = [write.path for write in writes if write.shrinks]
            diff = "".join(write.diff for write in writes)
            if not approve(names(shrunk or [write.path for write in writes]), diff, shrinks=bool(shrunk)):
                return proposal.drop_all("not approved" + (f": it removes much of {names(shrunk)}" if shrunk else ""))
        try:
            self._workspace.commit(*writes, made=proposal.made_folders, removed=proposal.removed_folders)
        except Refused as error:
            edits = self._workspace.edits
            done = [write for write in writes if write.path in edits and edits[write.path][1] == write.after]
            proposal.writes = [write for write in writes if write not in done]
            proposal.drop_all(str(error))
            proposal.writes = done
        return None

    def close(self) -> None:
        if self._scratch:
            self._scratch.close()

    def _may_change(self, folder: str) -> bool:
        try:
            return f"{self._workspace.relative(folder)}/" == folder
        except Refused:
            return False


def _keep_unmoved(proposal: Proposal, changes: sandbox.Changes, root: Path) -> None:
    """Keep a file that was moved to a place where it cannot be taken, since removing it would lose it."""
    taken = {write.path for write in proposal.writes}
    stranded = {source for path, source in changes.moved.items() if path not in taken}
    # One that was also edited cannot be traced, so any new file that is not kept may be it.
    moved = set(changes.moved.values())
    is_lost = any(not os.path.isfile(root / path) and path not in changes.moved for path in proposal.dropped)
    for write in [write for write in proposal.writes if write.after is None]:
        if write.path in stranded or (is_lost and write.path not in moved):
            proposal.writes.remove(write)
            how = "was" if write.path in stranded else "may have been"
            proposal.dropped[write.path] = f"it {how} moved to where it cannot be kept, so it stays"


def names(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _NAMED} more" if len(paths) > _NAMED else ""
    return ", ".join(path if path.isprintable() else ascii(path) for path in paths[:_NAMED]) + more
