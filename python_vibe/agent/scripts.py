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
_LAST_FRAME = re.compile(r'(?m)^  File "([^"\n]{1,300})", line \d+.*\n    (.*)\n(?:    .*\n){0,9}(\S.*)\s*\Z')
# Code that fails on purpose, or because of how it was called.
_EXCUSED = re.compile(r"^raise\b|\bargv\b|\benviron\b")
# "a small script", and not "the script".
_ASKED_FOR = re.compile(r"\b(?:an?|new) (?:[\w-]+ ){0,2}(?:script|program)\b(?!')", re.IGNORECASE)
_INERT = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)


def flaw(request: str, argv: list[str], completed: Completed, path: str, before: str, after: str) -> str:
    """Whether a command died on a new line of this changed file, or ran it to no effect."""
    if not completed.status:
        return results.idle(path) if argv[1:] == [path] and not before and is_idle(request, path, after) else ""
    if frame := _LAST_FRAME.search(completed.output[-results.MAX_OUTPUT :]):
        file, line, error = frame.groups()
        if file == path and line not in before and WRONG_CODE.match(error) and not _EXCUSED.search(line):
            return results.crashed(path, error)
    return ""


def is_idle(request: str, path: str, text: str) -> bool:
    """Whether this is the script that the request asks for, and running it would only define things."""
    asking = filter(_ASKED_FOR.search, re.split(r"[.?!]\s|\n", searched(request)))
    if serves_tests(path) or not any(re.findall(r"[\w./-]{1,300}\.py\b", sentence) == [path] for sentence in asking):
        return False
    if (tree := symbols.parsed(text)) is None:
        return False
    return all(isinstance(node, _INERT) for node in tree.body[ast.get_docstring(tree) is not None :])
