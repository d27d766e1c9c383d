"""patch: replace some lines of a file, or add to its end."""

from python_vibe.actions.base import Fields, Tools
from python_vibe.project import patching
from python_vibe.project.import_lines import hoist
from python_vibe.project.rules import is_python
from python_vibe.project.workspace import Workspace


def perform(tools: Tools, fields: Fields) -> str:
    return tools.write(*proposal(tools.workspace, fields))


def proposal(workspace: Workspace, fields: Fields) -> tuple[str, str]:
    """The path, and the text that it would hold."""
    path = workspace.relative(fields["Path"])
    text = workspace.reread(path)
    appends = "Append" in fields
    if "Replace" in fields and (not appends or fields.get("Find", "").strip()):
        text = patching.replace(path, text, fields["Find"], fields["Replace"])
        appends = appends and bool(fields["Append"].strip())
    return path, appended(path, text, fields["Append"]) if appends else text


def appended(path: str, text: str, addition: str) -> str:
    text, rest = hoist(text, addition) if is_python(path) else (text, addition)
    return patching.append(path, text, rest) if rest.strip() or rest == addition else text
