"""SWE-agent's commands, which act on an open file and show a window of it."""

import re
import shlex
from dataclasses import replace

from training.dataset.translate import changes, lookups, outputs
from training.dataset.translate.outputs import Output
from training.dataset.translate.scene import Scene, Step

_EDIT = re.compile(r"edit (\d{1,9}):(\d{1,9})\n(.*?)\n?end_of_edit", re.DOTALL)
_COMMAND = re.compile(r"(?:create|open|goto|scroll_up|scroll_down|find_file|search_dir|search_file|submit)(?: .*)?")


def command_steps(scene: Scene, command: str, output: Output) -> list[Step] | None:
    """None if it is a command for the shell."""
    steps = _steps(scene, command, output)
    return steps and [replace(step, core=True) for step in steps]


def create(scene: Scene, path: str, output: Output) -> list[Step]:
    """An empty file is no step of ours. The edit that fills it becomes the write."""
    if not output.failed:
        scene.open_file = scene.target(path)
        scene.seen[scene.open_file] = {1: ""}
    return []


def _steps(scene: Scene, command: str, output: Output) -> list[Step] | None:
    text = output.text or ""
    if edit := _EDIT.fullmatch(command):
        step = changes.replace_lines(scene, scene.open_file, int(edit[1]), int(edit[2]), edit[3], output)
        if not output.failed:
            shown = outputs.view(text)
            scene.seen[scene.open_file] = dict(enumerate(shown.lines, shown.first))
        return [step]
    if not _COMMAND.fullmatch(command):
        return None
    try:
        name, first, second, *_ = *shlex.split(command), "", ""
    except ValueError:
        return None
    if name == "submit":
        return []
    if name == "find_file":
        return lookups.globs(scene, [second or "."], [first], output)
    if name.startswith("search_"):
        return lookups.grep(scene, first, [second or (scene.open_file if name == "search_file" else ".")], output)
    if not text.startswith("[File: "):
        return None
    if name == "create":
        return create(scene, first, output)
    return lookups.read(scene, first if name == "open" else scene.open_file, output, outputs.view(text), whole=False)
