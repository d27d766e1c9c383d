"""aider: a Markdown history of many sessions. Its edits become calls, and its reports on them their results."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise, takewhile
from pathlib import Path

from training.collect.folders import Places
from training.collect.log import Log
from training.collect.markup import without_reasoning
from training.collect.session import CLIENT_COMMAND, REPEATED, Session

NAME = "aider"
_HISTORY = ".aider.chat.history.md"
_HEADER = re.compile(r"^# aider chat started at (\d{4}-.*)$", re.MULTILINE)
_MODEL = re.compile(r"(?:Main model|Models?): (\S+) with (?:\S+ )?(\S+) edit format")
_SEARCH, _DIVIDER, _REPLACE = map(re.compile, (r"<{5,9} SEARCH>?\s*$", r"={5,9}\s*$", r">{5,9} REPLACE\s*$"))
_FILE_NAME = re.compile(r"[#*` ]{0,9}([^\s*`][^*`]{0,255}?)[*`: ]{0,9}")
_PATH = re.compile(r"[\w./\\$@-]{1,255}\.\w{1,10}")
_ASKING = re.compile(r"/(?:ask|code|architect|context)\s+(?=\S)")
_OWN_QUESTION = re.compile(r"# Question: |[^\n]{1,200}\? \(Y\)es/\(N\)o[^\n]{0,100}\Z")
_LONG_REPORT = re.compile(
    r"> (?:Tokens: \d|# \d+ SEARCH/REPLACE block|UnifiedDiff|Traceback \(|litellm\.|# Fix any errors)"
)
_LOCAL_COMMAND = re.compile(r"/[a-z-]+(?:\s|$)|!")
Edit = tuple[str, dict[str, str]]


def places() -> Places:
    return [(Path.cwd(), _HISTORY), (Path.home(), _HISTORY)]


def recognises_text(head: str) -> bool:
    return bool(_HEADER.search(head))


def read_text(log: Log) -> Iterator[Session]:
    folder = log.path.absolute().parent
    _, *pieces = _HEADER.split(log.text())
    for started, body in zip(pieces[::2], pieces[1::2], strict=True):
        session = Session(log, NAME, f"{folder.name}/{started}")
        session.note(time=started.strip(), project=log.path.name == _HISTORY and str(folder))
        _fill(session, body.split("\n"))
        yield session


def _fill(session: Session, lines: list[str]) -> None:
    edits: list[Edit] = []
    whole_files = False
    # When aider hands a request, or an architect's plan, to another coder, it logs the text again as the user's.
    handed_on = ""
    for speaker, run in groupby(_speakers(lines), key=lambda pair: pair[0]):
        said = [line for _, line in run]
        if speaker == "aider":
            for model in filter(None, map(_MODEL.match, said)):
                session.note(model=model[1])
                whole_files = model[2] == "whole"
            _report(session, edits, said)
        elif speaker == "user":
            text = "\n".join(said).strip()
            # The user may well repeat a reply of a few words, which is no plan.
            if text and text.split() == handed_on.split() and (not session.answered or len(text.split()) > 3):
                session.log.skip(REPEATED)
                handed_on = ""
            else:
                handed_on = _prompt(session, text)
        elif any(said):
            handed_on = without_reasoning("\n".join(said))
            prose, edits = _edits(handed_on.split("\n"), whole_files)
            session.reply(prose)
            for name, arguments in edits:
                session.call("", name, arguments)
            continue
        edits = []


def _speakers(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Who wrote each line. aider ends its own lines and the user's with two spaces, which a model's heading lacks.

    A report of several lines has "> " only before the first, and the spaces only after the last. It is told from a
    quotation by following another of aider's lines directly, since a blank line comes before every reply, or by
    coming before the first request.
    """
    # An editor may have trimmed the spaces, if only those before a blank line.
    opening = list(takewhile(lambda line: not line.startswith("#### "), lines))
    last_own = next((line for line in reversed(opening) if line.startswith("> ")), "")
    padded = last_own.endswith("  ") or any(line.endswith("  ") and not after for line, after in pairwise(opening))
    speaker, fenced, in_report, asked = "aider", False, False, False
    for before, line, after, enclosed in zip(["", *lines], lines, [*lines[1:], ""], _enclosed(lines), strict=False):
        marked = line.endswith("  ") if padded else not fenced
        if line[:5] in ("#### ", "####") and (not before if in_report else marked):
            speaker, text, in_report, asked = "user", line[5:].removesuffix("  "), False, True
        elif in_report:
            text = line.rstrip()
            in_report = not (marked and (not after or after.startswith("> ")))
        elif padded and not marked and line.startswith("> ") and (not asked or _opens_report(line, before, speaker)):
            speaker, text, in_report = "aider", line[2:], True
        elif marked and line.startswith("> "):
            speaker, text = "aider", line[2:].rstrip()
        elif padded and (enclosed or marked) and before and speaker == "aider":
            text = line.rstrip()
        elif line:
            speaker, text = "model", line
            fenced ^= line.startswith("```")
        else:
            text = ""
            # A blank line parts two things that the user typed.
            speaker = "aider" if speaker == "user" else speaker
        yield speaker, text


def _enclosed(lines: list[str]) -> list[bool]:
    """For each line, whether one of aider's own follows before the next blank line."""
    flags = [False]
    for line in reversed(lines):
        flags.append(bool(line) and (flags[-1] or (line.startswith("> ") and line.endswith("  "))))
    return flags[:0:-1]


def _opens_report(line: str, before: str, speaker: str) -> bool:
    return (speaker != "model" and bool(before)) or bool(_LONG_REPORT.match(line))


def _prompt(session: Session, text: str) -> str:
    """Add what the user typed. Returns the request, if aider will hand it to another coder."""
    if asking := _ASKING.match(text):
        session.prompt(text[asking.end() :])
        return text[asking.end() :]
    if _LOCAL_COMMAND.match(text) or _OWN_QUESTION.match(text) or text == "<blank>":
        session.log.skip(CLIENT_COMMAND)
    else:
        session.prompt(text)
    return ""


def _report(session: Session, edits: list[Edit], lines: list[str]) -> None:
    """Only "Applied edit" shows that an edit was made."""
    applied = [
        line.removeprefix("Applied edit to ").replace("\\", "/") for line in lines if line.startswith("Applied ")
    ]
    if applied and not edits:
        session.log.skip("edit that stays text of a reply", len(applied))
    report = "\n".join(lines)
    for _, arguments in edits:
        path = arguments["path"].replace("\\", "/").removeprefix("./")
        # When some blocks of a file fail, aider quotes those.
        search = "\n".join(line.rstrip() for line in arguments.get("search", "").split("\n"))
        quoted = "failed to" in report and f" SEARCH\n{search}=====" in report
        others_applied = "blocks were applied successfully" in report or "block were applied successfully" in report
        made = not quoted and (others_applied or any(f"/{name}".endswith(f"/{path}") for name in applied))
        session.result(
            "", f"Applied edit to {path}" if made else f"The edit to {path} was not applied.", failed=not made
        )


def _edits(lines: list[str], whole_files: bool) -> tuple[str, list[Edit]]:
    """Split a reply into its prose and its edits."""
    prose: list[str] = []
    edits: list[Edit] = []
    path, in_fence = "", False
    rest = iter(lines)
    for line in rest:
        if _SEARCH.match(line):
            path = _take_path(prose) or path
            edits.append(("edit", {"path": path, "search": _until(rest, _DIVIDER), "replace": _until(rest, _REPLACE)}))
            in_fence = True
        elif in_fence and line.startswith("```"):
            in_fence = False
        elif whole_files and line.startswith("```"):
            ticks = line[: len(line) - len(line.lstrip("`"))]
            named, content = _take_path(prose), _until(rest, re.compile(ticks + r"\s*$"))
            if named:
                edits.append(("write", {"path": named, "content": content}))
            else:
                prose.append(f"{line}\n{content}{ticks}")
        else:
            prose.append(line)
    return "\n".join(prose).strip(), edits


def _take_path(prose: list[str]) -> str:
    """Remove the fence and the file name, in either order, that come just before an edit."""
    path = ""
    for _ in range(2):
        # A blank line can follow the name.
        if not path and prose[-1:] == [""] and len(prose) > 1 and _PATH.fullmatch(prose[-2]):
            prose.pop()
        named = prose and not path and _FILE_NAME.fullmatch(prose[-1])
        if prose and prose[-1].startswith("```"):
            prose.pop()
        elif named and (" " not in named[1] or re.search(r"\.\w+$", named[1])):
            path = named[1]
            prose.pop()
    return path


def _until(lines: Iterator[str], end: re.Pattern[str]) -> str:
    return "".join(f"{line}\n" for line in takewhile(lambda line: not end.match(line), lines))
