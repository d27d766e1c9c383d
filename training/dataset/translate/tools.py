"""One call as steps, chosen by the tool's name and the shape of its arguments, whichever agent made it."""

import json
import re
import shlex
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from python_vibe.formats import results
from python_vibe.formats.protocol import Action
from training.dataset.exchanges import Call
from training.dataset.translate import changes, idioms, lookups, outputs, windowed
from training.dataset.translate.chains import script_steps
from training.dataset.translate.outputs import Output
from training.dataset.translate.scene import UNKNOWN_SHAPE, NoTranslation, Scene, Step

# Names are compared in lower case and without underscores.
_ARGUMENTS = {
    "path": "filepath path absolutepath targetfile filename file relativeworkspacepath",
    "folder": "path dirpath dir directory targetdirectory relativeworkspacepath",
    "old": "oldstring oldstr oldtext search",
    "new": "newstring newstr newtext replace",
    "content": "content contents filetext newtext text",
    "everywhere": "replaceall allowmultiple",
    "first": "offset startline startlineoneindexed linenumber",
    "bounded": "limit endline endlineoneindexedinclusive viewrange",
    "query": "pattern regex query searchterm",
    "glob": "pattern globpattern filename query",
    "patch": "input patch patchtext",
    "command": "command cmd keystrokes",
    "workdir": "workdir cwd directory dirpath workingdirectory",
    "summary": "result message finalthought plan todos thought question questions",
}
# After these, the shell stays in the folder that a command went to.
_STATEFUL_SHELLS = frozenset({"Bash", "Shell", "execute_bash", "terminal", "run_terminal_cmd"})
_SCRIPTED_CALL = re.compile(r"""tools\.(\w+)\((?:\{\s*"?cmd"?:\s*)?("(?:[^"\\]|\\.)*+")""")


class Arguments:
    """A call's arguments by what they mean."""

    def __init__(self, given: Any) -> None:
        if not isinstance(given, dict):
            raise NoTranslation(UNKNOWN_SHAPE)
        self.given = {_plain(name): value for name, value in given.items() if value is not None}

    def get(self, meaning: str) -> Any:
        return next((self.given[name] for name in _ARGUMENTS.get(meaning, meaning).split() if name in self.given), None)

    def text(self, meaning: str, default: str | None = None) -> str:
        value = self.get(meaning)
        if not isinstance(value := default if value is None else value, str):
            raise NoTranslation(UNKNOWN_SHAPE)
        return value

    def each(self, meaning: str) -> list[Any]:
        value = self.get(meaning)
        return value if isinstance(value, list) else []


Translate = Callable[[Scene, Arguments, Output], list[Step]]


def call_steps(scene: Scene, call: Call) -> list[Step]:
    """No steps for a call that only keeps an agent's books."""
    name = _plain(re.split(r"__|\.", call.name)[-1]).removesuffix("v2")
    output, folder = outputs.plain(call.result, failed=call.failed), scene.folder
    if name in _BOOKKEEPING:
        return []
    try:
        if name not in _TOOLS:
            raise NoTranslation("a tool with no counterpart")
        steps = _TOOLS[name](scene, Arguments(call.arguments), output)
    except NoTranslation as reason:
        shown = results.shortened(json.dumps(call.arguments, ensure_ascii=False), 2 * results.MAX_LINE)
        steps = [replace(idioms.ran(scene, scene.shorten(f"{call.name} {shown}"), output), untranslated=str(reason))]
    if call.name not in _STATEFUL_SHELLS or "Shell cwd was reset" in (call.result or ""):
        scene.folder = folder
    return [replace(step, core=True) for step in steps] if name in _FILE_TOOLS else steps


def _plain(name: str) -> str:
    return name.lower().replace("_", "")


def _read(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    if files := arguments.each("files") or arguments.each("paths"):
        batch = zip(files, outputs.batched(output, len(files)), strict=True)
        return [
            step
            for file, part in batch
            for step in _read(scene, Arguments({"path": file} if isinstance(file, str) else file), part)
        ]
    path, first = arguments.text("path"), str(arguments.get("first"))
    if (output.text or "").startswith("Here's the files and directories"):
        return lookups.globs(scene, [path], ["*"], output)
    start = max(1, int(first)) if re.fullmatch(r"\d{1,9}", first) else 1
    shown = outputs.view(output.text or "", start, whole=not arguments.get("bounded"))
    whole = shown.first == 1 and not arguments.get("bounded") and (shown.total or 0) <= len(shown.lines)
    return lookups.read(scene, path, output, shown, whole=whole)


def _change(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    if changes.PATCH_START in str(arguments.get("patch")):
        return changes.apply_patch(scene, arguments.text("patch"), outputs.of_command(output))
    path = arguments.text("path", scene.open_file or None)
    if edits := arguments.each("edits"):
        each = (Arguments({**Arguments(edit).given, "filepath": path}) for edit in edits)
        return changes.once_if_failed([step for edit in each for step in _change(scene, edit, output)])
    if arguments.get("diff"):
        return changes.search_replace(scene, path, arguments.text("diff"), output)
    if arguments.get("insertline") is not None:
        return [changes.insert(scene, path, arguments.get("insertline"), arguments.text("new"), output)]
    if arguments.get("old") is None:
        return [changes.write(scene, path, arguments.text("content"), output)]
    old, new = arguments.text("old"), arguments.text("new", "")
    if arguments.get("everywhere") is True or arguments.get("expectedreplacements") not in (None, 1):
        return changes.replace_everywhere(scene, path, old, new, output)
    return [changes.replace(scene, path, old, new, output)]


def _editor(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    return (_read if arguments.get("command") == "view" else _change)(scene, arguments, output)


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
    query = "(?i)" * (arguments.get("-i") is True) + arguments.text("query")
    return lookups.grep(scene, query, [arguments.text("folder", "") or arguments.text("path", ".")], output)


def _glob(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    return lookups.globs(scene, [arguments.text("folder", ".")], [arguments.text("glob")], output)


def _list(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    return [lookups.list_folder(scene, arguments.text("folder", "."), output)]


def _shell(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    if commands := arguments.each("commands"):
        batch = zip(commands, outputs.batched(output, len(commands)), strict=True)
        return [step for command, part in batch for step in script_steps(scene, str(command), part)]
    if words := list(map(str, arguments.each("command"))):
        script = words[2] if len(words) == 3 and re.fullmatch(r"-l?c", words[1]) else shlex.join(words)
    else:
        script = arguments.text("command").strip()
    if (workdir := arguments.text("workdir", "")) not in ("", "(root)"):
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


def _summary(scene: Scene, arguments: Arguments) -> str:
    """Text, or a list of steps or questions as one line each."""
    keys = "step content question"
    lines = [item if isinstance(item, str) else Arguments(item).text(keys) for item in arguments.each("summary")]
    if not (text := "\n".join(lines) or arguments.text("summary").strip()):
        raise NoTranslation(UNKNOWN_SHAPE)
    return scene.shorten(text)


def _plan(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    """Agents send their list again to tick off each item. Only a new list is a plan."""
    summary = _summary(scene, arguments)
    if summary == scene.plan:
        return []
    scene.plan = summary
    return [lookups.step(Action("plan", {"Summary": summary}), output, scene, results.PLANNED)]


def _ask(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    answer = re.sub(r"</?answer>", "", output.text or "").strip()
    return [lookups.step(Action("ask", {"Summary": _summary(scene, arguments)}), output, scene, answer)]


def _finish(scene: Scene, arguments: Arguments, output: Output) -> list[Step]:
    return [Step(Action("done", {"Summary": _summary(scene, arguments)}), "", output.failed)]


def _table(*rows: tuple[Translate, str]) -> dict[str, Translate]:
    return {_plain(name): translate for translate, names in rows for name in names.split()}


_FILE_TOOLS = _table(
    (_read, "read read_file read_files read_text_file read_many_files open view"),
    (_change, "edit multi_edit replace str_replace search_replace editor edit_file replace_in_file apply_diff"),
    (_change, "write write_file write_to_file create_file apply_patch patch notebook_edit"),
    (_editor, "str_replace_editor file_editor str_replace_based_edit_tool"),
    (_create, "create"),
    (_insert, "insert"),
    (_grep, "grep grep_search search_file_content search_files search_codebase search_dir search_file ripgrep"),
    (_glob, "glob find find_file glob_file_search file_search"),
    (_list, "ls list list_dir list_directory list_files"),
)
_TOOLS = _FILE_TOOLS | _table(
    (_shell, "bash shell local_shell shell_command exec_command run_shell_command run_commands execute_command"),
    (_shell, "execute_bash terminal run_terminal_cmd run_terminal_command bash_command"),
    (_scripted, "exec"),
    (_plan, "update_plan todo_write write_todos update_todo_list exit_plan_mode"),
    (_ask, "ask_user_question ask_followup_question ask_question ask_user question"),
    (_finish, "finish attempt_completion"),
)
_BOOKKEEPING = frozenset({"toolsearch", "todoread", "think", "submit", "enterplanmode", "marktaskcomplete"})
