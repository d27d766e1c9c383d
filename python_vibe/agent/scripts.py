"""What shows that a script does not work, where no test would."""

import ast
import re

from python_vibe.agent.mentions import searched
from python_vibe.formats import results
from python_vibe.project import symbols
from python_vibe.project.rules import serves_tests
from python_vibe.safety.sandbox import Completed

# Any other error may come from the sandbox: there is no input, network or writing.
WRONG_CODE = re.compile(r"(?:Type|Value|Index|Key|Attribute|Name|ZeroDivision)Error\b")
_LAST_FRAME = re.compile(r'(?m)^  File "([^"\n]{1,300})", line \d+.*\n((?:    .*\n){0,9})(\S.*)\s*\Z')
# "a small script", and not "the script".
_ASKED_FOR = re.compile(r"\b(?:an?|new) (?:[\w-]+ ){0,2}(?:script|program)\b(?!')", re.IGNORECASE)
_INERT = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)


def crash(completed: Completed, changed: list[str]) -> str:
    """The error with which a command died in a changed file, unless the code raised it on purpose."""
    frame = _LAST_FRAME.search(completed.output[-results.MAX_OUTPUT :]) if completed.status else None
    if frame and frame[1] in changed and WRONG_CODE.match(frame[3]) and not frame[2].lstrip().startswith("raise "):
        return results.crashed(frame[1], frame[3])
    return ""


def is_idle(request: str, path: str, text: str) -> bool:
    """Whether this is the script that the request asks for, and running it would only define things."""
    request = searched(request)
    if serves_tests(path) or not _ASKED_FOR.search(request) or not (tree := symbols.parsed(text)):
        return False
    named = re.findall(r"[\w./-]{1,300}\.py\b", request)
    statements = tree.body[ast.get_docstring(tree) is not None :]
    return named == [path] and all(isinstance(node, _INERT) for node in statements)
