"""Other tools' ways to write a change to a file: SEARCH/REPLACE blocks, unified diffs and Codex's patches."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from python_vibe.formats.protocol import Action, ProtocolError

UNKNOWN_SHAPE = "arguments in an unknown form"
DELETES = "deletes or moves a file"
PATCH_START, PATCH_END = "*** Begin Patch", "*** End Patch"
SEARCH = re.compile(r"^[<-]{5,9} SEARCH>?[ \t]*$\n?(?::(?:start|end)_line: ?\d+\n)*(?:-------\n)?", re.MULTILINE)
REPLACE = re.compile(r"^[>+]{5,9} REPLACE", re.MULTILINE)
_DIVIDER = re.compile(r"^={5,9}[ \t]*\n", re.MULTILINE)
_SECTION = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n?", re.MULTILINE)
_FILE_HEADER = re.compile(r"^--- (\S[^\t\n]*).*\n\+\+\+ (\S[^\t\n]*).*\n", re.MULTILINE)
_GIT_HEADER = re.compile(
    r"(?:diff --git |index \w+\.\.|(?:new|deleted) file mode |(?:old|new) mode |similarity index )"
)
_NEW_START = re.compile(r"@@ -\d+(?:,\d+)? \+(\d{1,9})")


class NoTranslation(ProtocolError):
    """A call or an edit has no action that the runner would accept. A dataset counts it under the message."""


class Write(NamedTuple):
    path: str
    text: str


class Append(NamedTuple):
    path: str
    text: str


class Replace(NamedTuple):
    """With nothing to find, it makes a new file."""

    path: str
    old: str
    new: str
    everywhere: bool = False


class Insert(NamedTuple):
    path: str
    # The number of the line that the text follows.
    after: int
    text: str


Edit = Write | Append | Replace | Insert


def plain_action(edit: Write | Append | Replace) -> Action:
    """The action for an edit of one place that needs no knowledge of the file."""
    if isinstance(edit, Append):
        return Action("patch", {"Path": edit.path, "Append": edit.text.removesuffix("\n")})
    if isinstance(edit, Write) or not edit.old:
        text = edit.text if isinstance(edit, Write) else edit.new
        return Action("edit", {"Path": edit.path, "Content": text.removesuffix("\n")})
    old, new = edit.old, edit.new
    if old.endswith("\n") and (new.endswith("\n") or not new):
        old, new = old[:-1], new[:-1]
    return Action("patch", {"Path": edit.path, "Find": old, "Replace": new})


def read_edits(text: str, path: str = "") -> list[Edit]:
    """The edits in a text of any of these forms. `path` is for one that names no file."""
    text = text.replace("\r\n", "\n")
    if _SECTION.search(text) and PATCH_START in text:
        edits = list(_codex_patch(text))
    elif SEARCH.search(text):
        edits = list(_search_replace(text, path))
    else:
        edits = list(_unified_diff(text, path))
    if not edits:
        raise NoTranslation(UNKNOWN_SHAPE)
    return edits


def is_diff_line(line: str) -> bool:
    return line[:1] in ("", " ", "+", "-", "\\") or line.startswith("@@") or bool(_GIT_HEADER.match(line))


def _search_replace(text: str, path: str) -> Iterator[Edit]:
    """The blocks of aider, Cline and Roo."""
    for block in SEARCH.split(text)[1:]:
        old, *new = _DIVIDER.split(REPLACE.split(block)[0])
        if len(new) != 1:
            raise NoTranslation(UNKNOWN_SHAPE)
        yield Replace(path, old, new[0])


def _codex_patch(text: str) -> Iterator[Edit]:
    _, *sections = _SECTION.split(text.partition(f"\n{PATCH_END}")[0])
    for verb, path, body in zip(sections[::3], sections[1::3], sections[2::3], strict=True):
        lines = body.removesuffix("\n").split("\n")
        if verb == "Delete" or body.startswith("*** Move to:"):
            raise NoTranslation(DELETES)
        if verb == "Add":
            yield Write(path.strip(), "".join(line[1:] + "\n" for line in lines))
        else:
            for _, old, new in _hunks(lines):
                yield Replace(path.strip(), old, new) if old else Append(path.strip(), new)


def _unified_diff(text: str, path: str) -> Iterator[Edit]:
    """Models miscount, so a hunk is placed by its lines. Its number is used only if it has none to find."""
    first, *sections = _FILE_HEADER.split(text)
    if re.search(r"^rename from ", text, re.MULTILINE):
        raise NoTranslation(DELETES)
    files = zip(sections[::3], sections[1::3], sections[2::3], strict=True) if sections else [(path, path, first)]
    for source, target, body in files:
        source, target = source.strip(), target.strip()
        if target == "/dev/null":
            raise NoTranslation(DELETES)
        if target.startswith("b/") and (source.startswith("a/") or source == "/dev/null"):
            target = target[2:]
        lines = [line for line in body.rstrip("\n").split("\n") if not (line[:1] == "\\" or _GIT_HEADER.match(line))]
        if not all(map(is_diff_line, lines)):
            raise NoTranslation("a line of the diff starts with none of space, + and -")
        for header, old, new in _hunks(lines):
            if old or source == "/dev/null":
                yield Replace(target, old, new)
            elif start := _NEW_START.match(header):
                yield Insert(target, int(start[1]) - 1, new)
            else:
                raise NoTranslation("a hunk has no lines that place it")


def _hunks(lines: list[str]) -> Iterator[tuple[str, str, str]]:
    """The header, old text and new text of each hunk that changes something."""
    header = ""
    old: list[str] = []
    new: list[str] = []
    for line in [*lines, "@@"]:
        if line.startswith(("@@", "*** End of File")):
            if old != new:
                yield header, "".join(old), "".join(new)
            header, old, new = line, [], []
            continue
        if not line.startswith("+"):
            old.append(line[1:] + "\n")
        if not line.startswith("-"):
            new.append(line[1:] + "\n")
