"""SWE-agent's commands, which act on an open file and show a window of it."""

import re
import shlex

from training.dataset.translate import changes, idioms, lookups, outputs
from training.dataset.translate.outputs import Output
from training.dataset.translate.scene import Scene, Step

_EDIT = re.compile(r"edit (\d{1,9}):(\d{1,9})\n(.*?)\n?end_of_edit", re.DOTALL)
_COMMAND = re.compile(r"(?:create|open|goto|scroll_up|scroll_down|find_file|search_dir|search_file|submit)(?: .*)?")


def create(scene: Scene, path: str, output: Output) -> list[Step]:
    """An empty file is no step of ours. The edit that fills it becomes the write."""
    if not output.failed:
        scene.open_file = scene.target(path)
        scene.known.add(scene.open_file, 1, [""], 1)
    return []


def command_steps(scene: Scene, command: str, output: Output) -> list[Step] | None:
    """None if it is a command for the shell."""
    text = output.text or ""
    if edit := _EDIT.fullmatch(command):
        step = changes.replace_lines(scene, scene.open_file, int(edit[1]), int(edit[2]), edit[3], output)
        shown = outputs.view(text)
        scene.known.add(scene.open_file, shown.first, shown.lines, shown.total)
        return [step]
    if not _COMMAND.fullmatch(command):
        return None
    try:
        name, first, second, *_ = *shlex.split(command), "", ""
    except ValueError:
        return None
    if name == "submit":
        return idioms.submission(output)
    if name == "find_file":
        return [lookups.glob(scene, second or ".", first, output)]
    if name.startswith("search_"):
        return [lookups.grep(scene, first, second or (scene.open_file if name == "search_file" else "."), output)]
    if not text.startswith("[File: "):
        return None
    if name == "create":
        return create(scene, first, output)
    return lookups.read(scene, first if name == "open" else scene.open_file, outputs.view(text), whole=False)
