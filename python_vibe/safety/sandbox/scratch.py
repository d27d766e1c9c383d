"""Running commands on a scratch copy of a project, and handing back what they changed in it."""

import os
import re
import shutil
import stat
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

from python_vibe.errors import UserError
from python_vibe.files import scratch_dir
from python_vibe.safety.allowlist import shell_line
from python_vibe.safety.gitignore import repository_top
from python_vibe.safety.interpreter import project_python
from python_vibe.safety.sandbox import bubblewrap, environment, landlock, seatbelt
from python_vibe.safety.sandbox.git_history import GitHistory
from python_vibe.safety.sandbox.layout import is_hidden
from python_vibe.safety.sandbox.mirror import Changes, Mirror, is_plain_folder, remove
from python_vibe.safety.sandbox.policy import Policy, policy_for
from python_vibe.safety.sandbox.process import Completed, run_limited

TIMEOUT_SECONDS = 120
MAX_OUTPUT_FILE_BYTES = 200_000_000
_GIT_WRITE = re.compile(r"\bgit (?:add|checkout|commit|merge|mv|rebase|reset|restore|revert|rm|stash|switch)\b")
_GIT_ONLY_READS = "Git can only read here. Use mv, rm, or git show HEAD:FILE > FILE"


class Mechanism(NamedTuple):
    platform: str
    wrap: Callable[[list[str], Policy], list[str]]
    # It shows the copy at the project's own path. Otherwise paths are translated on the way in and out.
    mounts: bool


MECHANISMS = {
    "bubblewrap": Mechanism("linux", bubblewrap.wrap, True),
    "Landlock": Mechanism("linux", landlock.wrap, True),
    "Landlock without mounts": Mechanism("linux", partial(landlock.wrap, mounts=False), False),
    "sandbox-exec": Mechanism("darwin", seatbelt.wrap, False),
}
UNCONFINED = Mechanism(sys.platform, lambda argv, _: argv, False)


class Scratch:
    """A scratch copy of a project, for one command at a time. Each meets the project as it is then.

    The copy is made for the first command and only brought up to date for later ones. Close it when done.
    """

    def __init__(self, root: Path, mechanism: Mechanism, scope: str = "") -> None:
        """`scope` is a folder that counts as part of the project even if git ignores it."""
        self._root, self._mechanism, self._scope = root.resolve(), mechanism, scope
        self._cleanup = ExitStack()
        self._mirror: Mirror | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._mirror = None
        with suppress(OSError, RecursionError):
            self._cleanup.close()

    def run(
        self,
        argv: Sequence[str],
        *,
        timeout: float = TIMEOUT_SECONDS,
        replaced: Mapping[str, bytes | None] | None = None,
        inputs: Mapping[str, bytes] | None = None,
        outputs: Sequence[str] = (),
        git: bool = False,
    ) -> Completed:
        """Run in the copy's root. `python` and its tools are the project's own.

        `replaced` gives files of the project other contents for this command, or with None removes them.
        `inputs` are put in its temporary folder, and `outputs` fetched from there; `argv` names one as `$TMPDIR/NAME`.
        With `git`, it can read the project's history, less what is hidden.
        """
        if any(PurePosixPath(path).is_absolute() or ".." in Path(path).parts for path in replaced or ()):
            raise ValueError("a replaced file must be named by its path from the root")
        try:
            mirror = self._mirror or self._open()
            mirror.update(self._view, replaced or {})
            completed = self._execute(mirror, argv, timeout, inputs or {}, outputs, git=git)
            changes = self._collect(mirror, git=git)
        except BaseException as error:
            self.close()
            if isinstance(error, UserError):
                return Completed(126, str(error))
            raise
        if completed.stopped:
            changes = Changes(dropped=dict.fromkeys(changes.files, "the command was stopped"))
        return replace(completed, changes=changes)

    def _open(self) -> Mirror:
        self._folder = self._cleanup.enter_context(scratch_dir()).resolve()
        self._cleanup.callback(remove, f"{self._folder}/")
        self._number = 0
        self._view.mkdir(parents=True)
        (self._folder / "tools").mkdir()
        shutil.copyfile(Path(__file__).with_name("redirect.py"), self._folder / "tools/sitecustomize.py")
        top = repository_top(self._root)
        self._history = GitHistory(top, self._folder / "git") if top else None
        self._mirror = Mirror(self._root, self._scope, mounts=self._mechanism.mounts)
        return self._mirror

    @property
    def _holder(self) -> Path:
        return self._folder / str(self._number)

    @property
    def _view(self) -> Path:
        """It ends in the project's whole path, so that it has the same name and the same place in its repository."""
        return self._holder.joinpath(*self._root.parts[1:])

    def _collect(self, mirror: Mirror, *, git: bool) -> Changes:
        """The command's changes, unless it has left the copy past reading."""
        with suppress(OSError, RecursionError):
            # This takes the copy out of reach of a process that outlived its command, as one can under sandbox-exec.
            self._holder.rename(self._folder / str(self._number + 1))
            self._number += 1
            if is_plain_folder(self._view):
                if git and not is_plain_folder(self._view / ".git"):
                    (self._view / ".git").unlink(missing_ok=True)
                return mirror.changes(self._view, self._shown)
        self.close()
        return Changes(dropped={"everything": "the command left its folder unreadable"})

    def _execute(
        self,
        mirror: Mirror,
        argv: Sequence[str],
        timeout: float,
        inputs: Mapping[str, bytes],
        outputs: Sequence[str],
        *,
        git: bool,
    ) -> Completed:
        root, view, tools = self._root, self._view, self._folder / "tools"
        self._shown = shown = root if self._mechanism.mounts else view
        lent = [root / path for path in mirror.layout.lent if os.path.exists(root / path)]
        (temporary := self._folder / f"tmp{self._number}").mkdir()
        for name, data in inputs.items():
            (temporary / name).write_bytes(data)
        python = project_python(root)
        sources = [shown / "src"] if environment.needs_sources(root, python) else []
        readable = [*lent, tools, *([] if shown == root else [self._holder])]
        notes = [f"{path} is too large for the sandbox, so it is not there" for path in mirror.layout.left_out[:3]]
        if git and self._history:
            notes += self._show_history(self._history, mirror)
            notes += [_GIT_ONLY_READS] * any(map(_GIT_WRITE.search, argv))
            readable += [self._history.folder] if self._history.folder.exists() else []
        policy = policy_for(root, view, temporary, python, readable)
        # A package that looks upwards from its own file for a .env must not find the real one.
        if python.is_relative_to(root) and os.path.lexists(shown / python.relative_to(root)):
            python = shown / python.relative_to(root)
        variables = environment.variables(python, temporary)
        if shell_line(argv) is not None:
            environment.write_programs(tools / "bin", python)
            variables["PATH"] = f"{tools / 'bin'}{os.pathsep}{variables['PATH']}"
        if shown != root:
            variables |= {"PYTHON_VIBE_ROOT": str(root), "PYTHON_VIBE_COPY": str(view)}
            argv = [
                re.sub(rf"(?<![\w./-]){re.escape(str(root))}(?![\w.-])", lambda _: str(view), word) for word in argv
            ]
            sources.insert(0, tools)
        # A script from the temporary folder imports the project as one in the root would.
        if sources := sources + [shown] * any(name.endswith(".py") for name in inputs):
            variables["PYTHONPATH"] = os.pathsep.join(map(str, sources))
        for name in (*inputs, *outputs):
            argv = [word.replace(f"$TMPDIR/{name}", str(temporary / name)) for word in argv]
        command = self._mechanism.wrap(environment.resolved(argv, python), policy)
        try:
            completed = run_limited(command, view, variables, timeout)
        except OSError as error:
            completed = Completed(127, f"{command[0]}: {error.strerror}")
        output = completed.output.replace(str(view), str(root))
        for name in inputs:
            output = output.replace(str(temporary / name), name)
        output += "".join(f"\n{note}" for note in notes if completed.status)
        fetched = self._fetch(temporary, outputs)
        return replace(completed, output=output, outputs=fetched)

    def _fetch(self, temporary: Path, names: Sequence[str]) -> dict[str, bytes]:
        """Read the named files, if they are plain ones, and remove the folder."""
        found = {}
        with suppress(OSError):
            temporary = temporary.rename(f"{temporary}-used")
        for name in names if is_plain_folder(temporary) else ():
            with suppress(OSError):
                status = (temporary / name).lstat()
                if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_OUTPUT_FILE_BYTES:
                    data = (temporary / name).read_bytes()
                    found[name] = data if b"\0" in data else data.replace(bytes(self._view), bytes(self._root))
        with suppress(OSError, RecursionError):
            remove(f"{temporary}/")
        return found

    def _show_history(self, history: GitHistory, mirror: Mirror) -> list[str]:
        """Give the copy a `.git`. Returns what to tell a command that fails."""
        above = self._root.relative_to(history.top).parts
        prefix = "".join(f"{part}/" for part in above)
        layout = mirror.layout

        def is_among(paths: Sequence[str]) -> Callable[[str], bool]:
            files, folders = {prefix + path for path in paths}, tuple(prefix + p for p in paths if p.endswith("/"))
            return lambda path: path in files or path.startswith(folders)

        is_absent = is_among(layout.hidden)
        try:
            history.update(
                self._shown.parents[len(above) - 1] if above else self._shown,
                lambda path: not path.startswith(prefix) or is_absent(path) or is_hidden(path),
                is_among([*layout.lent, *layout.left_out]),
            )
            history.exclude(prefix + path for path in layout.lent)
        except (OSError, ValueError, subprocess.SubprocessError):
            return ["Git could not read the project's history, so there is none here"]
        (self._view / ".git").write_bytes(b"gitdir: " + bytes(history.folder))
        return []
