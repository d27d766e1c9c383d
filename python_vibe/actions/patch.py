"""patch: replace some lines of a file, or add to its end."""

from python_vibe.actions.base import Fields, Tools
from python_vibe.project import patching


def perform(tools: Tools, fields: Fields) -> str:
    path = tools.workspace.relative(fields["Path"])
    text = tools.workspace.reread(path)
    appends = "Append" in fields
    if "Replace" in fields and (not appends or fields.get("Find", "").strip()):
        text = patching.replace(path, text, fields["Find"], fields["Replace"])
        appends = appends and bool(fields["Append"].strip())
    return tools.write(path, patching.append(path, text, fields["Append"]) if appends else text)
