"""The text of each action's result: written by the runner, and by the dataset builder for other agents' calls."""

import re
from collections.abc import Sequence
from typing import NamedTuple

MAX_ITEMS = 40
MAX_LINE = 200
MAX_OUTPUT = 4000
MAX_EXCERPT = 6000
PLANNED = "Go on"
NOTHING_CHANGED = "Nothing has changed yet. Use patch or edit"
WHY_NO_CHANGE = f"{NOTHING_CHANGED}. If nothing needs changing, send done again and say why"
DRY_RUN = "Commands do not run in a dry run. Make the change with patch or edit"
NOT_APPROVED = "Not approved. Make another change, ask the user, or end with done"
REPAIRED = (
    "The failing test passes now. If the task has other parts, do them. If not, say in a sentence what you changed"
)
READ_ONLY = "This is a question: change and run nothing. Answer with done"
CHANGES_TEST = "That changes what a failing test expects. Fix the code. If the test is wrong, send this again"
CORRECTS_NOTHING = "That correction changes nothing. Say what is wrong, or that nothing is"
SHRINKS = "it removes much of the file. To change a part, use patch with Find and Replace"
REPEATED = "You already did that. Do something else."

# As pytest and unittest report it. A prompt that holds a timing never repeats.
_TIMING = re.compile(r" in \d+\.\d+s(?: \([\d:]+\))?(?= =|\r?$)", re.MULTILINE)
# What pytest prints that tells a model nothing: its progress, headings, carets and advice.
_FILLER = re.compile(
    r"^(?:[.FEsxX]+ +\[ *\d+%\]|=+ (?:FAILURES|short test summary info) =+"
    r"|E +(?:Use -v to get more diff)?| +[~^]+(?=\r?\nE ))\r?\n",
    re.MULTILINE,
)
_REASON_AGAIN = re.compile(r"^(FAILED \S+) - .*", re.MULTILINE)
_RULE = re.compile(r"([=_!-])\1{15,}+")


class Hit(NamedTuple):
    path: str
    line: int
    text: str


class Unbound(NamedTuple):
    """A name that nothing defines, and its first use in a file."""

    name: str
    use: Hit


def excerpt(path: str, first: int, lines: Sequence[str], total: int | None = None) -> str:
    """Part of a file, without line numbers in the margin so that a patch can copy from it."""
    if not lines:
        return f"{path} is empty"
    last = first + len(lines) - 1
    return "\n".join([f"{path}:{first}-{last}" + (f" of {total}" if total and total > len(lines) else ""), *lines])


def continues(last: int) -> str:
    """Follows an excerpt that stops short of a definition's end."""
    return f"[continues to line {last}]"


def hits(found: Sequence[Hit]) -> str:
    return listing([f"{hit.path}:{hit.line}: {hit.text.strip()[:MAX_LINE]}" for hit in found])


def listing(items: Sequence[str]) -> str:
    more = ["(and more)"] if len(items) > MAX_ITEMS else []
    return "\n".join([*items[:MAX_ITEMS], *more]) or "No matches"


def written(path: str, unbound: Sequence[Unbound] = ()) -> str:
    return f"Wrote {path}" + (f"\n{undefined(unbound)}" if unbound else "")


def undefined(unbound: Sequence[Unbound]) -> str:
    """The names, then the lines that use them: a small model can copy a line, but seldom finds it."""
    names = list(dict.fromkeys(name for name, _ in unbound))
    return f"Undefined: {', '.join(names[:MAX_ITEMS])}\n{hits(list(dict.fromkeys(hit for _, hit in unbound)))}"


def meant(name: str, near: str | None) -> str:
    """An undefined name, with the one that it may be a misspelling of."""
    return f"{name} (did you mean {near}?)" if near else name


def lacking(name: str, line: str) -> str:
    """An undefined name, with the import that would define it."""
    return f"{name} (append `{line}`?)"


def gives(call: str, value: str) -> str:
    return f"In fact {call} == {value}" if value not in ("True", "False", "None") else f"In fact {call} is {value}"


def exited(status: int, output: str) -> str:
    return f"Exit {status}\n{shortened(output)}".rstrip()


def shortened(output: str, limit: int = MAX_OUTPUT) -> str:
    """A command's output without timings, filler or long rules. If it is long, its start and rather more of its end."""
    output = _RULE.sub(r"\1\1\1", _FILLER.sub("", _TIMING.sub("", output))).strip()
    if len(output) > limit:
        return f"{output[: limit // 4]}\n[...]\n{output[-limit * 3 // 4 :]}"
    return _REASON_AGAIN.sub(r"\1", output) if "\nE  " in output else output


def error(message: str) -> str:
    return f"Error: {message}"
