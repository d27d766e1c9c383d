"""One call as steps, each with the result that the log shows for it."""

import re
from collections.abc import Callable
from typing import NamedTuple

from python_vibe.formats import results
from python_vibe.formats.calls import NO_COUNTERPART, Arguments, kind_of
from python_vibe.formats.edits import PATCH_START, UNKNOWN_SHAPE, NoTranslation
from python_vibe.formats.protocol import Action
from training.dataset.exchanges import Call
from training.dataset.translate import changes, idioms, javascript, lookups, outputs, windowed
from training.dataset.translate.outputs import Output
from training.dataset.translate.scene import Scene, Step

BOOKKEEPING = "only keeps the agent's own books"
# After these, the shell stays in the folder that a command went to.
_STATEFUL_SHELLS = frozenset({"Bash", "Shell", "execute_bash", "terminal", "run_terminal_cmd"})
_STAYED = re.compile(r"Shell cwd was reset|cd:.{0,200}[Nn]o such file")
_CHOSEN = re.compile(r'"="(.*?)"(?=, "|\. | selected|$)', re.DOTALL)


class Translation(NamedTuple):
    steps: list[Step]
    # Why the call, or the rest of it after these steps, has no action.
    left_out: str


def translate(scene: Scene, call: Call) -> Translation:
    kind = kind_of(call.name, call.arguments)
    output, folder = outputs.plain(call.result, failed=call.failed), scene.folder
    if call.name in _STATEFUL_SHELLS and _starts_in_root(scene, str(call.arguments.get("command")), output):
        scene.folder = folder = scene.root
    steps: list[Step] = []
    try:
        if call.name == "submit":
            steps += idioms.submission(output)
        elif kind in ("shell", "script"):
            _add_commands(steps, scene, Arguments(call.arguments), output, scripted=kind == "script")
        elif kind in _TOOLS:
            steps += _TOOLS[kind](scene, Arguments(call.arguments), output)
        elif kind != "bookkeeping":
            raise NoTranslation(NO_COUNTERPART)
        left_out = "" if steps else BOOKKEEPING
    except NoTranslation as reason:
        left_out = str(reason)
    if call.name not in _STATEFUL_SHELLS or _STAYED.search(call.result or ""):
        scene.folder = folder
    elif call.name == "Bash" and not scene.holds(scene.folder):
        # Claude Code does not always say that it went back.
        scene.folder = scene.root
    scene.uncommitted += [step for step in steps if step.changes and not step.reverts]
    return Translation(steps, left_out)


def _starts_in_root(scene: Scene, command: str, output: Output) -> bool:
    """Whether a path that worked shows that a shell left in a subfolder is back in the root."""
    if scene.folder == scene.root or not scene.holds(".") or "o such file" in (output.text or ""):
        return False
    tops = {path.partition("/")[0] for path in (scene.relative("."), *scene.known.paths()) if path != "."}
    return not tops.isdisjoint(re.findall(r"(?<![\w./-])[\w-]+(?=/)|(?<=\Acd )[\w-]+", command)[:1])


def _read(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    if files := arguments.files():
        batch = zip(files, outputs.batched(output, len(files)), strict=True)
        return [step for file, part in batch for step in _read(scene, file, part)]
    path, text = arguments.text("path"), output.require()
    if text.startswith("Here's the files and directories"):
        return [lookups.glob(scene, path, "*", output)]
    if re.search(r"(?i)\.(?:png|jpe?g|gif|webp|pdf)$", path) or text.startswith(
        ("<system-reminder>", "File unchanged")
    ):
        raise NoTranslation("a read that showed no text")
    shown = outputs.view(text, arguments.number("first") or 1, whole=not arguments.get("bounded"))
    whole = shown.first == 1 and not arguments.get("bounded") and (shown.total or 0) <= len(shown.lines)
    return lookups.read(scene, path, shown, whole=whole)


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
        return [lookups.grep(scene, str(query), ".", part) for query, part in batch]
    if arguments.get("outputmode") == "count":
        raise NoTranslation(UNKNOWN_SHAPE)
    return [lookups.grep(scene, arguments.query(), arguments.searched(), output)]


def _glob(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    return [lookups.glob(scene, arguments.text("folder", "."), arguments.text("glob"), output)]


def _list(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    return [lookups.list_folder(scene, arguments.text("folder", "."), output)]


def _add_commands(steps: list[Step], scene: Scene, arguments: Arguments, output: Output, *, scripted: bool) -> None:
    if scripted and not arguments.get("command"):
        tool, given = javascript.tool_call(arguments.text("input", ""))
        arguments = Arguments(given)
        if kind_of(tool) == "change":
            steps += _change(scene, arguments, output)
            return
    if commands := arguments.each("commands"):
        for command, part in zip(commands, outputs.batched(output, len(commands)), strict=True):
            idioms.add_script(steps, scene, str(command), part)
        return
    script = arguments.script()
    if workdir := arguments.workdir():
        scene.folder = scene.absolute(workdir)
    if (own := windowed.command_steps(scene, script, output)) is None:
        idioms.add_script(steps, scene, script, output)
    else:
        steps += own


def _plan(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    """Agents send their list again to tick off each item. Only a new list is a plan."""
    output.require()
    summary = scene.shorten(arguments.summary())
    if summary == scene.plan:
        return []
    scene.plan = summary
    return [Step(Action("plan", {"Summary": summary}), results.PLANNED)]


def _ask(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    answer = re.sub(r"</?answer>", "", output.require()).strip()
    return [
        Step(
            Action("ask", {"Summary": scene.shorten(arguments.summary())}), "\n".join(_CHOSEN.findall(answer)) or answer
        )
    ]


def _finish(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    if output.failed:
        output.require()
    return [Step(Action("done", {"Summary": scene.shorten(arguments.summary())}), "")]


_TOOLS: dict[str, Callable[[Scene, Arguments, Output], list[Step]]] = {
    "read": _read,
    "change": _change,
    "create": _create,
    "insert": _insert,
    "grep": _grep,
    "glob": _glob,
    "list": _list,
    "plan": _plan,
    "ask": _ask,
    "finish": _finish,
}
