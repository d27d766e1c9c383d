"""One call as steps, each with the result that the log shows for it."""

import json
import re
from collections.abc import Callable
from dataclasses import replace

from python_vibe.formats import results
from python_vibe.formats.calls import NO_COUNTERPART, Arguments, kind_of
from python_vibe.formats.edits import PATCH_START, UNKNOWN_SHAPE, NoTranslation
from python_vibe.formats.protocol import Action
from training.dataset.exchanges import Call
from training.dataset.translate import changes, idioms, lookups, outputs, windowed
from training.dataset.translate.chains import script_steps
from training.dataset.translate.outputs import Output
from training.dataset.translate.scene import Scene, Step

# After these, the shell stays in the folder that a command went to.
_STATEFUL_SHELLS = frozenset({"Bash", "Shell", "execute_bash", "terminal", "run_terminal_cmd"})
_SCRIPTED_CALL = re.compile(r"""tools\.(\w+)\((?:\{\s*"?cmd"?:\s*)?("(?:[^"\\]|\\.)*+")""")


Translate = Callable[[Scene, Arguments, Output], list[Step]]


def call_steps(scene: Scene, call: Call) -> list[Step]:
    """No steps for a call that only keeps an agent's books."""
    kind = kind_of(call.name, call.arguments)
    output, folder = outputs.plain(call.result, failed=call.failed), scene.folder
    if kind == "bookkeeping":
        return []
    try:
        if kind not in _TOOLS:
            raise NoTranslation(NO_COUNTERPART)
        steps = _TOOLS[kind](scene, Arguments(call.arguments), output)
    except NoTranslation as reason:
        shown = results.shortened(json.dumps(call.arguments, ensure_ascii=False), 2 * results.MAX_LINE)
        steps = [replace(idioms.ran(scene, scene.shorten(f"{call.name} {shown}"), output), untranslated=str(reason))]
    if call.name not in _STATEFUL_SHELLS or "Shell cwd was reset" in (call.result or ""):
        scene.folder = folder
    return [replace(step, core=True) for step in steps] if kind in _FILE_TOOLS else steps


def _read(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    if files := arguments.files():
        batch = zip(files, outputs.batched(output, len(files)), strict=True)
        return [step for file, part in batch for step in _read(scene, file, part)]
    path = arguments.text("path")
    if (output.text or "").startswith("Here's the files and directories"):
        return lookups.globs(scene, [path], ["*"], output)
    start = arguments.number("first") or 1
    shown = outputs.view(output.text or "", start, whole=not arguments.get("bounded"))
    whole = shown.first == 1 and not arguments.get("bounded") and (shown.total or 0) <= len(shown.lines)
    return lookups.read(scene, path, output, shown, whole=whole)


def _change(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    # Codex reports a patch as it does a command.
    shown = outputs.of_command(output) if PATCH_START in str(arguments.get("patch")) else output
    return changes.edit_steps(scene, arguments.edits(scene.open_file), shown)


def _create(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    if arguments.get("content") is None:
        return windowed.create(scene, arguments.text("path"), output)
    return _change(scene, arguments, output)


def _insert(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    return [changes.insert(scene, scene.open_file, arguments.get("line"), arguments.text("content"), output)]


def _grep(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    if queries := arguments.each("queries"):
        batch = zip(queries, outputs.batched(output, len(queries)), strict=True)
        return [step for query, part in batch for step in lookups.grep(scene, str(query), [], part)]
    if arguments.get("outputmode") == "count":
        raise NoTranslation(idioms.UNKNOWN_FORM)
    return lookups.grep(scene, arguments.query(), [arguments.searched()], output)


def _glob(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    return lookups.globs(scene, [arguments.text("folder", ".")], [arguments.text("glob")], output)


def _list(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    return [lookups.list_folder(scene, arguments.text("folder", "."), output)]


def _shell(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    if commands := arguments.each("commands"):
        batch = zip(commands, outputs.batched(output, len(commands)), strict=True)
        return [step for command, part in batch for step in script_steps(scene, str(command), part)]
    script = arguments.script()
    if workdir := arguments.workdir():
        scene.folder = scene.absolute(workdir)
    steps = windowed.command_steps(scene, script, output)
    return script_steps(scene, script, output) if steps is None else steps


def _scripted(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    """Codex's `exec` takes JavaScript. One call of a tool, with a literal string, is all that is read."""
    if arguments.get("command"):
        return _shell(scene, arguments, output)
    source = arguments.text("input", "")
    if source.count("tools.") != 1 or not (made := _SCRIPTED_CALL.search(source)):
        raise NoTranslation(UNKNOWN_SHAPE)
    try:
        text = json.loads(made[2]).encode(errors="replace").decode()
    except ValueError:
        raise NoTranslation(UNKNOWN_SHAPE) from None
    workdir = re.search(r'workdir"?:\s*"([^"]*)"', source)
    command = ["apply_patch", text] if made[1] == "apply_patch" else text
    return _shell(scene, Arguments({"command": command, "workdir": workdir and workdir[1]}), output)


def _plan(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    """Agents send their list again to tick off each item. Only a new list is a plan."""
    summary = scene.shorten(arguments.summary())
    if summary == scene.plan:
        return []
    scene.plan = summary
    return [lookups.step(Action("plan", {"Summary": summary}), output, scene, results.PLANNED)]


def _ask(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    answer = re.sub(r"</?answer>", "", output.text or "").strip()
    return [lookups.step(Action("ask", {"Summary": scene.shorten(arguments.summary())}), output, scene, answer)]


def _finish(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    return [Step(Action("done", {"Summary": scene.shorten(arguments.summary())}), "", output.failed)]


_FILE_TOOLS: dict[str, Translate] = {
    "read": _read,
    "change": _change,
    "create": _create,
    "insert": _insert,
    "grep": _grep,
    "glob": _glob,
    "list": _list,
}
_TOOLS = _FILE_TOOLS | {"shell": _shell, "script": _scripted, "plan": _plan, "ask": _ask, "finish": _finish}
