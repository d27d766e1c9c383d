"""What other agents' tool calls mean, by the tool's name and the shape of its arguments.

The runner reads a model's calls through this, and the dataset builder reads logged ones.
"""

import re
import shlex
from typing import Any

from python_vibe.formats.edits import (
    PATCH_START,
    UNKNOWN_SHAPE,
    Edit,
    Insert,
    NoTranslation,
    Replace,
    Write,
    read_edits,
)
from python_vibe.formats.protocol import ACTIONS, Action

NO_COUNTERPART = "a tool with no counterpart"
# Names are compared in lower case and without underscores.
_TOOLS = {
    "read": "read read_file read_files read_text_file read_many_files open view",
    "change": "edit multi_edit replace str_replace search_replace editor edit_file replace_in_file apply_diff "
    "write write_file write_to_file create_file apply_patch patch notebook_edit "
    "str_replace_editor file_editor str_replace_based_edit_tool",
    "create": "create",
    "insert": "insert",
    "grep": "grep grep_search search_file_content search_files search_codebase search_dir search_file ripgrep",
    "glob": "glob find find_file glob_file_search file_search",
    "list": "ls list list_dir list_directory list_files",
    "shell": "bash shell local_shell shell_command exec_command run_shell_command run_commands execute_command "
    "execute_bash terminal run_terminal_cmd run_terminal_command bash_command run run_command",
    "script": "exec",
    "plan": "update_plan todo_write write_todos update_todo_list exit_plan_mode task_create",
    "ask": "ask_user_question ask_followup_question ask_question ask_user question",
    "finish": "finish attempt_completion done final_answer",
    "bookkeeping": "tool_search todo_read think submit enter_plan_mode mark_task_complete "
    "task_update task_list task_get",
}
_ARGUMENTS = {
    "path": "filepath path absolutepath targetfile filename file relativeworkspacepath",
    "folder": "path dirpath dir directory targetdirectory relativeworkspacepath",
    "old": "oldstring oldstr oldtext search old find",
    "new": "newstring newstr newtext replace new",
    "content": "content contents filetext newtext text",
    "inserted": "newstring newstr newtext inserttext",
    "everywhere": "replaceall allowmultiple",
    "first": "offset startline startlineoneindexed linenumber",
    "last": "endline endlineoneindexedinclusive",
    "bounded": "limit endline endlineoneindexedinclusive viewrange",
    "query": "pattern regex query searchterm",
    "glob": "pattern globpattern filename query",
    "patch": "input patch patchtext",
    "command": "command cmd keystrokes argv",
    "workdir": "workdir cwd directory dirpath workingdirectory",
    "summary": "result message finalthought plan todos thought question questions summary answer subject",
}


def _plain(name: str) -> str:
    return name.lower().replace("_", "")


_KINDS = {_plain(name): kind for kind, names in _TOOLS.items() for name in names.split()}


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

    def number(self, meaning: str) -> int | None:
        return int(value) if re.fullmatch(r"\d{1,9}", value := str(self.get(meaning))) else None

    def each(self, meaning: str) -> list[Any]:
        value = self.get(meaning)
        return value if isinstance(value, list) else []

    def files(self) -> list["Arguments"]:
        """The parts of a read of several files."""
        files = self.each("files") or self.each("paths")
        return [Arguments({"path": file} if isinstance(file, str) else file) for file in files]

    def query(self) -> str:
        return "(?i)" * (self.get("-i") is True) + self.text("query")

    def searched(self) -> str:
        return self.text("folder", "") or self.text("path", ".")

    def script(self) -> str:
        """A shell call's command as one line, however it was wrapped."""
        if words := list(map(str, self.each("command"))):
            return words[2] if len(words) == 3 and re.fullmatch(r"-l?c", words[1]) else shlex.join(words)
        return self.text("command").strip()

    def workdir(self) -> str:
        return "" if (folder := self.text("workdir", "")) == "(root)" else folder

    def summary(self) -> str:
        """Text, or a list of steps or questions as one line each."""
        keys = "step content question"
        lines = [item if isinstance(item, str) else Arguments(item).text(keys) for item in self.each("summary")]
        if not (text := "\n".join(lines) or self.text("summary").strip()):
            raise NoTranslation(UNKNOWN_SHAPE)
        return text

    def edits(self, open_file: str = "") -> list[Edit]:
        """What a call that changes files asks for. Some agents leave out the path of the file that is open."""
        patch = self.get("patch") or self.get("diff")
        if isinstance(patch, str) and patch:
            return read_edits(patch, self.text("path", open_file))
        path = self.text("path", open_file or None)
        if parts := self.each("edits"):
            return [edit for part in parts for edit in Arguments({**Arguments(part).given, "filepath": path}).edits()]
        if (line := self.number("insertline")) is not None:
            return [Insert(path, line, self.text("inserted"))]
        if self.get("old") is None:
            return [Write(path, self.text("content"))]
        everywhere = self.get("everywhere") in (True, "true", "True") or (self.number("expectedreplacements") or 1) > 1
        return [Replace(path, self.text("old"), self.text("new", ""), everywhere)]


def kind_of(name: str, given: Any = None) -> str:
    """What a tool does: a key of the table above, or "" for an unknown one."""
    kind = _KINDS.get(_plain(re.split(r"__|\.", name)[-1]).removesuffix("v2"), "")
    return "read" if kind == "change" and isinstance(given, dict) and given.get("command") == "view" else kind


def call_actions(name: str, given: Any) -> list[Action | Edit]:
    """What the runner does for a model's call."""
    arguments = Arguments(given)
    if own := _own_action(name.lower(), arguments):
        return [own]
    match kind_of(name, given):
        case "read":
            return [_read(file) for file in arguments.files() or [arguments]]
        case "change" | "create":
            # A new text that we failed to find would otherwise read as a deletion.
            if arguments.get("old") is not None:
                arguments.text("new")
            return [*arguments.edits()]
        case "grep":
            queries = arguments.each("queries") or [arguments.query()]
            return [Action("grep", {"Query": str(query), "Path": arguments.searched()}) for query in queries]
        case "glob":
            folder, pattern = arguments.text("folder", ".").rstrip("/"), arguments.text("glob")
            inner = pattern if "/" in pattern else f"**/{pattern}"
            return [Action("glob", {"Pattern": pattern if folder in ("", ".") else f"{folder}/{inner}"})]
        case "list":
            return [Action("map", {"Path": arguments.text("folder", ".")})]
        case "shell" | "script":
            scripts = map(str, arguments.each("commands") or [arguments.script()])
            return [step for script in scripts for step in _shell(script, arguments.workdir())]
        case "plan" | "ask" | "finish" as kind:
            return [Action("done" if kind == "finish" else kind, {"Summary": arguments.summary()})]
        case "bookkeeping":
            return [Action("plan", {"Summary": name})]
    raise NoTranslation(NO_COUNTERPART)


def _own_action(name: str, arguments: Arguments) -> Action | None:
    """One of our actions, with its own fields, written as a call."""
    fields = {label.capitalize(): value for label, value in arguments.given.items()}
    if name not in ACTIONS or not all(isinstance(value, str) for value in fields.values()):
        return None
    signature = ACTIONS[name]
    return Action(name, fields) if fields.keys() <= set(signature.fields) and signature.is_met(fields) else None


def _read(arguments: Arguments) -> Action:
    first, last = arguments.number("first"), arguments.number("last")
    if len(span := arguments.each("viewrange")) == 2:
        first, last = (bound if isinstance(bound, int) and bound > 0 else None for bound in span)
    if limit := arguments.number("limit"):
        last = (first or 1) + limit - 1
    lines = {"Lines": f"{first or 1}-{last or ''}"} if first or last else {}
    return Action("read", {"Path": arguments.text("path"), **lines})


def _shell(script: str, folder: str) -> list[Action | Edit]:
    if script.startswith("apply_patch") and PATCH_START in script:
        patch = script if "<<" in script.partition("\n")[0] else shlex.split(script)[-1]
        return [edit._replace(path=f"{folder}/{edit.path}") if folder else edit for edit in read_edits(patch)]
    return [Action("run", {"Argv": script if folder in ("", ".") else f"cd {shlex.quote(folder)} && {script}"})]
